//! Private, durable, loopback-only MySQL, Redis and RabbitMQ processes.
//!
//! Each server keeps its data, log and password in a folder that only its user can read. It listens on a free
//! port and lives no longer than the process that started it, even if that one is killed.
//!
//! ```no_run
//! let stack = devstack::Stack::start(".data".as_ref())?;
//! println!("{}", stack.mysql.url());
//! # anyhow::Ok(())
//! ```

mod folder;
mod group;
mod mysql;
mod port;
mod process;
mod procfs;
mod program;
mod proxy;
mod rabbitmq;
mod rabbitmq_cluster;
mod redis;
mod redis_group;
mod server;

pub use port::free_port;
pub use process::Process;
pub use program::find_program;
pub use proxy::{Proxy, Wire};
pub use rabbitmq_cluster::RabbitmqCluster;
pub use redis_group::RedisGroup;
pub use rustix::process::Signal;
pub use server::{Server, Stack};
