//! A flash-sale server. `docs/architecture.md` has the map; imports point down this list.

mod cli;

mod web;

mod shop;

mod gate;
mod queue;
mod store;

mod domain;

pub use cli::main;
