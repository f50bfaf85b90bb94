//! Pub/sub is at most once and a dead subscription is silent, so this one proves that it is alive.

use std::{
    convert::Infallible,
    pin::pin,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};

use crate::{
    CONNECT_TIMEOUT, Link, RECONNECT_PAUSE, io_error,
    redis::{Client, ConnectionInfo, RedisResult},
};

const PING_INTERVAL: Duration = Duration::from_millis(200);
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
    /// Reports what happens on `channel` until the future is dropped.
    pub async fn listen(&self, channel: &str, mut report: impl FnMut(Event<'_>)) {
        for node in self.0.nodes.iter().cycle() {
            let Err(error) = subscribe(node, channel, &mut report).await;
            tracing::debug!(channel, %error, "subscription lost");
            report(Event::Lost);
            sleep(RECONNECT_PAUSE).await;
        }
    }
}

async fn subscribe(
    node: &ConnectionInfo,
    channel: &str,
    report: &mut impl FnMut(Event<'_>),
) -> RedisResult<Infallible> {
    let connect = async {
        let mut pubsub = Client::open(node.clone())?.get_async_pubsub().await?;
        pubsub.subscribe(channel).await?;
        RedisResult::Ok(pubsub.split())
    };
    let (mut sink, mut messages) = timeout(CONNECT_TIMEOUT, connect).await.map_err(io_error)??;
    report(Event::Subscribed);
    report(Event::CaughtUp(Instant::now()));
    loop {
        let mut ping = pin!(async {
            sleep(PING_INTERVAL).await;
            let sent = Instant::now();
            timeout(PING_TIMEOUT, sink.ping::<()>()).await.map_err(io_error)?.map(|()| sent)
        });
        let sent = loop {
            tokio::select! {
                sent = &mut ping => break sent?,
                message = messages.next() => {
                    report(Event::Message(message.ok_or_else(|| io_error("closed"))?.get_payload_bytes()));
                }
            }
        };
        // What came before the pong on the wire may still be waiting in the stream.
        while let Some(Some(message)) = tokio::task::unconstrained(messages.next()).now_or_never() {
            report(Event::Message(message.get_payload_bytes()));
        }
        report(Event::CaughtUp(sent));
    }
}
