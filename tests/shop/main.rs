//! The real binary, as several processes, on real servers. `scripts/test` provides them.

mod accounts;
mod admin;
mod classic;
mod clusters;
mod dev;
mod drill;
mod fair;
mod feed;
mod fulfilment;
mod harness;
mod input;
mod metrics;
mod operation;
mod pages;
mod payments;
mod purchase;
mod recovery;
mod releases;
mod strain;
mod worker;
