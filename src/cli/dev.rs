//! `seckill dev`: a whole shop on this machine.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use clap::Args;
use tokio::task::spawn_blocking;

use super::{
    connect::{self, Patience},
    demo,
    private_servers::PrivateServers,
    serve::{bind, run_node, stop_signal},
    settings::{Servers, Site},
};
use crate::{
    shop::{Endpoint, Shop},
    web,
};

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
        self.site.listen = listener.local_addr()?;
        let address = format!("http://{}", reachable(self.site.listen));
        let test_checkout = add_test_checkout(&mut self.site, &address)?;
        let (dir, given) = (self.dir.clone(), [self.database_url, self.redis_url, self.amqp_url]);
        let private = spawn_blocking(move || PrivateServers::start(&dir, given)).await??;
        let recorder = self.site.metrics.record()?;
        let (backend, installation) = connect::backend(&Servers::at(private.urls.clone()), Patience::None).await?;
        recorder.serve(&backend, &stopping)?;
        let shop = Shop::new(backend, self.site.shop_options(&installation.path_key)?, stopping.clone());
        demo::add(&shop).await?;

        println!("\nseckill is selling at {address}\n");
        println!("  Console         {address}/admin");
        println!("  API reference   {address}/api/docs/");
        println!("  Demo logins     admin, buyer (password {})", demo::PASSWORD);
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
