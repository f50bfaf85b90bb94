//! A throwaway RabbitMQ cluster of three nodes.

use std::path::Path;

use anyhow::Context;

use crate::{
    Server,
    folder::{Folder, secret},
    rabbitmq::{Node, USER, start_port_mapper},
};

const NAMES: [&str; 3] = ["one@localhost", "two@localhost", "three@localhost"];

pub struct RabbitmqCluster {
    /// The first has the port mapper of all, which outlives its being killed.
    nodes: Vec<Server>,
    password: String,
}

impl RabbitmqCluster {
    pub fn start(dir: &Path) -> anyhow::Result<Self> {
        let first = Folder::claim(dir, "rabbitmq-1")?;
        let ((mapper, epmd_port), password, cookie) = (start_port_mapper(&first)?, secret(), secret());
        let folders = [first, Folder::claim(dir, "rabbitmq-2")?, Folder::claim(dir, "rabbitmq-3")?];
        let (mut mapper, mut nodes) = (Some(mapper), Vec::new());
        // One by one, so that each finds the first and none forms a cluster of its own.
        for (index, folder) in folders.into_iter().enumerate() {
            let peers = NAMES[..=index].iter().zip(1..);
            let peers =
                peers.map(|(peer, number)| format!("cluster_formation.classic_config.nodes.{number} = {peer}\n"));
            let config =
                format!("cluster_formation.peer_discovery_backend = classic_config\n{}", String::from_iter(peers));
            let node = Node { name: NAMES[index], epmd_port, password: &password, cookie: &cookie, config: &config };
            nodes.push(node.start(folder, mapper.take())?);
        }
        Ok(Self { nodes, password })
    }

    /// Includes the password.
    pub fn url(&self) -> String {
        let hosts: Vec<String> = self.nodes.iter().map(|node| format!("127.0.0.1:{}", node.port())).collect();
        format!("amqp://{USER}:{}@{}/%2f", self.password, hosts.join(","))
    }

    /// Which node leads a quorum queue.
    pub fn leader_of(&self, queue: &str) -> anyhow::Result<usize> {
        let queues = self.nodes[0].control_rabbitmq(&["list_queues", "name", "leader"])?;
        let leader = queues.lines().find_map(|line| line.strip_prefix(queue)?.strip_prefix('\t'));
        NAMES.iter().position(|name| leader == Some(name)).with_context(|| format!("{queue} has no leader: {queues}"))
    }

    pub fn kill(&mut self, node: usize) {
        self.nodes[node].kill();
    }
}

impl Drop for RabbitmqCluster {
    /// An orderly shutdown would only cost time.
    fn drop(&mut self) {
        self.nodes.iter_mut().for_each(Server::kill);
    }
}
