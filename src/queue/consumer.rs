//! Receiving, on one connection. When it ends, the worker opens another.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use futures_util::StreamExt;
use lapin::{
    Acker,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::FieldTable,
};
use tokio::time::timeout;

use super::{CONNECT_TIMEOUT, Error, Message, Queue, Session};

/// Bounds the worker's memory. A sale's messages share a transaction only if they are here together.
const PREFETCH: u16 = 10_000;

pub struct Consumer {
    deliveries: lapin::Consumer,
    session: Session,
}

/// The duty to answer for one message. Without an answer it is delivered again once the connection ends.
pub struct Receipt(Arc<Delivery>);

/// Messages that were published together are answered for together, by the last of their receipts.
struct Delivery {
    acker: Acker,
    unanswered: AtomicUsize,
    has_dead_letter: AtomicBool,
}

pub enum Received {
    Messages(Vec<(Message, Receipt)>),
    Malformed(Receipt),
}

impl Queue {
    pub async fn consumer(&self) -> Result<Consumer, Error> {
        let session = self.open("worker").await?;
        let consume = async {
            session.channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
            let (options, arguments) = (BasicConsumeOptions::default(), FieldTable::default());
            session.channel.basic_consume((*self.name).into(), "".into(), options, arguments).await
        };
        Ok(Consumer { deliveries: timeout(CONNECT_TIMEOUT, consume).await??, session })
    }
}

impl Consumer {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Received, Error> {
        let delivery = self.deliveries.next().await.ok_or(Error::Unusable("the consumer was cancelled"))??;
        let messages: Vec<Message> = match delivery.data.first() {
            Some(b'[') => serde_json::from_slice(&delivery.data).unwrap_or_default(),
            _ => serde_json::from_slice(&delivery.data).into_iter().collect(),
        };
        let is_plausible = |message: &Message| !matches!(message, Message::Reserved(batch) if !batch.is_plausible());
        if messages.is_empty() || !messages.iter().all(is_plausible) {
            return Ok(Received::Malformed(Receipt::for_parts(delivery.acker, 1)));
        }
        let Receipt(shared) = Receipt::for_parts(delivery.acker, messages.len());
        Ok(Received::Messages(messages.into_iter().map(|message| (message, Receipt(shared.clone()))).collect()))
    }

    /// Hands the queue to the next worker at once.
    pub async fn close(self) {
        self.session.close().await;
    }
}

// If an answer is lost, the message comes again, and that changes nothing.
impl Receipt {
    pub(super) fn for_parts(acker: Acker, parts: usize) -> Self {
        Self(Arc::new(Delivery { acker, unanswered: parts.into(), has_dead_letter: false.into() }))
    }

    pub async fn ack(self) {
        let Delivery { acker, unanswered, has_dead_letter } = &*self.0;
        if unanswered.fetch_sub(1, SeqCst) > 1 {
            return;
        }
        let _ = if has_dead_letter.load(SeqCst) {
            acker.reject(BasicRejectOptions { requeue: false }).await
        } else {
            acker.ack(BasicAckOptions::default()).await
        };
    }

    pub async fn dead_letter(self) {
        self.0.has_dead_letter.store(true, SeqCst);
        self.ack().await;
    }
}
