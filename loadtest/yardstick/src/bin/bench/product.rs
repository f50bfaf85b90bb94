//! `seckill serve` with its default settings, set up through its own commands and API.

use std::{
    env,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use deadpool_redis::redis;
use devstack::{Process, Server, Stack, free_port};
use serde_json::{Value, json};
use tokio::time::sleep;
use yardstick::{Client, field, median};

use crate::{
    SCARCE_STOCK,
    driver::{Sale, Target, output_of, sibling},
    start_mysql,
    table::{Figure, Side, Table},
};

const ADMIN: &str = "bench";
const LOG: &str = "seckill.log";
const LONE_BUYERS: u64 = 21;
/// Lets the servers fall idle between lone buyers.
const LONE_PAUSE: Duration = Duration::from_millis(50);
const READY_TIMEOUT: Duration = Duration::from_secs(30);
const EXPIRY_TIMEOUT: Duration = Duration::from_secs(300);
const LOG_TAIL_LINES: usize = 20;

pub struct Product<'a> {
    // Stops before its servers do.
    server: Option<Process>,
    dir: &'a Path,
    addr: SocketAddr,
    stack: Stack,
    pub admin: String,
}

pub async fn measure(dir: &Path, buyers: u64, table: &mut Table) -> anyhow::Result<()> {
    Product::start(dir).await?.run_scenarios(buyers, table).await.with_context(|| {
        let text = fs::read_to_string(dir.join(LOG)).unwrap_or_default();
        let lines: Vec<&str> = text.lines().collect();
        format!(
            "the run failed; seckill's log ends:\n{}",
            lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n")
        )
    })
}

impl<'a> Product<'a> {
    pub async fn start(dir: &'a Path) -> anyhow::Result<Self> {
        let stack = Stack { mysql: start_mysql(dir)?, redis: Server::redis(dir)?, rabbitmq: Server::rabbitmq(dir)? };
        let addr = (Ipv4Addr::LOCALHOST, free_port()?).into();
        let mut product = Self { server: None, dir, addr, stack, admin: String::new() };
        product.serve().await?;
        product.admin = product.sign_in_admin().await?;
        Ok(product)
    }

    pub async fn serve(&mut self) -> anyhow::Result<()> {
        self.server = Some(Process::spawn(self.command(&["serve"])?, &self.dir.join(LOG), Some(self.port()))?);
        self.wait_for("/readyz", "").await
    }

    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Returns when `target`, which needs a gate, answers again.
    pub async fn empty_redis(&self, target: &str, token: &str) -> anyhow::Result<()> {
        redis::cmd("FLUSHALL").exec(&mut redis::Client::open(self.stack.redis.url())?)?;
        // A node believes its last look at a gate for a quarter of a second.
        sleep(Duration::from_millis(300)).await;
        self.wait_for(target, token).await
    }

    pub fn client(&self) -> Client {
        Client::new(self.addr)
    }

    pub fn port(&self) -> u16 {
        self.addr.port()
    }

    /// Of seckill, MySQL, Redis and RabbitMQ.
    pub fn cpu_seconds(&self) -> Vec<f64> {
        let Stack { mysql, redis, rabbitmq } = &self.stack;
        self.server.iter().map(Process::cpu_seconds).chain([mysql, redis, rabbitmq].map(Server::cpu_seconds)).collect()
    }

    /// Of seckill and Redis.
    pub fn peak_memory_bytes(&self) -> [u64; 2] {
        [self.server.iter().map(Process::peak_memory_bytes).sum(), self.stack.redis.peak_memory_bytes()]
    }

