//! Pub/sub is at most once and a dead subscription is silent, so this one proves that it is alive.

use std::{
    convert::Infallible,
    pin::pin,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt, StreamExt,
    future::{select_all, try_join_all},
};
use tokio::time::{sleep, timeout};

use crate::{
    CONNECT_TIMEOUT, Link, RECONNECT_PAUSE, io_error,
    redis::{Client, ConnectionInfo, RedisResult},
};

const PING_INTERVAL: Duration = Duration::from_millis(200);
const FAILOVER_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Event<'a> {
    /// A new subscription began. Messages before it may have been missed.
    Subscribed,
    Message(&'a [u8]),
    /// Every message published between `Subscribed` and this moment has been handed over.
    CaughtUp(Instant),
    Lost,
}

impl Link {
    /// Reports what happens on `channel` until the future is dropped. On a cluster, a message comes once from each shard.
    pub async fn listen(&self, channel: &str, mut report: impl FnMut(Event<'_>)) {
        loop {
            let Err(error) = self.follow_primaries(channel, &mut report).await;
            tracing::debug!(channel, %error, "subscription lost");
            report(Event::Lost);
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Subscribes wherever a message can be published, because no ping tests the way from one server to another.
    async fn follow_primaries(&self, channel: &str, report: &mut impl FnMut(Event<'_>)) -> RedisResult<Infallible> {
        let primaries = self.primaries().await?;
        let is_same =
            |now: &[ConnectionInfo]| now.iter().map(|node| node.addr()).eq(primaries.iter().map(|node| node.addr()));
        let failover = async {
            // Sentinels that do not answer are no reason to leave a primary that does.
            while self.primaries().await.ok().is_none_or(|now| is_same(&now)) {
                sleep(FAILOVER_CHECK_INTERVAL).await;
            }
            // The old primary may still be answering.
            self.0.current.write().take();
            Err(io_error("another server took over"))
        };
        tokio::select! {
            ended = subscribe(&primaries, channel, report) => ended,
            ended = failover => ended,
        }
    }
}

async fn subscribe(
    nodes: &[ConnectionInfo],
    channel: &str,
    report: &mut impl FnMut(Event<'_>),
) -> RedisResult<Infallible> {
    let connect = try_join_all(nodes.iter().map(|node| async move {
        let mut pubsub = Client::open(node.clone())?.get_async_pubsub().await?;
        pubsub.subscribe(channel).await?;
        RedisResult::Ok(pubsub.split())
    }));
    let (mut sinks, mut streams): (Vec<_>, Vec<_>) =
        timeout(CONNECT_TIMEOUT, connect).await.map_err(io_error)??.into_iter().unzip();
    if streams.is_empty() {
        return Err(io_error("the cluster has no slots"));
    }
    report(Event::Subscribed);
    report(Event::CaughtUp(Instant::now()));
    loop {
        let mut ping = pin!(async {
            sleep(PING_INTERVAL).await;
            let sent = Instant::now();
            let pings = try_join_all(sinks.iter_mut().map(|sink| sink.ping::<()>()));
            timeout(PING_TIMEOUT, pings).await.map_err(io_error)?.map(|_| sent)
        });
        let sent = loop {
            tokio::select! {
                sent = &mut ping => break sent?,
                (message, ..) = select_all(streams.iter_mut().map(StreamExt::next)) => {
                    report(Event::Message(message.ok_or_else(|| io_error("closed"))?.get_payload_bytes()));
                }
            }
        };
        // What came before the pong on the wire may still be waiting in the stream.
        for stream in &mut streams {
            while let Some(Some(message)) = tokio::task::unconstrained(stream.next()).now_or_never() {
                report(Event::Message(message.get_payload_bytes()));
            }
        }
        report(Event::CaughtUp(sent));
    }
}
