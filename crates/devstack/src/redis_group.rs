//! Throwaway groups of Redis servers: a cluster, or a primary under Sentinel.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, ensure};

use crate::{Process, find_program, folder::secret, free_port, group::poll};

const SHARDS: usize = 3;
const SENTINELS: usize = 3;
const PRIMARY_NAME: &str = "shop";
const FORMING_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a server is silent before the others take it for dead.
const DOWN_AFTER_MS: u32 = 2000;

pub struct RedisGroup {
    /// Ports and processes of the servers that hold data.
    pub nodes: Vec<(u16, Process)>,
    sentinels: Vec<(u16, Process)>,
    dir: PathBuf,
    password: String,
}

impl RedisGroup {
    /// Three shards, each with as many replicas.
    pub fn cluster(dir: &Path, replicas: usize) -> anyhow::Result<Self> {
        let mut group = Self::empty(dir);
        for _ in 0..SHARDS * (1 + replicas) {
            let bus = free_port()?;
            group.add_node(&format!(
                "cluster-enabled yes\ncluster-port {bus}\ncluster-config-file cluster-{bus}.conf\n\
                 cluster-node-timeout {DOWN_AFTER_MS}\n"
            ))?;
        }
        let mut create = group.client()?;
        create.args(["--cluster", "create"]).args(addresses(&group.nodes));
        let created = create.args(["--cluster-yes", "--cluster-replicas", &replicas.to_string()]).output()?;
        ensure!(created.status.success(), "no cluster: {}", String::from_utf8_lossy(&created.stdout));
        for (port, _) in &group.nodes {
            group.wait_for(*port, "cluster info", |info| info.contains("cluster_state:ok"))?;
            group.wait_for(*port, "cluster nodes", |nodes| nodes.matches("slave").count() == SHARDS * replicas)?;
        }
        group.wait_for_replicas()
    }

    /// A primary, a replica and three Sentinels.
    pub fn with_sentinels(dir: &Path) -> anyhow::Result<Self> {
        let mut group = Self::empty(dir);
        let primary = group.add_node("")?;
        group.add_node(&format!("replicaof 127.0.0.1 {primary}\n"))?;
        let mut group = group.wait_for_replicas()?;
        let watch = format!(
            "sentinel monitor {PRIMARY_NAME} 127.0.0.1 {primary} 2\nsentinel auth-pass {PRIMARY_NAME} {}\n\
             sentinel down-after-milliseconds {PRIMARY_NAME} {DOWN_AFTER_MS}\n\
             sentinel failover-timeout {PRIMARY_NAME} {DOWN_AFTER_MS}\n",
            group.password
        );
        for _ in 0..SENTINELS {
            group.sentinels.push(group.spawn(&watch, &["--sentinel"])?);
        }
        for (port, _) in &group.sentinels {
            group.wait_for(*port, "info sentinel", |info| info.contains(&format!("slaves=1,sentinels={SENTINELS}")))?;
        }
        Ok(group)
    }

    /// Includes the password.
    pub fn url(&self) -> String {
        let password = &self.password;
        if self.sentinels.is_empty() {
            return format!("redis+cluster://:{password}@{}", addresses(&self.nodes).join(","));
        }
        let hosts = addresses(&self.sentinels).join(",");
        format!("redis+sentinel://:{password}@{hosts}/{PRIMARY_NAME}?sentinel_password={password}")
    }

    /// The server that takes writes to `key`, which must exist.
    pub fn primary_of(&mut self, key: &str) -> anyhow::Result<&mut Process> {
        let has_it = |port: u16| {
            self.ask(port, "role").is_ok_and(|role| role.starts_with("master"))
                && self.ask(port, &format!("exists {key}")).is_ok_and(|count| count.trim() == "1")
        };
        let index = self.nodes.iter().position(|(port, _)| has_it(*port)).context("no primary has the key")?;
        Ok(&mut self.nodes[index].1)
    }

    /// Makes the replica take over from a primary that goes on running.
    pub fn ask_sentinel_to_fail_over(&self) -> anyhow::Result<()> {
        let (port, _) = self.sentinels.first().context("a cluster has no Sentinel")?;
        self.wait_for(*port, &format!("sentinel failover {PRIMARY_NAME}"), |answer| answer.starts_with("OK"))
    }

    fn empty(dir: &Path) -> Self {
        Self { nodes: Vec::new(), sentinels: Vec::new(), dir: dir.into(), password: secret() }
    }

    fn add_node(&mut self, config: &str) -> anyhow::Result<u16> {
        let config = format!("masterauth {}\nsave \"\"\nrepl-diskless-sync-delay 0\n{config}", self.password);
        Ok(self.nodes.push_mut(self.spawn(&config, &[])?).0)
    }

    fn spawn(&self, config: &str, arguments: &[&str]) -> anyhow::Result<(u16, Process)> {
        let port = free_port()?;
        // Made for this user alone, since the server keeps its password there.
        let home = tempfile::Builder::new().prefix("redis-").permissions(private()).tempdir_in(&self.dir)?.keep();
        fs::write(
            home.join("redis.conf"),
            format!("bind 127.0.0.1\nport {port}\nrequirepass {}\n{config}", self.password),
        )?;
        let mut command = crate::redis::server_command()?;
        command.current_dir(&home).args(arguments);
        Ok((port, Process::spawn(command, &home.join("server.log"), Some(port))?))
    }

    fn wait_for_replicas(self) -> anyhow::Result<Self> {
        for (port, _) in &self.nodes {
            let has_caught_up = |info: &str| info.contains("role:master") || info.contains("master_link_status:up");
            self.wait_for(*port, "info replication", has_caught_up)?;
        }
        Ok(self)
    }

    fn wait_for(&self, port: u16, words: &str, is_ready: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        let ready = poll(FORMING_TIMEOUT, || self.ask(port, words).is_ok_and(|answer| is_ready(&answer)).then_some(()));
        ready.with_context(|| format!("Redis on port {port} gave no good answer to `{words}`"))
    }

    fn ask(&self, port: u16, words: &str) -> anyhow::Result<String> {
        let output = self.client()?.args(["-p", &port.to_string()]).args(words.split(' ')).output()?;
        Ok(String::from_utf8(output.stdout)?)
    }

    fn client(&self) -> anyhow::Result<Command> {
        let mut command = Command::new(find_program(&["redis-cli", "valkey-cli"], "redis-tools")?);
        command.env("REDISCLI_AUTH", &self.password);
        Ok(command)
    }
}

fn private() -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

fn addresses(servers: &[(u16, Process)]) -> Vec<String> {
    servers.iter().map(|(port, _)| format!("127.0.0.1:{port}")).collect()
}
