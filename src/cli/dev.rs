//! `seckill dev`: a whole shop on this machine.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::bail;
use clap::Args;
use devstack::Server;
use time::OffsetDateTime;
use tokio::task::spawn_blocking;

use super::{
    connect::{self, Patience},
    serve::{bind, run_node, stop_signal},
    settings::{DEFAULT_DATABASE_CONNECTIONS, Database, Servers, Site, Stores},
};
use crate::{
    domain::{Goods, GoodsId, Login, Money, Password, Role, SaleState, Terms, Units},
    shop::{Error, Shop},
};

const DEMO_PASSWORD: &str = "seckill-demo";
const DEMO_ACCOUNTS: [(&str, Role); 2] = [("admin", Role::Admin), ("buyer", Role::Buyer)];
/// SKU, name, list price, sale price, stock, and seconds until the sale opens.
const DEMO_SALES: [(&str, &str, u64, u64, u32, u64); 2] = [
    ("DEMO-KETTLE", "Gooseneck kettle", 7900, 2900, 100, 0),
    ("DEMO-LAMP", "Folding desk lamp", 12_900, 4900, 20, 120),
];
const DEMO_SALE_LENGTH: Duration = Duration::from_secs(86_400);

#[derive(Args)]
pub struct Dev {
    /// Where the private servers keep their data
    #[arg(long, env = "SECKILL_DIR", default_value = ".seckill")]
    dir: PathBuf,
    /// Use this MySQL instead of starting one
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// Use this Redis instead of starting one
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
    /// Use this RabbitMQ instead of starting one
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    amqp_url: Option<String>,
    #[command(flatten)]
    site: Site,
}

impl Dev {
    pub async fn run(self) -> anyhow::Result<()> {
        let (stopping, listener) = (stop_signal()?, bind(self.site.listen)?);
        let (database, redis, amqp) = tokio::join!(
            provide(self.database_url, &self.dir, Server::mysql),
            provide(self.redis_url, &self.dir, Server::redis),
            provide(self.amqp_url, &self.dir, Server::rabbitmq),
        );
        // The servers stop when these are dropped.
        let ((database_url, _mysql), (redis_url, _redis), (amqp_url, _rabbitmq)) = (database?, redis?, amqp?);
        let environment = write_environment(&self.dir, [&database_url, &redis_url, &amqp_url])?;
        let database = Database { database_url, database_connections: DEFAULT_DATABASE_CONNECTIONS };
        let servers = Servers { stores: Stores { database, redis_url }, amqp_url };
        let (backend, installation) = connect::backend(&servers, Patience::None).await?;
        let shop = Shop::new(backend, &self.site.shop_options(&installation.path_key), stopping.clone());
        add_demo(&shop).await?;

        let address = format!("http://{}", listener.local_addr()?);
        println!("\nseckill is selling at {address}\n");
        println!("  Sales           {address}/api/sales");
        println!("  API reference   {address}/api/docs/");
        println!("  Demo logins     admin, buyer (password {DEMO_PASSWORD})");
        println!("  Other commands  source {}, then seckill audit\n", environment.display());
        println!("Ctrl-C stops everything. The data stays in {}.\n", self.dir.display());
        run_node(shop, self.site.web_options(), listener, true, stopping).await;
        Ok(())
    }
}

async fn provide(
    url: Option<String>,
    dir: &Path,
    start: fn(&Path) -> anyhow::Result<Server>,
) -> anyhow::Result<(String, Option<Server>)> {
    if let Some(url) = url.filter(|url| !url.is_empty()) {
        return Ok((url, None));
    }
    let dir = dir.to_owned();
    let server = spawn_blocking(move || start(&dir)).await??;
    Ok((server.url().into(), Some(server)))
}

/// The URLs hold passwords, so they go to a private file and not to the screen.
fn write_environment(dir: &Path, urls: [&str; 3]) -> anyhow::Result<PathBuf> {
    use std::{io::Write, os::unix::fs::OpenOptionsExt};

    std::fs::create_dir_all(dir)?;
    let path = dir.join("env");
    let mut file = std::fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
    for (name, url) in ["DATABASE_URL", "REDIS_URL", "AMQP_URL"].iter().zip(urls) {
        writeln!(file, "export {name}='{}'", url.replace('\'', r"'\''"))?;
    }
    Ok(path)
}

/// Adds what is missing, so that there is always one sale open and one about to open.
async fn add_demo(shop: &Shop) -> anyhow::Result<()> {
    for (login, role) in DEMO_ACCOUNTS {
        match shop.accounts.register(&Login::new(login)?, &Password::new(DEMO_PASSWORD), role).await {
            Ok(_) | Err(Error::LoginTaken) => {}
            Err(error) => bail!(error),
        }
    }
    let existing = shop.catalogue.sales(u64::MAX, 100).await?.items;
    for (sku, name, list_price, price, stock, opens_in_s) in DEMO_SALES {
        if existing.iter().any(|sale| sale.goods.sku == sku && sale.state != SaleState::Ended) {
            continue;
        }
        let (sku, name, id) = (sku.to_owned(), name.into(), GoodsId::default());
        let goods = match shop.catalogue.goods_with_sku(&sku).await? {
            Some(goods) => goods,
            None => {
                let goods = Goods { id, sku, name, price: Money(list_price), description: None, image_url: None };
                shop.catalogue.add_goods(goods).await?
            }
        };
        let starts_at = OffsetDateTime::now_utc() + Duration::from_secs(opens_in_s);
        let (price, stock, ends_at) = (Money(price), Units(stock), starts_at + DEMO_SALE_LENGTH);
        let terms = Terms { price, stock, max_per_buyer: Units(2), starts_at, ends_at, paused: false };
        shop.catalogue.add_sale(goods.id, terms).await?;
    }
    Ok(())
}
