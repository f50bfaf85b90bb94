//! Receiving, on one connection. When it ends, the worker opens another.

use futures_util::StreamExt;
use lapin::{
    Acker,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::FieldTable,
};
use tokio::time::timeout;

use super::{CONNECT_TIMEOUT, Error, Message, Queue, Session};

/// Bounds the worker's memory: a message has at most a thousand buyers. With many sales most have one, and a sale's
/// messages share a transaction only if they are here together.
const PREFETCH: u16 = 10_000;

pub struct Consumer {
    deliveries: lapin::Consumer,
    session: Session,
}

/// The duty to answer for one message. Without an answer it is delivered again once the connection ends.
pub struct Receipt(pub(super) Acker);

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
    /// The next delivery; its message is `None` if malformed. Safe to cancel.
    pub async fn next(&mut self) -> Result<(Option<Message>, Receipt), Error> {
        let delivery = self.deliveries.next().await.ok_or(Error::Unusable("the consumer was cancelled"))??;
        let plausible = |message: &Message| !matches!(message, Message::Reserved(batch) if !batch.is_plausible());
        Ok((serde_json::from_slice(&delivery.data).ok().filter(plausible), Receipt(delivery.acker)))
    }

    /// Hands the queue to the next worker at once.
    pub async fn close(self) {
        self.session.close().await;
    }
}

// If an answer is lost, the message comes again, and that changes nothing.
impl Receipt {
    pub async fn ack(self) {
        let _ = self.0.ack(BasicAckOptions::default()).await;
    }

    pub async fn dead_letter(self) {
        let _ = self.0.reject(BasicRejectOptions { requeue: false }).await;
    }
}
