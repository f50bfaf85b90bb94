//! The real binary, as several processes, on real servers. `scripts/test` provides them.

mod accounts;
mod admin;
mod classic;
mod dev;
mod drill;
mod fulfilment;
mod harness;
mod input;
mod operation;
mod pages;
mod payments;
mod purchase;
mod recovery;
mod releases;
mod worker;
