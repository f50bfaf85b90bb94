//! A shop of its own for each test: a new database, and with it new Redis keys and a new queue.

mod client;
mod merchant;
mod servers;

use std::{
    io::Write,
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

pub use client::{Answer, Client};
use devstack::{Process, free_port};
use futures_util::{StreamExt, stream};
pub use merchant::*;
pub use serde_json::{Value, json};
pub use servers::Servers;
use tempfile::TempDir;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

pub const PASSWORD: &str = "correct horse";

pub struct Shop {
    pub nodes: Vec<Node>,
    pub admin: Client,
    pub servers: Servers,
    pub folder: TempDir,
    settings: Vec<(String, String)>,
}

pub struct Node {
    pub process: Process,
    pub port: u16,
}

#[derive(Default)]
pub struct Setup {
    pub no_worker: bool,
    pub settings: Vec<(&'static str, String)>,
    pub database_url: Option<String>,
    pub redis_url: Option<String>,
    pub amqp_url: Option<String>,
}

impl Setup {
    pub fn with(settings: &[(&'static str, &str)]) -> Self {
        Self { settings: settings.iter().map(|(name, value)| (*name, value.to_string())).collect(), ..Self::default() }
    }

    pub fn without_worker() -> Self {
        Self { no_worker: true, ..Self::default() }
    }

    /// Two web nodes, started together on an empty database.
    pub async fn start(self) -> Shop {
        let servers = Servers::new(self.database_url, self.redis_url, self.amqp_url).await;
        let settings = servers.settings().into_iter().chain(self.settings).map(|(name, value)| (name.into(), value));
        let folder = tempfile::tempdir().unwrap();
        let mut shop = Shop { nodes: vec![], admin: Client::new(0), servers, folder, settings: settings.collect() };
        let role: &[&str] = if self.no_worker { &["serve", "--no-worker"] } else { &["serve"] };
        shop.nodes = std::thread::scope(|scope| {
            [(); 2].map(|()| scope.spawn(|| shop.spawn(role))).map(|node| node.join().unwrap()).into()
        });
        assert!(shop.run(&["admin", "create", "root"], PASSWORD).status.success());
        shop.admin = shop.anonymous(0).sign_in("root", PASSWORD).await;
        shop
    }
}

impl Shop {
    pub async fn start() -> Self {
        Setup::default().start().await
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_seckill"));
        command.args(arguments).env_clear().envs(self.settings.iter().cloned());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Node {
        let (mut command, port) = (self.command(arguments), free_port().unwrap());
        command.envs(["SECKILL_LISTEN", "SECKILL_HEALTH_LISTEN"].map(|name| (name, format!("127.0.0.1:{port}"))));
        Node { process: Process::spawn(command, &self.folder.path().join("log"), Some(port)).unwrap(), port }
    }

    /// For processes that start from now on.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.push((name.into(), value.into()));
    }

    /// Replaces both nodes.
    pub fn restart(&mut self, role: &[&str]) {
        self.nodes.clear();
        self.nodes = vec![self.spawn(role), self.spawn(role)];
        self.admin = self.admin.on(&self.nodes[0]);
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Output {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub fn anonymous(&self, node: usize) -> Client {
        self.admin.anonymous().on(&self.nodes[node])
    }

    /// Spread over the nodes.
    pub fn buyers(&self, count: usize) -> Vec<Client> {
        let output = self.run(&["buyers", "create", &count.to_string()], "");
        assert!(output.status.success(), "{output:?}");
        let tokens = String::from_utf8(output.stdout).unwrap();
        tokens.lines().enumerate().map(|(n, token)| self.anonymous(n % self.nodes.len()).bearer(token)).collect()
    }

    pub fn buyer(&self) -> Client {
        self.buyers(1).remove(0)
    }

    pub async fn goods(&self) -> u64 {
        let goods = json!({"sku": format!("{:x}", rand::random::<u64>()), "name": "Kettle", "price": 9900});
        self.admin.post("/api/admin/goods", goods).await.expect(201)["id"].as_u64().unwrap()
    }

    /// An open sale at 500 a unit, with `terms` on top.
    pub async fn sale_with(&self, terms: Value) -> u64 {
        let mut sale = json!({"goods_id": self.goods().await, "price": 500, "stock": 10});
        (sale["starts_at"], sale["ends_at"]) = (from_now(-60.0), from_now(3600.0));
        sale.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
        self.admin.post("/api/admin/sales", sale).await.expect(201)["id"].as_u64().unwrap()
    }

    pub async fn sale(&self, stock: usize) -> u64 {
        self.sale_with(json!({"stock": stock})).await
    }

    pub async fn change(&self, sale: u64, change: Value) -> Answer {
        self.admin.patch(&format!("/api/admin/sales/{sale}"), change).await
    }

    pub async fn available(&self, node: usize, sale: u64) -> Value {
        self.anonymous(node).get(&format!("/api/sales/{sale}")).await.body["available"].clone()
    }

    /// The number of orders and their units, from the ledger itself.
    pub async fn ordered(&self, sale: u64) -> (i64, i64) {
        let sql = "SELECT COUNT(*), CAST(COALESCE(SUM(quantity), 0) AS SIGNED) FROM orders WHERE sale_id = ?";
        sqlx::query_as(sql).bind(sale).fetch_one(&self.servers.db).await.unwrap()
    }

    pub fn assert_balanced(&self) {
        let audit = self.run(&["audit"], "");
        assert!(audit.status.success(), "{audit:?}");
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.process.kill());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("{}", &log[log.floor_char_boundary(log.len().saturating_sub(6000))..]);
        }
    }
}

pub fn from_now(seconds: f64) -> Value {
    (OffsetDateTime::now_utc() + time::Duration::seconds_f64(seconds)).format(&Rfc3339).unwrap().into()
}

/// Runs `act` for all, 200 at a time, and keeps their order.
pub async fn crowd<'a, Item, T>(all: &'a [Item], act: impl AsyncFn(&'a Item) -> T) -> Vec<T> {
    stream::iter(all).map(|item| act(item)).buffered(200).collect().await
}

/// Fails unless `holds` is true when asked at or before the deadline.
pub async fn within(seconds: f64, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs_f64(seconds);
    loop {
        let late = Instant::now() > deadline;
        if holds().await {
            return;
        }
        assert!(!late, "not within {seconds} s: {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub fn count(answers: &[Answer], label: &str) -> usize {
    answers.iter().filter(|answer| answer.label() == label).count()
}
