//! The listener and its connections.

use std::{
    convert::Infallible,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use hyper::{body::Body as _, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::shop::Error;

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
const MAX_HEADER_BYTES: usize = 32 << 10;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);
const FEW_FILES: u64 = 10_000;
/// Left for the connections to the servers, and for those that are being turned away.
const SPARE_FILES: u64 = 500;
/// Connections past the limit that wait for their 503. Still more wait in the kernel's backlog.
const MAX_TURNED_AWAY: usize = 256;
const TURNING_AWAY_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Bounds {
    pub max_connections: usize,
    /// How long a client may idle, take over a request's head, or leave an answer unread.
    pub client_timeout: Duration,
}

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
    bounds: Bounds,
    answer: impl Fn(Parts, Body, IpAddr) -> Answer + Clone + Send + 'static,
    stopping: CancellationToken,
) {
    let (mut http, connections) = (http1::Builder::new(), GracefulShutdown::new());
    http.timer(TokioTimer::new()).header_read_timeout(bounds.client_timeout).max_buf_size(MAX_HEADER_BYTES);
    // Answers are small, and one plain write costs less than a vectored one.
    http.writev(false);
    let files = getrlimit(Resource::Nofile)
        .current
        .map_or(usize::MAX, |files| files.saturating_sub(SPARE_FILES).max(1) as usize);
    let [places, doorstep] =
        [bounds.max_connections.min(files), MAX_TURNED_AWAY].map(|count| Arc::new(Semaphore::new(count)));
    let (open, shed) =
        (metrics::gauge!("seckill_connections"), metrics::counter!("seckill_shed_total", "at" => "connections"));
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let Ok((socket, peer)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept")) else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            shed.increment(1);
            tokio::spawn(turn_away(socket, doorstep.clone().acquire_owned().await.ok()));
            continue;
        };
        let _ = socket.set_nodelay(true);
        // hyper has no timeout for an answer that is not read.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(
            &socket,
            bounds.client_timeout.as_millis().min(i32::MAX as u128) as u32,
        );
        let answer = answer.clone();
        let service = service_fn(move |request: Request<hyper::body::Incoming>| {
            let (parts, body) = request.into_parts();
            let body = if body.is_end_stream() { Body::empty() } else { Body::new(body) };
            answer(parts, body, peer.ip()).map(Ok::<Response, Infallible>)
        });
        let (serving, open) = (connections.watch(http.serve_connection(TokioIo::new(socket), service)), open.clone());
        open.increment(1);
        tokio::spawn(serving.map(move |_| (open.decrement(1), drop(place))));
    }
    drop(listener);
    if timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some connections were still busy, and are cut");
    }
}

async fn turn_away(socket: TcpStream, _place: Option<OwnedSemaphorePermit>) {
    let refuse = service_fn(|_| std::future::ready(Ok::<Response, Infallible>(Error::Unavailable.into_response())));
    let mut http = http1::Builder::new();
    http.keep_alive(false).max_buf_size(MAX_HEADER_BYTES);
    let _ = timeout(TURNING_AWAY_TIMEOUT, http.serve_connection(TokioIo::new(socket), refuse)).await;
}

/// For health checks and metrics.
pub async fn serve_plain(listener: TcpListener, router: Router, stopping: CancellationToken) {
    let answer =
        move |parts, body, _| router.clone().oneshot(Request::from_parts(parts, body)).map(|Ok(answer)| answer);
    serve(listener, Bounds { max_connections: 100, client_timeout: Duration::from_secs(65) }, answer, stopping).await;
}
