//! Direct access to the three servers, for looking behind the shop's back and for damaging it.

use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, options::QueueDeclareOptions};
use redis_link::{
    Link,
    redis::{Value, cmd},
};
use sqlx::{AssertSqlSafe, Connection as _, MySqlConnection, MySqlPool};

pub struct Servers {
    pub db: MySqlPool,
    redis: Link,
    urls: [String; 3],
}

impl Servers {
    pub async fn new(database_url: Option<String>, redis_url: Option<String>, amqp_url: Option<String>) -> Self {
        let shared = |name: &str| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/test"));
        let server = database_url.unwrap_or_else(|| shared("TEST_DATABASE_URL"));
        let name = format!("test_{:x}", rand::random::<u64>());
        let mut connection = MySqlConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
        let urls = [
            format!("{}/{name}", server.rsplit_once('/').unwrap().0),
            redis_url.unwrap_or_else(|| shared("TEST_REDIS_URL")),
            amqp_url.unwrap_or_else(|| shared("TEST_AMQP_URL")),
        ];
        Self { db: MySqlPool::connect_lazy(&urls[0]).unwrap(), redis: Link::new(&urls[1]).unwrap(), urls }
    }

    pub fn settings(&self) -> Vec<(&'static str, String)> {
        ["DATABASE_URL", "REDIS_URL", "AMQP_URL"].into_iter().zip(self.urls.clone()).collect()
    }

    pub fn passwords(&self) -> impl Iterator<Item = &str> {
        self.urls.iter().filter_map(|url| url.rsplit_once('@')?.0.rsplit(':').next())
    }

    pub async fn try_sql(&self, sql: &str) -> sqlx::Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.db).await.map(drop)
    }

    pub async fn sql(&self, sql: &str) {
        self.try_sql(sql).await.unwrap();
    }

    pub async fn number(&self, sql: &str) -> i64 {
        let sql = format!("SELECT CAST(({sql}) AS SIGNED)");
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&self.db).await.unwrap()
    }

    async fn namespace(&self) -> String {
        sqlx::query_scalar("SELECT namespace FROM installation").fetch_one(&self.db).await.unwrap()
    }

    /// `part` is `gate` or `outbox`.
    pub async fn key(&self, sale: u64, part: &str) -> String {
        format!("{}:{{sale:{sale}}}:{part}", self.namespace().await)
    }

    pub async fn redis(&self, words: &[&str]) -> Value {
        self.redis.query(cmd(words[0]).arg(&words[1..])).await.unwrap()
    }

    pub async fn queue(&self) -> Queue {
        let connection = Connection::connect(&self.urls[2], ConnectionProperties::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        Queue { _connection: connection, channel, name: format!("{}.reservations", self.namespace().await) }
    }
}

pub struct Queue {
    _connection: Connection,
    channel: Channel,
    name: String,
}

impl Queue {
    pub async fn publish(&self, body: &[u8]) {
        let (name, properties) = (self.name.as_str().into(), BasicProperties::default());
        let sent = self.channel.basic_publish("".into(), name, Default::default(), body, properties).await;
        assert!(sent.unwrap().await.unwrap().is_ack());
    }

    /// Takes the next message off the queue for good.
    pub async fn take(&self) -> Vec<u8> {
        // A quorum queue with a single active consumer refuses `basic.get`.
        let (name, options) = (self.name.as_str().into(), Default::default());
        self.channel.basic_qos(1, Default::default()).await.unwrap();
        let mut consumer = self.channel.basic_consume(name, "test".into(), options, Default::default()).await.unwrap();
        let delivery = futures_util::StreamExt::next(&mut consumer).await.unwrap().unwrap();
        self.channel.basic_cancel("test".into(), Default::default()).await.unwrap();
        delivery.ack(Default::default()).await.unwrap();
        delivery.data
    }

    /// `suffix` is empty, or `.dead`.
    pub async fn waiting(&self, suffix: &str) -> u32 {
        let (name, passive) =
            (format!("{}{suffix}", self.name), QueueDeclareOptions { passive: true, ..Default::default() });
        self.channel.queue_declare(name.into(), passive, Default::default()).await.unwrap().message_count()
    }

    pub async fn delete(&self) {
        self.channel.queue_delete(self.name.as_str().into(), Default::default()).await.unwrap();
    }
}
