//! One multiplexed Redis connection that replaces itself when it breaks, and subscriptions that notice silence.
//!
//! | URL | Names |
//! |---|---|
//! | `redis://:password@host:port` | One server |
//! | `redis+sentinel://:password@host:port,host:port/name` | The primary that these Sentinels know by that name |
//! | `redis+cluster://:password@host:port,host:port` | The cluster that these nodes are in |
//!
//! Each takes TLS with `rediss` in place of `redis`.

mod subscription;
mod topology;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use deadpool_redis::redis;
use parking_lot::RwLock;
use redis::{
    Cmd, ConnectionInfo, ErrorKind, FromRedisValue, RedisError, RedisResult, ScriptInvocation,
    aio::MultiplexedConnection, cluster_async::ClusterConnection,
};
pub use subscription::Event;
use topology::Topology;
pub use topology::url_of_each_host;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
/// After a failed attempt to connect, callers get its error at once for this long.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// Lua that defines `now_ms()` and `era()`, to put in front of a script.
pub const LUA_PRELUDE: &str = include_str!("prelude.lua");

/// A cheap handle. It connects on first use. After an error the outcome of a command is unknown.
#[derive(Clone)]
pub struct Link(Arc<Inner>);

struct Inner {
    topology: Topology,
    current: RwLock<Option<Arc<Connection>>>,
    last_failure: tokio::sync::Mutex<Option<(Instant, RedisError)>>,
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Link {
    pub fn new(url: &str) -> RedisResult<Self> {
        Topology::of(url).map(Self::to)
    }

    fn to(topology: Topology) -> Self {
        Self(Arc::new(Inner { topology, current: RwLock::default(), last_failure: Default::default() }))
    }

    /// A link to each server that takes writes now.
    pub async fn to_each_primary(&self) -> RedisResult<Vec<Self>> {
        Ok(self.primaries().await?.into_iter().map(|node| Self::to(Topology::Single(node))).collect())
    }

    async fn primaries(&self) -> RedisResult<Vec<ConnectionInfo>> {
        match &self.0.topology {
            Topology::Cluster { seed, .. } => {
                let ranges: Vec<Vec<redis::Value>> = self.query(redis::cmd("CLUSTER").arg("SLOTS")).await?;
                topology::primaries_of_slots(&ranges, seed)
            }
            other => Ok(vec![other.primary().await?]),
        }
    }

    /// Runs a script, loading it first if the server does not know it.
    pub async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> RedisResult<T> {
        let connection = self.connection().await?;
        let reply = match &*connection {
            Connection::Single(single) => script.invoke_async(&mut single.clone()).await,
            Connection::Cluster(cluster) => script.invoke_async(&mut cluster.clone()).await,
        };
        reply.inspect_err(|error| self.discard_if_broken(&connection, error))
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let connection = self.connection().await?;
        let reply = match &*connection {
            Connection::Single(single) => command.query_async(&mut single.clone()).await,
            Connection::Cluster(cluster) => command.query_async(&mut cluster.clone()).await,
        };
        reply.inspect_err(|error| self.discard_if_broken(&connection, error))
    }

    pub async fn ping(&self) -> RedisResult<()> {
        self.query(&redis::cmd("PING")).await
    }

    async fn connection(&self) -> RedisResult<Arc<Connection>> {
        let current = || self.0.current.read().clone();
        if let Some(connection) = current() {
            return Ok(connection);
        }
        let mut last_failure = self.0.last_failure.lock().await;
        match (current(), &*last_failure) {
            (Some(connection), _) => return Ok(connection),
            (None, Some((at, error))) if at.elapsed() < RECONNECT_PAUSE => return Err(error.clone()),
            _ => {}
        }
        let dialed = Box::pin(self.0.topology.dial()).await.map(Arc::new);
        *last_failure = dialed.as_ref().err().map(|error| (Instant::now(), error.clone()));
        *self.0.current.write() = dialed.as_ref().ok().cloned();
        dialed
    }

    fn discard_if_broken(&self, connection: &Arc<Connection>, error: &RedisError) {
        if error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY") {
            self.0.current.write().take_if(|current| Arc::ptr_eq(current, connection));
        }
    }
}

fn io_error(cause: impl std::fmt::Display) -> RedisError {
    (ErrorKind::Io, "no connection", cause.to_string()).into()
}
