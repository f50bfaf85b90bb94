//! A throwaway Redis Cluster of three shards.

use std::{
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::ensure;

use crate::{Process, find_program, free_port};

const SHARDS: usize = 3;
const FORMING_TIMEOUT: Duration = Duration::from_secs(30);

pub struct RedisCluster {
    pub nodes: Vec<(u16, Process)>,
}

impl RedisCluster {
    pub fn start(dir: &Path) -> anyhow::Result<Self> {
        let server = find_program(&["redis-server", "valkey-server"], "redis-server")?;
        let client = find_program(&["redis-cli", "valkey-cli"], "redis-tools")?;
        let mut nodes = Vec::new();
        for _ in 0..SHARDS {
            let (port, mut command) = (free_port()?, Command::new(&server));
            command.current_dir(dir).args(["--bind", "127.0.0.1", "--save", "", "--cluster-enabled", "yes"]);
            command.args(["--port", &port.to_string(), "--cluster-port", &free_port()?.to_string()]);
            command.args(["--cluster-config-file", &format!("cluster-{port}.conf")]);
            nodes.push((port, Process::spawn(command, &dir.join("cluster.log"), Some(port))?));
        }
        let cluster = Self { nodes };
        let created = Command::new(&client)
            .args(["--cluster", "create"])
            .args(cluster.addresses())
            .arg("--cluster-yes")
            .output()?;
        ensure!(created.status.success(), "no cluster: {}", String::from_utf8_lossy(&created.stdout));
        let deadline = Instant::now() + FORMING_TIMEOUT;
        for (port, _) in &cluster.nodes {
            let info = || Command::new(&client).args(["-p", &port.to_string(), "cluster", "info"]).output();
            while !String::from_utf8_lossy(&info()?.stdout).contains("cluster_state:ok") {
                ensure!(Instant::now() < deadline, "the cluster did not form");
                sleep(Duration::from_millis(50));
            }
        }
        Ok(cluster)
    }

    pub fn url(&self) -> String {
        format!("redis+cluster://{}", self.addresses().join(","))
    }

    fn addresses(&self) -> Vec<String> {
        self.nodes.iter().map(|(port, _)| format!("127.0.0.1:{port}")).collect()
    }
}
