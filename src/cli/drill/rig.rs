//! Two web nodes and two workers, which reach three private servers through proxies.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use devstack::{Process, Proxy, RabbitmqCluster, RedisGroup, Stack, free_port};
use reqwest::Method;
use tempfile::TempDir;

use super::{Sabotage, client::Client, judge::Evidence};
use crate::{
    cli::{
        connect::{self, Patience},
        settings::Servers,
    },
    domain::SaleId,
    shop::{Backend, Secret},
};

const ADMIN: &str = "drill";

pub struct Rig {
    // Fields drop in this order: our processes, then the servers, then their folder.
    pub webs: [Process; 2],
    pub workers: [Process; 2],
    /// The drill's own connections, which pass through no proxy.
    pub backend: Backend,
    /// To MySQL, Redis and RabbitMQ.
    pub proxies: [Proxy; 3],
    pub stack: Stack,
    redis_group: Option<RedisGroup>,
    /// With the node that leads the queue, since asking for that takes as long as the crowd stays.
    rabbitmq_cluster: Option<(RabbitmqCluster, usize)>,
    launcher: Launcher,
    ports: [u16; 2],
    folder: TempDir,
}

struct Launcher {
    urls: [String; 3],
    /// Both the admin's password and the payment secret.
    secret: String,
}

