//! RabbitMQ: one quorum queue of reservations, and its dead letters. All AMQP is here.

mod consumer;
mod dead_letters;
mod publisher;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

pub use consumer::{Consumer, Receipt, Received};
use lapin::{
    Channel, Connection, ConnectionProperties,
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
    uri::AMQPUri,
};
pub use publisher::Publisher;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use crate::domain::{Batch, SaleId};

/// Short, so that a broker which is silent leaves time to try the next.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// RabbitMQ 3.10 may answer a declaration two seconds before its commit record is on disk. Killed in between, it forgets
/// the queue, with the messages that it has confirmed.
const NEW_QUEUE_PAUSE: Duration = Duration::from_millis(2200);
/// The broker takes up to three of these to notice a silent worker, and until then the queue stands still.
const HEARTBEAT_S: u16 = 2;
pub const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Reserved(Batch),
    /// When this arrives, so has everything that was published for the sale before its gate was lost.
    Rebuild {
        sale: SaleId,
        token: String,
    },
}

impl Message {
    pub fn sale(&self) -> SaleId {
        match self {
            Self::Reserved(Batch { sale, .. }) | Self::Rebuild { sale, .. } => *sale,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("RabbitMQ: {0}")]
    Amqp(#[from] lapin::Error),
    #[error("RabbitMQ: no answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("RabbitMQ: {0}")]
    Unusable(&'static str),
}

/// Where the queue is.
#[derive(Clone)]
pub struct Queue {
    /// Nodes of one cluster.
    brokers: Arc<[AMQPUri]>,
    /// Each connection goes to the next, so that the one which just failed is tried last.
    turn: Arc<AtomicUsize>,
    name: Arc<str>,
}

/// A connection with its one channel. Dropping it closes both.
struct Session {
    connection: Connection,
    channel: Channel,
}

impl Session {
    /// The broker has the unanswered messages back when this returns.
    async fn close(self) {
        let _ = timeout(CONNECT_TIMEOUT, self.connection.close(200, "done".into())).await;
    }
}

impl Queue {
    pub fn new(urls: &[String], namespace: &str) -> Result<Self, Error> {
        let brokers = urls.iter().map(|url| broker(url)).collect::<Result<_, _>>()?;
        let turn = Arc::new(AtomicUsize::new(rand::random::<u16>().into()));
        Ok(Self { brokers, turn, name: format!("{namespace}.reservations").into() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A fault for the drill.
    pub async fn lose_messages(&self, with_the_queue: bool) -> Result<(), Error> {
        let (session, name) = (self.open("drill").await?, (*self.name).into());
        if with_the_queue {
            session.channel.queue_delete(name, Default::default()).await?;
        } else {
            session.channel.queue_purge(name, Default::default()).await?;
        }
        Ok(())
    }

    /// Publishers and consumers connect separately: a connection that the broker blocks sends nothing, not even acks.
    async fn open(&self, role: &str) -> Result<Session, Error> {
        let mut opened = Err(Error::Unusable("no address"));
        let first = self.turn.fetch_add(1, Relaxed) % self.brokers.len().max(1);
        for broker in self.brokers.iter().cycle().skip(first).take(self.brokers.len()) {
            opened = self.open_at(broker, role).await;
            if opened.is_ok() {
                break;
            }
        }
        opened
    }

    async fn open_at(&self, broker: &AMQPUri, role: &str) -> Result<Session, Error> {
        let properties = ConnectionProperties::default().with_connection_name(format!("seckill {role}").into());
        let connection = timeout(HANDSHAKE_TIMEOUT, Connection::connect_uri(broker.clone(), properties)).await??;
        let channel = timeout(CONNECT_TIMEOUT, self.channel_with_queues(&connection)).await??;
        Ok(Session { connection, channel })
    }

    async fn channel_with_queues(&self, connection: &Connection) -> lapin::Result<Channel> {
        let channel = connection.create_channel().await?;
        if self.declare(&channel, true).await.is_ok() {
            return Ok(channel);
        }
        // The refusal closed that channel.
        let channel = connection.create_channel().await?;
        self.declare(&channel, false).await?;
        sleep(NEW_QUEUE_PAUSE).await;
        Ok(channel)
    }

    /// With `passive`, only checks that the queues exist.
    async fn declare(&self, channel: &Channel, passive: bool) -> lapin::Result<()> {
        let text = |value: &str| AMQPValue::LongString(value.into());
        let dead_letters = self.dead_letter_queue();
        let reservations = vec![
            // One worker at a time receives, so messages are settled in order and a rebuild's marker means something.
            ("x-single-active-consumer", AMQPValue::Boolean(true)),
            ("x-dead-letter-exchange", text("")),
            ("x-dead-letter-routing-key", text(&dead_letters)),
            // Dead-lettering is at most once without these two.
            ("x-dead-letter-strategy", text("at-least-once")),
            ("x-overflow", text("reject-publish")),
        ];
        // RabbitMQ 4 would give up on a message after 20 deliveries, and listing the dead letters is one.
        let common = [("x-queue-type", text("quorum")), ("x-delivery-limit", AMQPValue::LongInt(1_000_000))];
        for (name, arguments) in [(&*dead_letters, Vec::new()), (&*self.name, reservations)] {
            let mut table = FieldTable::default();
            for (key, value) in arguments.into_iter().chain(common.clone()) {
                table.insert(key.into(), value);
            }
            let durable = QueueDeclareOptions { durable: true, passive, ..Default::default() };
            channel.queue_declare(name.into(), durable, table).await?;
        }
        Ok(())
    }
}

fn broker(url: &str) -> Result<AMQPUri, Error> {
    // The parser's own message would repeat the password.
    let mut uri: AMQPUri = url.parse().map_err(|_| Error::Unusable("write amqp://user:password@host:port/vhost"))?;
    uri.query.heartbeat.get_or_insert(HEARTBEAT_S);
    // `amqp://host/` means the default virtual host to nearly everyone.
    if uri.vhost.is_empty() {
        uri.vhost = "/".into();
    }
    Ok(uri)
}
