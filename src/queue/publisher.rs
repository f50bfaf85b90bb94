//! Publishing with confirms, on a connection that replaces itself.

use std::{sync::Arc, time::Duration};

use lapin::{
    BasicProperties, Confirmation,
    options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions},
};
use parking_lot::RwLock;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{Error, Message, Queue, RECONNECT_PAUSE, Session};

const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);
const PERSISTENT: u8 = 2;

type Current = Arc<RwLock<Option<Arc<Session>>>>;

#[derive(Clone)]
pub struct Publisher {
    queue: Queue,
    current: Current,
    _reconnecting: Arc<AbortOnDropHandle<()>>,
}

impl Queue {
    /// Returns after the first attempt to connect, and goes on trying if that failed.
    pub async fn publisher(&self) -> Publisher {
        let (current, (tried, mut first_try)) = (Current::default(), watch::channel(()));
        let task = tokio::spawn(self.clone().stay_connected(current.clone(), tried));
        let _ = first_try.changed().await;
        Publisher { queue: self.clone(), current, _reconnecting: Arc::new(AbortOnDropHandle::new(task)) }
    }

    async fn stay_connected(self, current: Current, tried: watch::Sender<()>) {
        let mut failing = false;
        loop {
            if !current.read().as_ref().is_some_and(|session| session.channel.status().connected()) {
                let opened = self.open_confirming().await;
                match (&opened, failing) {
                    (Err(error), false) => tracing::warn!(%error, "cannot publish; settling directly until it is back"),
                    (Ok(_), true) => tracing::info!("publishing again"),
                    _ => {}
                }
                failing = opened.is_err();
                *current.write() = opened.ok().map(Arc::new);
                tried.send_replace(());
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn open_confirming(&self) -> Result<Session, Error> {
        let session = self.open("publisher").await?;
        timeout(CONFIRM_TIMEOUT, session.channel.confirm_select(ConfirmSelectOptions::default())).await??;
        Ok(session)
    }
}

impl Publisher {
    pub fn is_usable(&self) -> bool {
        self.session().is_some()
    }

    /// How many messages wait for a worker.
    pub async fn backlog(&self) -> Option<u32> {
        self.count(&self.queue.name).await
    }

    pub async fn dead_letter_count(&self) -> Option<u32> {
        self.count(&self.queue.dead_letter_queue()).await
    }

    async fn count(&self, queue: &str) -> Option<u32> {
        let (session, passive) = (self.session()?, QueueDeclareOptions { passive: true, ..Default::default() });
        let asking = session.channel.queue_declare(queue.into(), passive, Default::default());
        Some(timeout(CONFIRM_TIMEOUT, asking).await.ok()?.ok()?.message_count())
    }

    fn session(&self) -> Option<Arc<Session>> {
        let usable =
            |session: &Arc<Session>| session.channel.status().connected() && !session.connection.status().blocked();
        self.current.read().clone().filter(usable)
    }

    /// Succeeds once the messages are on the disks of a quorum. After an error they may still arrive.
    /// Several go as one, in a JSON array.
    pub async fn publish(&self, messages: &[Message]) -> Result<(), Error> {
        let body = if let [one] = messages { serde_json::to_vec(one) } else { serde_json::to_vec(messages) };
        self.publish_bytes(&body.expect("a message is plain data")).await
    }

    pub async fn publish_bytes(&self, body: &[u8]) -> Result<(), Error> {
        let session = self.session().ok_or(Error::Unusable("not connected, or blocked"))?;
        let confirm = async {
            let options = BasicPublishOptions { mandatory: true, immediate: false };
            let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
            let queue = (*self.queue.name).into();
            match session.channel.basic_publish("".into(), queue, options, body, properties).await?.await? {
                Confirmation::Ack(None) => Ok(()),
                _ => Err(Error::Unusable("the message was refused or has no queue")),
            }
        };
        let outcome = timeout(CONFIRM_TIMEOUT, confirm).await.unwrap_or_else(|late| Err(late.into()));
        // A new connection declares the queue again. A blocked one is kept, because it will say when the block ends.
        if outcome.is_err() && !session.connection.status().blocked() {
            self.current.write().take_if(|current| Arc::ptr_eq(current, &session));
        }
        outcome
    }
}