impl Launcher {
    fn command(&self, words: &[&str]) -> anyhow::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        // None of the caller's settings, and least of all their servers' URLs.
        command.args(words).env_clear().envs(["DATABASE_URL", "REDIS_URL", "AMQP_URL"].into_iter().zip(&self.urls));
        command.env("SECKILL_PAYMENT_SECRET", &self.secret);
        Ok(command)
    }

    /// The web nodes and the workers.
    fn spawn_all(&self, folder: &Path, ports: [u16; 2]) -> anyhow::Result<[[Process; 2]; 2]> {
        let spawn = |name: &str, words: &[&str], port: u16| {
            let mut command = self.command(words)?;
            command.arg(format!("127.0.0.1:{port}"));
            Process::spawn(command, &folder.join(format!("{name}.log")), Some(port))
        };
        let (web, worker) = (["serve", "--no-worker", "--listen"], ["worker", "--health-listen"]);
        Ok([
            [spawn("web-1", &web, ports[0])?, spawn("web-2", &web, ports[1])?],
            [spawn("worker-1", &worker, free_port()?)?, spawn("worker-2", &worker, free_port()?)?],
        ])
    }

    fn output(&self, words: &[&str], input: Stdio) -> anyhow::Result<String> {
        let output = self.command(words)?.stdin(input).output()?;
        ensure!(output.status.success(), "seckill {}: {}", words[0], String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

impl Rig {
    pub async fn start() -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("seckill-drill-").tempdir()?;
        let stack = Stack::start(folder.path())?;
        let direct = [stack.mysql.url(), stack.redis.url(), stack.rabbitmq.url()];
        let (backend, _) = connect::backend(&Servers::at(direct.map(String::from)), Patience::None).await?;
        let proxies = [Proxy::to(direct[0])?, Proxy::to(direct[1])?, Proxy::to(direct[2])?];
        let urls = proxies.each_ref().map(|proxy| proxy.url().into());
        let launcher = Launcher { urls, secret: STANDARD.encode(rand::random::<[u8; 24]>()) };
        let ports = [free_port()?, free_port()?];
        let [webs, workers] = launcher.spawn_all(folder.path(), ports)?;
        Ok(Self {
            webs,
            workers,
            backend,
            proxies,
            stack,
            redis_group: None,
            rabbitmq_cluster: None,
            launcher,
            ports,
            folder,
        })
    }

    pub fn move_to_redis(&mut self, start: fn(&Path) -> anyhow::Result<RedisGroup>) -> anyhow::Result<()> {
        self.redis_group = None;
        self.launcher.urls[1] = self.redis_group.insert(start(self.folder.path())?).url();
        self.relaunch()
    }

    pub fn move_to_rabbitmq_cluster(&mut self) -> anyhow::Result<()> {
        self.rabbitmq_cluster = None;
        let cluster = RabbitmqCluster::start(&tempfile::tempdir_in(self.folder.path())?.keep())?;
        self.launcher.urls[2] = cluster.url();
        self.relaunch()?;
        let leader = cluster.leader_of(self.backend.queue.name())?;
        self.rabbitmq_cluster = Some((cluster, leader));
        Ok(())
    }

    fn relaunch(&mut self) -> anyhow::Result<()> {
        self.webs.iter_mut().chain(&mut self.workers).for_each(Process::kill);
        [self.webs, self.workers] = self.launcher.spawn_all(self.folder.path(), self.ports)?;
        Ok(())
    }

    pub fn redis_primary(&mut self, sale: SaleId) -> anyhow::Result<&mut Process> {
        self.redis_group.as_mut().context("Redis has no replica")?.primary_of(&self.backend.gate.key(sale, "gate"))
    }

    pub fn are_on_one_shard(&mut self, one: SaleId, other: SaleId) -> anyhow::Result<bool> {
        Ok(self.redis_group.is_none() || self.redis_primary(one)?.id() == self.redis_primary(other)?.id())
    }

    pub fn kill_queue_leader(&mut self) -> anyhow::Result<()> {
        let (cluster, leader) = self.rabbitmq_cluster.as_mut().context("RabbitMQ is no cluster")?;
        cluster.kill(*leader);
        Ok(())
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        let (secret, (reader, mut writer)) = (&self.launcher.secret, std::io::pipe()?);
        std::io::Write::write_all(&mut writer, format!("{secret}\n").as_bytes())?;
        self.launcher.output(&["admin", "create", ADMIN], reader.into())?;
        Client::sign_in(self.ports, Secret::parse(secret).context("no secret")?, ADMIN, secret).await
    }

    pub fn buyers(&self, count: usize) -> anyhow::Result<Vec<String>> {
        Ok(self
            .launcher
            .output(&["buyers", "create", &count.to_string()], Stdio::null())?
            .lines()
            .map(String::from)
            .collect())
    }

    pub async fn evidence(&self, client: &Client, sale: u64) -> anyhow::Result<Evidence> {
        let store = &self.backend.store;
        let orders: Vec<_> =
            store.search.export(SaleId(sale), None, u32::MAX).await?.into_iter().map(|row| row.order).collect();
        let mut payments = HashMap::new();
        for order in &orders {
            payments.extend(
                store.payments.of(order.id).await?.into_iter().map(|payment| (payment.order_id, payment.status)),
            );
        }
        let shown = async |node: usize| {
            let answer = client.only(node).call(Method::GET, &format!("/api/sales/{sale}"), "").await;
            answer.body["available"].as_u64().map(|units| units as u32).context("a web node does not show the sale")
        };
        Ok(Evidence { orders, payments, available: [shown(0).await?, shown(1).await?] })
    }

    pub async fn sabotage(&self, sale: u64, how: Sabotage) -> anyhow::Result<()> {
        Ok(self.backend.store.orders.sabotage(SaleId(sale), matches!(how, Sabotage::Remove)).await?)
    }

    pub fn copy_redis(&self) -> anyhow::Result<Vec<(PathBuf, Vec<u8>)>> {
        let files = fs::read_dir(self.folder.path().join("redis/data/appendonlydir"))?;
        Ok(files
            .map(|file| file.and_then(|file| Ok((file.path(), fs::read(file.path())?))))
            .collect::<Result<_, _>>()?)
    }

    pub fn restore_redis(&mut self, copy: &[(PathBuf, Vec<u8>)]) -> anyhow::Result<()> {
        self.stack.redis.kill();
        copy.iter().try_for_each(|(path, bytes)| fs::write(path, bytes))?;
        self.stack.redis.restart()
    }

    /// Copies the logs of our four processes to where they outlive the drill.
    pub fn keep_logs(&self) -> anyhow::Result<PathBuf> {
        let kept = tempfile::Builder::new().prefix("seckill-drill-logs-").tempdir()?.keep();
        for name in ["web-1.log", "web-2.log", "worker-1.log", "worker-2.log"] {
            fs::copy(self.folder.path().join(name), kept.join(name))?;
        }
        Ok(kept)
    }
}