    async fn run_scenarios(&self, buyers: u64, table: &mut Table) -> anyhow::Result<()> {
        let cpu_seconds = || self.cpu_seconds();
        let parts = [Figure::OwnCpu, Figure::MysqlCpu, Figure::RedisCpu, Figure::RabbitmqCpu];
        let target = Target { side: Side::Seckill, port: self.addr.port(), cpu_seconds: &cpu_seconds };

        let (lone, _) = self.open_sales("lone", 1, LONE_BUYERS, LONE_BUYERS).await?;
        table.add(Figure::LoneBuyer, Side::Seckill, self.lone_buyer_millis(&lone).await?);

        let (scarce, _) = self.open_sales("scarce", 1, SCARCE_STOCK, buyers).await?;
        target.scarce(&scarce, table).await?;
        let (plenty, creation) = self.open_sales("plenty", 1, buyers, buyers).await?;
        table.add(Figure::CreateBuyers, Side::Seckill, creation.as_secs_f64());
        for (part, micros) in parts.into_iter().zip(target.plenty(&plenty, table).await?) {
            table.add(part, Side::Seckill, micros);
        }
        target.poll(&plenty, table).await?;
        target.sold_out(&scarce, table).await?;
        table.add(Figure::PeakMemory, Side::Seckill, self.peak_memory_bytes()[0] as f64 / 1e6);

        let (steady, _) = self.open_sales("steady", 1, buyers / 4, buyers / 4).await?;
        target.steady(&steady, table).await?;
        for (figure, protocol) in
            [(Figure::BearerOrders, "bearer"), (Figure::CookieOrders, "cookie"), (Figure::ClassicOrders, "classic")]
        {
            let (sale, _) = self.open_sales(protocol, 1, buyers / 2, buyers / 2).await?;
            table.add(figure, Side::Seckill, target.rush_with(&sale, &["--protocol", protocol]).await?.orders_per_s);
        }

        let (page, json) = (format!("/sales/{}", scarce.id), format!("/api/sales/{}", scarce.id));
        for (figure, path) in [(Figure::SalePage, &*page), (Figure::ListPage, "/"), (Figure::SaleJson, &json)] {
            target.read(figure, path, &lone.tokens, table).await?;
            self.read_from_floor(figure, path, &lone.tokens, table).await?;
        }
        table.add(Figure::Expiry, Side::Seckill, self.expiry_seconds(&plenty).await?);

        output_of(&mut self.command(&["audit"])?.into()).await?;
        eprintln!("  seckill audit: the books balance");
        Ok(())
    }

