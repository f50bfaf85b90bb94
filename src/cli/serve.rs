//! `seckill serve` and `seckill worker`.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use super::{
    connect::{self, Patience},
    merchant::Webhooks,
    prometheus::Metrics,
    settings::{Servers, Site},
};
use crate::{shop::Shop, web};

#[derive(Args)]
pub struct Serve {
    /// Leave the settling of orders to `seckill worker`
    #[arg(long)]
    no_worker: bool,
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    site: Site,
}

#[derive(Args)]
pub struct Worker {
    /// An address for /healthz and /readyz
    #[arg(long, env = "SECKILL_HEALTH_LISTEN", value_name = "ADDR")]
    health_listen: Option<SocketAddr>,
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    webhooks: Webhooks,
    #[command(flatten)]
    metrics: Metrics,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let recorder = self.site.metrics.record()?;
        let (backend, installation) = connect::backend(&self.servers, Patience::Endless).await?;
        let (stopping, listener) = (stop_signal()?, bind(self.site.listen)?);
        recorder.serve(&backend, &stopping)?;
        let shop = Shop::new(backend, self.site.shop_options(&installation.path_key)?, stopping.clone());
        run_node(shop, self.site.web_options(), listener, !self.no_worker, stopping).await;
        Ok(())
    }
}

impl Worker {
    pub async fn run(self) -> anyhow::Result<()> {
        let (receiver, recorder) = (self.webhooks.endpoint()?, self.metrics.record()?);
        let (backend, _) = connect::backend(&self.servers, Patience::Endless).await?;
        let stopping = stop_signal()?;
        recorder.serve(&backend, &stopping)?;
        if let Some(address) = self.health_listen {
            tokio::spawn(web::serve_plain(bind(address)?, web::worker_router(backend.clone()), stopping.clone()));
        }
        tracing::info!("settling orders");
        backend.work(receiver, stopping).await;
        Ok(())
    }
}

pub async fn run_node(
    shop: Shop,
    options: web::Options,
    listener: TcpListener,
    work: bool,
    stopping: CancellationToken,
) {
    // The worker stops last, so that it settles what the last requests reserved.
    let drained = CancellationToken::new();
    let worker =
        work.then(|| tokio::spawn(shop.backend().clone().work(shop.options.webhooks.clone(), drained.clone())));
    let (bounds, site) = (options.bounds, Arc::new(web::Site::new(shop, options)));
    tracing::info!(address = listener.local_addr().ok().map(tracing::field::display), "serving");
    web::serve(listener, bounds, move |parts, body, peer| site.clone().answer(parts, body, peer), stopping).await;
    drained.cancel();
    if let Some(worker) = worker {
        let _ = worker.await;
    }
    tracing::info!("stopped");
}

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    web::bind(address).with_context(|| format!("cannot listen on {address}"))
}

/// Cancelled by Ctrl-C or SIGTERM.
pub fn stop_signal() -> anyhow::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stopping = CancellationToken::new();
    let guard = stopping.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stopping)
}
