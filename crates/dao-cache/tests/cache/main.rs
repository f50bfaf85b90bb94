//! Two nodes on a real MySQL, which `scripts/test` provides, and a Redis of each test's own.

mod basics;
mod batches;
mod derived;
mod faults;
mod fixture;
mod keys;
mod races;
mod random;
