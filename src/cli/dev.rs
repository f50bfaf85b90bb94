//! `seckill dev`: a whole shop on this machine.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, bail};
use base64::{Engine, engine::general_purpose::STANDARD};
use clap::Args;
use time::OffsetDateTime;
use tokio::task::spawn_blocking;

use super::{
    connect::{self, Patience},
    private_servers::PrivateServers,
    serve::{bind, run_node, stop_signal},
    settings::{DEFAULT_DATABASE_CONNECTIONS, Database, Servers, Site, Stores},
};
use crate::{
    domain::{Goods, GoodsId, Login, Money, Password, Role, SaleState, Terms, Units},
    shop::{Endpoint, Error, Shop},
    web,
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
    pub async fn run(mut self) -> anyhow::Result<()> {
        let (stopping, listener) = (stop_signal()?, bind(self.site.listen)?);
        let address = format!("http://{}", reachable(listener.local_addr()?));
        let test_checkout = add_test_checkout(&mut self.site, &address)?;
        let (dir, given) = (self.dir.clone(), [self.database_url, self.redis_url, self.amqp_url]);
        let private = spawn_blocking(move || PrivateServers::start(&dir, given)).await??;
        let [database_url, redis_url, amqp_url] = private.urls.clone();
        let database = Database { database_url, database_connections: DEFAULT_DATABASE_CONNECTIONS };
        let servers = Servers { stores: Stores { database, redis_url }, amqp_url };
        let (backend, installation) = connect::backend(&servers, Patience::None).await?;
        let shop = Shop::new(backend, self.site.shop_options(&installation.path_key)?, stopping.clone());
        add_demo(&shop).await?;

        println!("\nseckill is selling at {address}\n");
        println!("  Sales           {address}/api/sales");
        println!("  API reference   {address}/api/docs/");
        println!("  Demo logins     admin, buyer (password {DEMO_PASSWORD})");
        println!("  Other commands  source {}, then seckill audit\n", private.environment.display());
        println!("Ctrl-C stops everything. The data stays in {}.\n", self.dir.display());
        run_node(shop, web::Options { test_checkout, ..self.site.web_options() }, listener, true, stopping).await;
        Ok(())
    }
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}

/// Unless a checkout is set, points the shop at its own test checkout, and returns the callback that this one calls.
fn add_test_checkout(site: &mut Site, address: &str) -> anyhow::Result<Option<Endpoint>> {
    let public_url = site.public_url().map_or_else(|| address.parse(), Ok)?;
    site.set_public_url(public_url.clone());
    if site.payment.checkout_url.is_some() {
        return Ok(None);
    }
    site.payment.checkout_url = Some(public_url.join(web::TEST_CHECKOUT_PATH)?);
    if site.payment.secret()?.is_none() {
        site.payment.payment_secret = Some(STANDARD.encode(rand::random::<[u8; 32]>()));
    }
    let secret = site.payment.secret()?.context("no payment secret")?;
    Ok(Some(Endpoint::new(format!("{address}/api/payments/callback").parse()?, secret)?))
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
        shop.catalogue.add_sale(goods.id, terms, None).await?;
    }
    Ok(())
}
