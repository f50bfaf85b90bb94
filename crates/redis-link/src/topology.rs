//! What a URL names: one server, a primary that Sentinels watch, or a cluster.

use deadpool_redis::{Manager, Pool, PoolError};
use tokio::sync::Mutex;

use crate::{
    CONNECT_TIMEOUT, Connection, RESPONSE_TIMEOUT, io_error,
    redis::{
        AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo, RedisConnectionInfo,
        RedisError, RedisResult, TlsMode, Value,
        cluster::ClusterClient,
        from_redis_value_ref,
        io::tcp::TcpSettings,
        sentinel::{Sentinel, SentinelNodeConnectionInfo},
    },
};

pub(crate) enum Topology {
    Single(ConnectionInfo),
    Sentinel { sentinels: Mutex<Sentinel>, name: String, primary: SentinelNodeConnectionInfo },
    Cluster { client: Box<ClusterClient>, seed: ConnectionInfo },
}

/// A URL for each host of `scheme://login@host:port,host:port/rest`.
pub fn url_of_each_host(url: &str) -> Vec<String> {
    let start = url.find("://").map_or(0, |at| at + 3);
    let end = url[start..].find(['/', '?', '#']).map_or(url.len(), |at| start + at);
    let start = url[..end].rfind('@').map_or(start, |at| at + 1);
    url[start..end].split(',').map(|host| [&url[..start], host.trim(), &url[end..]].concat()).collect()
}

impl Topology {
    pub fn of(url: &str) -> RedisResult<Self> {
        let (scheme, rest) = url.split_once("://").ok_or_else(|| misspelt("write redis://:password@host:6379"))?;
        let (scheme, kind) = scheme.split_once('+').filter(|(_, kind)| *kind != "unix").unwrap_or((scheme, ""));
        match kind {
            "" => match <[ConnectionInfo; 1]>::try_from(nodes(url)?) {
                Ok([node]) => Ok(Self::Single(node)),
                Err(_) => Err(misspelt("for several hosts, write redis+sentinel:// or redis+cluster://")),
            },
            "sentinel" => Self::sentinel(scheme, rest),
            "cluster" => {
                let nodes = nodes(&format!("{scheme}://{rest}"))?;
                let client = ClusterClient::builder(nodes.clone())
                    .tcp_settings(tcp())
                    .connection_timeout(CONNECT_TIMEOUT)
                    .response_timeout(RESPONSE_TIMEOUT)
                    .retries(2);
                Ok(Self::Cluster { client: Box::new(client.build()?), seed: nodes[0].clone() })
            }
            _ => Err(misspelt("after the + write sentinel or cluster")),
        }
    }

    fn sentinel(scheme: &str, rest: &str) -> RedisResult<Self> {
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (name, database) = path.split_once('/').unwrap_or((path, ""));
        if name.is_empty() {
            return Err(misspelt("write redis+sentinel://:password@host:26379,host:26379/primary-name"));
        }
        let nodes = nodes(&format!("{scheme}://{hosts}/{database}"))?;
        let mut primary = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(nodes[0].redis_settings().clone())
            .set_tcp_settings(tcp());
        if matches!(nodes[0].addr(), ConnectionAddr::TcpTls { .. }) {
            primary = primary.set_tls_mode(TlsMode::Secure);
        }
        let mut login = RedisConnectionInfo::default();
        for (option, value) in form_urlencoded::parse(query.as_bytes()) {
            login = match &*option {
                "sentinel_username" => login.set_username(value),
                "sentinel_password" => login.set_password(value),
                _ => return Err(misspelt("the options are sentinel_username and sentinel_password")),
            };
        }
        let sentinels = nodes.into_iter().map(|node| node.set_redis_settings(login.clone())).collect();
        Ok(Self::Sentinel { sentinels: Mutex::new(Sentinel::build(sentinels)?), name: name.into(), primary })
    }

    /// The one server that takes writes; of a cluster, any node.
    pub async fn primary(&self) -> RedisResult<ConnectionInfo> {
        match self {
            Self::Single(node) | Self::Cluster { seed: node, .. } => Ok(node.clone()),
            Self::Sentinel { sentinels, name, primary } => {
                Ok(sentinels.lock().await.async_master_for(name, Some(primary)).await?.get_connection_info().clone())
            }
        }
    }

    pub async fn dial(&self) -> RedisResult<Connection> {
        if let Self::Cluster { client, .. } = self {
            return client.get_async_connection().await.map(Connection::Cluster);
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT));
        let manager = Manager::new_with_config(self.primary().await?, config)?;
        let pool: Pool = Pool::builder(manager).max_size(1).build().map_err(io_error)?;
        // A checkout costs a round trip, so the connection leaves the pool for good.
        match pool.get().await {
            Ok(pooled) => Ok(Connection::Single(deadpool_redis::Connection::take(pooled))),
            Err(PoolError::Backend(error)) => Err(error),
            Err(other) => Err(io_error(other)),
        }
    }
}

/// The primaries in an answer to `CLUSTER SLOTS`, sorted, with the login and the encryption of `seed`.
pub(crate) fn primaries_of_slots(ranges: &[Vec<Value>], seed: &ConnectionInfo) -> RedisResult<Vec<ConnectionInfo>> {
    let mut addresses = Vec::new();
    for range in ranges {
        let Some(Value::Array(node)) = range.get(2) else { continue };
        let [host, port, ..] = &node[..] else { continue };
        addresses.push((from_redis_value_ref::<Option<String>>(host)?, from_redis_value_ref::<u16>(port)?));
    }
    addresses.sort();
    addresses.dedup();
    let node = |(new_host, new_port): (Option<String>, u16)| {
        let mut address = seed.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = &mut address {
            // A node that announces no host is reached through the one in the URL.
            *host = new_host.filter(|host| !host.is_empty()).unwrap_or_else(|| host.clone());
            *port = new_port;
        }
        seed.clone().set_addr(address)
    };
    Ok(addresses.into_iter().map(node).collect())
}

fn nodes(url: &str) -> RedisResult<Vec<ConnectionInfo>> {
    let node = |url: String| url.into_connection_info().map(|node| node.set_tcp_settings(tcp()));
    let nodes: RedisResult<_> = url_of_each_host(url).into_iter().map(node).collect();
    nodes.map_err(|_| misspelt("write redis://:password@host:6379, with punctuation in the password percent-encoded"))
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn misspelt(advice: &'static str) -> RedisError {
    (ErrorKind::InvalidClientConfig, advice).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_part_hosts_and_nothing_else() {
        assert_eq!(
            url_of_each_host("amqp://u:a,b@x:1,y/v,w?q=@"),
            ["amqp://u:a,b@x:1/v,w?q=@", "amqp://u:a,b@y/v,w?q=@"]
        );
        assert_eq!(url_of_each_host("redis://[::1]:1, b"), ["redis://[::1]:1", "redis://b"]);
    }

    #[test]
    fn a_wrong_url_is_explained_without_its_password() {
        for (url, advice) in [
            ("host:6379", "redis://"),
            ("redis://:hunter2@a,b", "several hosts"),
            ("redis+sentinel://:hunter2@a,b", "primary-name"),
            ("redis+sentinel://:hunter2@a/shop?password=hunter2", "sentinel_password"),
            ("redis+ring://:hunter2@a", "sentinel or cluster"),
        ] {
            let error = Topology::of(url).err().unwrap().to_string();
            assert!(error.contains(advice) && !error.contains("hunter2"), "{error}");
        }
    }
}
