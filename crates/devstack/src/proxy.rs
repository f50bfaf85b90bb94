//! A loopback TCP proxy that can cut its connections, or stall them without a word.

use std::net::Ipv4Addr;

use anyhow::Context;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    runtime::{Builder, Runtime},
    sync::watch,
};

use crate::free_port;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Whole,
    /// Connections stay open, and nothing passes until the wire is whole again.
    Stalled,
    /// Connections are closed, new ones too.
    Cut,
    /// The open connections never carry anything again, and neither end is told. New ones work.
    Forgotten,
}

pub struct Proxy {
    url: String,
    wire: watch::Sender<Wire>,
    runtime: Option<Runtime>,
}

impl Proxy {
    /// `url` names a server on `127.0.0.1`.
    pub fn to(url: &str) -> anyhow::Result<Self> {
        let (start, rest) = url.rsplit_once("127.0.0.1:").context("only loopback servers are proxied")?;
        let (target, end) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (target, port) = (target.parse()?, free_port()?);
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let (runtime, wire) =
            (Builder::new_multi_thread().worker_threads(1).enable_io().build()?, watch::channel(Wire::Whole));
        runtime.spawn(accept(listener, target, wire.1));
        Ok(Self { url: format!("{start}127.0.0.1:{port}{end}"), wire: wire.0, runtime: Some(runtime) })
    }

    /// The server's URL with the proxy's port.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn set(&self, wire: Wire) {
        self.wire.send_replace(wire);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // The owner may itself be inside a runtime, where waiting for another is not allowed.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn accept(listener: std::net::TcpListener, target: u16, wire: watch::Receiver<Wire>) -> std::io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        tokio::spawn(carry(listener.accept().await?.0, target, wire.clone()));
    }
}

async fn carry(mut client: TcpStream, target: u16, mut wire: watch::Receiver<Wire>) -> anyhow::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut copying = std::pin::pin!(copy_bidirectional(&mut client, &mut server));
    let mut is_new = *wire.borrow() == Wire::Forgotten;
    loop {
        let state = *wire.borrow_and_update();
        is_new &= state == Wire::Forgotten;
        match state {
            Wire::Cut => return Ok(()),
            Wire::Forgotten if !is_new => return Ok(wire.wait_for(|_| false).await.map(drop)?),
            _ => {}
        }
        tokio::select! {
            biased;
            changed = wire.changed() => changed?,
            _ = &mut copying, if state != Wire::Stalled => return Ok(()),
        }
    }
}
