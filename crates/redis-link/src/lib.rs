//! One multiplexed Redis connection that replaces itself when it breaks, and subscriptions that notice silence.
//!
//! The URL is `redis://host:port`, or `redis+cluster://host:port,host:port` with some of a cluster's nodes.

mod subscription;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use deadpool_redis::redis;
use deadpool_redis::{Manager, Pool};
use parking_lot::RwLock;
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionInfo, ErrorKind, FromRedisValue, IntoConnectionInfo, RedisError, RedisResult,
    ScriptInvocation, aio::MultiplexedConnection, cluster::ClusterClient, cluster_async::ClusterConnection,
    io::tcp::TcpSettings,
};
pub use subscription::Event;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
/// After a failed attempt to connect, callers get its error at once for this long.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// Lua that defines `now_ms()` and `run_id()`, to put in front of a script.
pub const LUA_PRELUDE: &str = include_str!("prelude.lua");

/// A cheap handle. It connects on first use. After an error the outcome of a command is unknown.
#[derive(Clone)]
pub struct Link(Arc<Inner>);

struct Inner {
    nodes: Vec<ConnectionInfo>,
    dialer: Dialer,
    current: RwLock<Option<Arc<Connection>>>,
    last_failure: tokio::sync::Mutex<Option<(Instant, RedisError)>>,
}

enum Dialer {
    Single(Pool),
    Cluster(Box<ClusterClient>),
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Link {
    pub fn new(url: &str) -> RedisResult<Self> {
        let tcp = TcpSettings::default().set_nodelay(true);
        let node = |url: &str| url.into_connection_info().map(|info| info.set_tcp_settings(tcp.clone()));
        let (nodes, dialer) = if let Some(rest) = url.strip_prefix("redis+cluster://") {
            let (login, hosts) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
            let nodes: Vec<ConnectionInfo> =
                hosts.split(',').map(|host| node(&format!("redis://{login}{host}"))).collect::<RedisResult<_>>()?;
            let client = ClusterClient::builder(nodes.clone())
                .tcp_settings(tcp.clone())
                .connection_timeout(CONNECT_TIMEOUT)
                .response_timeout(RESPONSE_TIMEOUT)
                .retries(2)
                .build()?;
            (nodes, Dialer::Cluster(Box::new(client)))
        } else {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(Some(CONNECT_TIMEOUT))
                .set_response_timeout(Some(RESPONSE_TIMEOUT));
            let pool = Pool::builder(Manager::new_with_config(node(url)?, config)?).max_size(1).build();
            (vec![node(url)?], Dialer::Single(pool.map_err(io_error)?))
        };
        Ok(Self(Arc::new(Inner { nodes, dialer, current: RwLock::default(), last_failure: Default::default() })))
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
        let dialed = Box::pin(self.0.dialer.dial()).await.map(Arc::new);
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

impl Dialer {
    async fn dial(&self) -> RedisResult<Connection> {
        match self {
            // A checkout costs a round trip, so the connection leaves the pool for good.
            Self::Single(pool) => match pool.get().await {
                Ok(pooled) => Ok(Connection::Single(deadpool_redis::Connection::take(pooled))),
                Err(deadpool_redis::PoolError::Backend(error)) => Err(error),
                Err(other) => Err(io_error(other)),
            },
            Self::Cluster(client) => client.get_async_connection().await.map(Connection::Cluster),
        }
    }
}

fn io_error(cause: impl std::fmt::Display) -> RedisError {
    (ErrorKind::Io, "no connection", cause.to_string()).into()
}
