//! What seckill is compared with: nginx, Lua and Redis before a Rust worker, and the HTTP floor.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, ensure};
use deadpool_redis::redis::{self, Commands};
use devstack::{Process, Server, find_program, free_port};
use sqlx::{Connection, MySqlConnection};

use crate::{
    SCARCE_STOCK,
    driver::{Sale, Target, sibling},
    start_mysql,
    table::{Side, Table},
};

const TUNED_ORDERS_PER_TRANSACTION: u32 = 1_000;
const SESSIONS_PER_COMMAND: usize = 1_000;

struct Baseline<'a> {
    dir: &'a Path,
    buyers: u64,
    port: u16,
    nginx: Process,
    redis: Server,
    mysql: Server,
}

pub async fn measure(dir: &Path, buyers: u64, table: &mut Table) -> anyhow::Result<()> {
    let baseline = Baseline::start(dir, buyers).await?;
    let scarce = baseline.open_sale(1, SCARCE_STOCK, buyers).await?;
    baseline.sell(Side::Usual, &scarce, async |target| target.scarce(&scarce, table).await).await?;
    let plenty = baseline.open_sale(2, buyers, buyers).await?;
    baseline.sell(Side::Usual, &plenty, async |target| target.plenty(&plenty, table).await).await?;
    let tuned = baseline.open_sale(3, buyers, buyers).await?;
    baseline.sell(Side::Tuned, &tuned, async |target| target.plenty(&tuned, table).await).await?;

    let cpu_seconds = || vec![baseline.nginx.cpu_seconds(), baseline.redis.cpu_seconds()];
    let front = Target { side: Side::Usual, port: baseline.port, cpu_seconds: &cpu_seconds };
    front.poll(&plenty, table).await?;
    front.sold_out(&scarce, table).await?;
    let steady = baseline.open_sale(4, buyers / 4, buyers / 4).await?;
    baseline.sell(Side::Tuned, &steady, async |target| target.steady(&steady, table).await).await
}

pub async fn measure_floor(dir: &Path, table: &mut Table) -> anyhow::Result<()> {
    let port = free_port()?;
    let mut command = Command::new(sibling("floor")?);
    command.arg(port.to_string());
    let floor = Process::spawn(command, &dir.join("floor.log"), Some(port))?;
    let sale = Sale { id: 1, count: 1, stock: 0, tokens: dir.join("tokens") };
    fs::write(&sale.tokens, token())?;
    Target { side: Side::Floor, port, cpu_seconds: &|| vec![floor.cpu_seconds()] }.sold_out(&sale, table).await
}

impl<'a> Baseline<'a> {
    async fn start(dir: &'a Path, buyers: u64) -> anyhow::Result<Self> {
        let (mysql, redis, port) = (start_mysql(dir)?, Server::redis(dir)?, free_port()?);
        let mut db = MySqlConnection::connect(mysql.url()).await?;
        sqlx::raw_sql(include_str!("../../../baseline/schema.sql")).execute(&mut db).await?;
        let mut client = redis::Client::open(redis.url())?;
        client.xgroup_create_mkstream::<_, _, _, ()>("orders", "workers", 0)?;

        let password = client.get_connection_info().redis_settings().password().context("Redis has no password")?;
        let config = include_str!("../../../baseline/nginx.conf")
            .replace("@PORT@", &port.to_string())
            .replace("@REDIS_PORT@", &redis.port().to_string())
            .replace("@REDIS_PASSWORD@", password);
        fs::write(dir.join("nginx.conf"), config)?;
        fs::write(dir.join("sale.lua"), include_str!("../../../baseline/sale.lua"))?;
        let mut command = Command::new(find_program(&["nginx"], "nginx, libnginx-mod-http-lua and lua-nginx-redis")?);
        command.arg("-p").arg(dir.join("")).args(["-c", "nginx.conf"]);
        let nginx = Process::spawn(command, &dir.join("nginx.log"), Some(port))?;
        Ok(Self { dir, buyers, port, nginx, redis, mysql })
    }

    /// Makes a sale, and signs in a new crowd for it.
    async fn open_sale(&self, id: u64, stock: u64, buyers: u64) -> anyhow::Result<Sale> {
        let mut db = MySqlConnection::connect(self.mysql.url()).await?;
        sqlx::query("INSERT INTO sales VALUES (?, ?)").bind(id).bind(stock).execute(&mut db).await?;
        let mut redis = redis::Client::open(self.redis.url())?.get_connection()?;
        redis.set::<_, _, ()>(format!("stock:{id}"), stock)?;
        let tokens: Vec<String> = (0..buyers).map(|_| token()).collect();
        let sessions: Vec<_> = tokens.iter().map(|token| format!("session:{token}")).zip(id * self.buyers..).collect();
        for chunk in sessions.chunks(SESSIONS_PER_COMMAND) {
            redis.mset::<_, _, ()>(chunk)?;
        }
        let sale = Sale { id, count: 1, stock, tokens: self.dir.join(format!("tokens-{id}")) };
        fs::write(&sale.tokens, tokens.join("\n"))?;
        Ok(sale)
    }

    /// Runs a scenario with that side's worker, then counts the orders in the database.
    async fn sell<T>(
        &self,
        side: Side,
        sale: &Sale,
        scenario: impl AsyncFnOnce(&Target) -> anyhow::Result<T>,
    ) -> anyhow::Result<()> {
        let orders_per_transaction = if side == Side::Tuned { TUNED_ORDERS_PER_TRANSACTION } else { 1 };
        let mut command = Command::new(sibling("baseline-worker")?);
        command.arg(orders_per_transaction.to_string());
        command.env("DATABASE_URL", self.mysql.url()).env("REDIS_URL", self.redis.url());
        let log = self.dir.join("worker.log");
        let mut worker = Process::spawn(command, &log, None)?;
        let cpu_seconds =
            || vec![self.nginx.cpu_seconds(), worker.cpu_seconds(), self.mysql.cpu_seconds(), self.redis.cpu_seconds()];
        let outcome = scenario(&Target { side, port: self.port, cpu_seconds: &cpu_seconds }).await;
        ensure!(worker.is_running(), "the baseline's worker ended: {}", fs::read_to_string(log)?);
        outcome?;

        let mut db = MySqlConnection::connect(self.mysql.url()).await?;
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM orders WHERE sale_id = ?").bind(sale.id);
        let orders: i64 = count.fetch_one(&mut db).await?;
        ensure!(orders.cast_unsigned() == sale.stock, "{} made {orders} orders of {} units", side.name(), sale.stock);
        Ok(())
    }
}

/// As long as one of seckill's, so that requests are the same size.
fn token() -> String {
    format!("{:022x}", rand::random::<u128>() >> 40)
}
