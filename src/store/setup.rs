//! Connecting, migrating, and the values that an installation makes once.

use std::time::Duration;

use sqlx::{
    Connection, Executor, MySqlConnection, MySqlPool,
    migrate::MigrateError,
    mysql::{MySqlConnectOptions, MySqlPoolOptions},
};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection in steady use is not pinged before each use.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// The pool looks this often too, so it closes a connection before the server's `wait_timeout` does.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// Without the `wait_timeout`, a process that vanishes inside a transaction would keep a sale locked for eight hours.
const SESSION_SETTINGS: &str = "SET SESSION innodb_lock_wait_timeout = 5, wait_timeout = 7, \
    sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'); SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

#[derive(sqlx::FromRow)]
pub struct Installation {
    /// Begins every Redis key and queue name, so that what another ledger left in those servers is never read.
    pub namespace: String,
    pub path_key: Vec<u8>,
}

/// Connects on first use.
pub fn connect(url: &str, max_connections: u32) -> sqlx::Result<MySqlPool> {
    let pool = MySqlPoolOptions::new()
        .max_connections(max_connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .idle_timeout(IDLE_TIMEOUT)
        .before_acquire(|db, seen| Box::pin(async move { Ok(seen.idle_for < PING_AFTER_IDLE || answers(db).await?) }))
        // The pool's own ping at this point has no timeout, so a silent connection would keep its place for good.
        .after_release(|db, _| Box::pin(answers(db)))
        .after_connect(|db, _| Box::pin(async move { db.execute(SESSION_SETTINGS).await.map(drop) }));
    // A statement's text may hold a whole batch.
    Ok(pool.connect_lazy_with(sqlx::ConnectOptions::disable_statement_logging(url.parse::<MySqlConnectOptions>()?)))
}

/// An error makes the pool drop the connection without a farewell.
async fn answers(db: &mut MySqlConnection) -> sqlx::Result<bool> {
    tokio::time::timeout(PING_TIMEOUT, db.ping()).await.map_err(std::io::Error::from)?.map(|()| true)
}

/// Migrates. Any number of processes may do so at once.
pub async fn prepare(pool: &MySqlPool) -> Result<Installation, MigrateError> {
    // A connection of its own, so that closing it releases the lock whatever happens.
    let mut db = MySqlConnection::connect_with(&pool.connect_options()).await?;
    let lock = sqlx::query_scalar::<_, Option<i64>>("SELECT GET_LOCK(CONCAT('seckill:', SHA2(DATABASE(), 224)), 600)");
    if lock.fetch_one(&mut db).await? != Some(1) {
        return Err(
            sqlx::Error::Protocol("cannot take the migration lock; does the URL name a database?".into()).into()
        );
    }
    // DDL commits at once, so a crash can leave a migration marked as failed. Each is safe to run again.
    let _ = db.execute("DELETE FROM _sqlx_migrations WHERE NOT success").await;
    sqlx::migrate!().set_locking(false).run_direct(None, &mut db, false).await?;
    sqlx::query("INSERT IGNORE INTO installation (id, namespace, path_key) VALUES (1, ?, ?)")
        .bind(new_namespace())
        .bind(&rand::random::<[u8; 32]>()[..])
        .execute(&mut db)
        .await?;
    let installation = sqlx::query_as("SELECT namespace, path_key FROM installation").fetch_one(&mut db).await?;
    db.close().await?;
    Ok(installation)
}

/// Leaves behind what Redis and RabbitMQ hold, and pauses the sales that are not over. Returns how many those are.
pub async fn start_afresh(pool: &MySqlPool) -> sqlx::Result<u64> {
    let pause = sqlx::query("UPDATE sales SET paused = TRUE WHERE ends_at > NOW(6)");
    let paused = pause.execute(pool).await?.rows_affected();
    sqlx::query("UPDATE installation SET namespace = ?").bind(new_namespace()).execute(pool).await?;
    Ok(paused)
}

fn new_namespace() -> String {
    format!("seckill-{:08x}", rand::random::<u32>())
}

/// Whether waiting may help.
pub fn is_outage(error: &MigrateError) -> bool {
    matches!(error, MigrateError::Execute(sqlx::Error::Io(_)))
}

pub async fn server_setting(pool: &MySqlPool, name: &'static str) -> sqlx::Result<String> {
    let show = sqlx::AssertSqlSafe(format!("SHOW GLOBAL VARIABLES WHERE Variable_name = '{name}'"));
    sqlx::Row::try_get(&sqlx::raw_sql(show).fetch_one(pool).await?, 1)
}
