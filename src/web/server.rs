//! The listener and its connections.

use std::{
    convert::Infallible,
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use axum::{body::Body, extract::Request, http::request::Parts, response::Response};
use futures_util::FutureExt;
use hyper::{body::Body as _, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// Also how long a connection may idle: longer than the minute after which proxies close theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(65);
const MAX_HEADER_BYTES: usize = 32 << 10;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);
const FEW_FILES: u64 = 10_000;

/// Listens, and raises the open-file limit as far as it goes.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    if let Some(files @ ..FEW_FILES) = getrlimit(Resource::Nofile).current {
        tracing::warn!(files, "the open-file limit is too low for a crowd; raise its hard limit");
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stopping` is cancelled, then lets the requests under way finish.
pub async fn serve<Answer: Future<Output = Response> + Send + 'static>(
    listener: TcpListener,
    answer: impl Fn(Parts, Body, IpAddr) -> Answer + Clone + Send + 'static,
    stopping: CancellationToken,
) {
    let (mut http, connections) = (http1::Builder::new(), GracefulShutdown::new());
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    // Answers are small, and one plain write costs less than a vectored one.
    http.writev(false);
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let Ok((socket, peer)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept")) else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let answer = answer.clone();
        let service = service_fn(move |request: Request<hyper::body::Incoming>| {
            let (parts, body) = request.into_parts();
            let body = if body.is_end_stream() { Body::empty() } else { Body::new(body) };
            answer(parts, body, peer.ip()).map(Ok::<Response, Infallible>)
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(socket), service)));
    }
    drop(listener);
    if timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some connections were still busy, and are cut");
    }
}