    pub fn command(&self, words: &[&str]) -> anyhow::Result<Command> {
        let mut command = Command::new(sibling("seckill")?);
        // The figures are for the default settings, whatever the caller's shell has set.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SECKILL_")) {
            command.env_remove(name);
        }
        command
            .args(words)
            .env("DATABASE_URL", self.stack.mysql.url())
            .env("REDIS_URL", self.stack.redis.url())
            .env("AMQP_URL", self.stack.rabbitmq.url())
            .env("SECKILL_LISTEN", self.addr.to_string());
        Ok(command)
    }

    async fn sign_in_admin(&self) -> anyhow::Result<String> {
        let (password, file) = (format!("{:032x}", rand::random::<u128>()), self.dir.join("admin-password"));
        fs::write(&file, format!("{password}\n"))?;
        let mut command = self.command(&["admin", "create", ADMIN])?;
        command.stdin(File::open(file)?);
        output_of(&mut command.into()).await?;
        self.create("/api/sessions", None, json!({ "login": ADMIN, "password": password }), "token").await
    }

    pub async fn add_goods(&self, name: &str) -> anyhow::Result<u64> {
        let goods = json!({ "sku": name, "name": name, "price": 200 });
        Ok(self.create("/api/admin/goods", Some(&self.admin), goods, "id").await?.parse()?)
    }

    pub async fn add_sale(&self, goods: u64, stock: u64, mut terms: Value) -> anyhow::Result<u64> {
        [terms["goods_id"], terms["price"], terms["stock"], terms["pay_within_seconds"]] =
            [goods, 100, stock, 900].map(Value::from);
        [terms["starts_at"], terms["ends_at"]] = ["2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z"].map(Value::from);
        Ok(self.create("/api/admin/sales", Some(&self.admin), terms, "id").await?.parse()?)
    }

    pub async fn database(&self) -> sqlx::Result<sqlx::MySqlPool> {
        sqlx::MySqlPool::connect(self.stack.mysql.url()).await
    }

    pub async fn get(&self, target: &str) -> Vec<u8> {
        self.client().call("GET", target, "").await.1.into()
    }

    /// Makes sales of `stock` each, and a new crowd for them. Also returns how long the crowd took.
    pub async fn open_sales(
        &self,
        name: &str,
        count: u64,
        stock: u64,
        buyers: u64,
    ) -> anyhow::Result<(Sale, Duration)> {
        let goods = self.add_goods(name).await?;
        let id = self.add_sale(goods, stock, json!({})).await?;
        for _ in 1..count {
            self.add_sale(goods, stock, json!({})).await?;
        }

        let start = Instant::now();
        let tokens = output_of(&mut self.command(&["buyers", "create", &buyers.to_string()])?.into()).await?;
        let creation = start.elapsed();
        ensure!(tokens.lines().count() as u64 == buyers, "`seckill buyers create` did not print {buyers} tokens");
        let sale = Sale { id, count, stock: count * stock, tokens: self.dir.join(format!("tokens-{name}")) };
        fs::write(&sale.tokens, &tokens)?;

        // A new sale answers 503 until its stock is in Redis.
        let buyer = tokens.lines().next().unwrap_or_default();
        self.wait_for(&format!("/api/sales/{id}/result"), buyer).await?;
        Ok((sale, creation))
    }

    /// The median time from asking for a path to knowing the order's id.
    async fn lone_buyer_millis(&self, sale: &Sale) -> anyhow::Result<f64> {
        let mut client = self.client();
        let base = format!("/api/sales/{}", sale.id);
        let mut millis = Vec::new();
        for token in fs::read_to_string(&sale.tokens)?.lines() {
            sleep(LONE_PAUSE).await;
            let start = Instant::now();
            let path = expect(client.call("GET", &format!("{base}/path"), token).await, 200, "path")?;
            expect(client.call("POST", &format!("{base}/buy/{path}"), token).await, 202, "status")?;
            expect(client.call("GET", &format!("{base}/result?wait=5"), token).await, 200, "order_id")?;
            millis.push(start.elapsed().as_secs_f64() * 1e3);
        }
        median(&millis).context("no lone buyer")
    }

    /// Measures a floor that serves the bytes which seckill serves at `path`.
    async fn read_from_floor(
        &self,
        figure: Figure,
        path: &str,
        tokens: &Path,
        table: &mut Table,
    ) -> anyhow::Result<()> {
        let (port, file, mut command) = (free_port()?, self.dir.join("body"), Command::new(sibling("floor")?));
        fs::write(&file, self.get(path).await)?;
        command.arg(port.to_string()).arg(file);
        let _floor = Process::spawn(command, &self.dir.join("floor.log"), Some(port))?;
        Target { side: Side::Floor, port, cpu_seconds: &Vec::new }.read(figure, path, tokens, table).await
    }

    /// Makes all of a sold-out sale's orders due at one moment, and times the return of their units.
    async fn expiry_seconds(&self, sale: &Sale) -> anyhow::Result<f64> {
        let db = self.database().await?;
        sqlx::query("UPDATE deadlines SET pay_by = NOW(6) WHERE sale_id = ?").bind(sale.id).execute(&db).await?;
        let (mut client, start, target) = (self.client(), Instant::now(), format!("/api/sales/{}", sale.id));
        while expect(client.call("GET", &target, "").await, 200, "available")? != sale.stock.to_string() {
            ensure!(start.elapsed() < EXPIRY_TIMEOUT, "the units did not come back");
            sleep(Duration::from_millis(50)).await;
        }
        Ok(start.elapsed().as_secs_f64())
    }

    async fn create(&self, target: &str, token: Option<&str>, body: Value, name: &str) -> anyhow::Result<String> {
        expect(self.client().json("POST", target, token, &body).await, 201, name).context(format!("POST {target}"))
    }

    pub async fn wait_for(&self, target: &str, token: &str) -> anyhow::Result<()> {
        let (mut client, deadline) = (self.client(), Instant::now() + READY_TIMEOUT);
        loop {
            let (status, body) = client.call("GET", target, token).await;
            if status == 200 {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "GET {target} still answers {status} {}", String::from_utf8_lossy(body));
            sleep(Duration::from_millis(50)).await;
        }
    }
}

/// The named field of an answer that must have the given status.
fn expect((status, body): (u16, &[u8]), wanted: u16, name: &str) -> anyhow::Result<String> {
    let value = field(body, name);
    let text = String::from_utf8_lossy(body);
    ensure!(status == wanted && !value.is_empty(), "wanted {wanted} with `{name}`, got {status} {text}");
    Ok(value)
}
