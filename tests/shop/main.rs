//! The real binary, as several processes, on real servers. `scripts/test` provides them.

mod accounts;
mod admin;
mod classic;
mod dev;
mod harness;
mod input;
mod operation;
mod purchase;
mod recovery;
mod worker;
