#![doc = include_str!("../README.md")]

mod batch;
mod cache;
mod changes;
mod column;
mod flight;
mod group;
mod local;
mod query;
mod remote;
mod table;
mod transaction;

pub use batch::{OnPartialHit, in_order};
pub use cache::{Builder, Cache, Error};
pub use changes::CHANGE_TABLE;
pub use column::{Cell, Cells, Column};
pub use dao_cache_macros::{Dao, dao};
pub use group::Group;
pub use query::{Entry, Key, Policy, Query, Value};
pub use redis_link::Link;
pub use sqlx;
pub use table::{Table, TableSpec};
pub use transaction::Tx;
