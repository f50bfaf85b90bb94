//! The feed on a real server. `scripts/test` provides it.

mod exact;
mod failures;
mod files;
mod load;
mod named;
mod random;
mod sync;
mod update;
mod world;
