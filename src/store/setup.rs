//! Connecting, migrating, and the values that an installation makes once.

use std::time::Duration;

use sqlx::{
    Connection, Executor, MySqlConnection, MySqlPool,
    migrate::{MigrateError, Migrator},
    mysql::{MySqlConnectOptions, MySqlPoolOptions},
};

use super::error_number;

const NO_SUCH_TABLE: u16 = 1146;
/// Too many connections, shutting down, and read-only as in the middle of a failover.
const PASSING_ERRORS: [u16; 8] = [1040, 1203, 1226, 1053, 1927, 1290, 1792, 1836];
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection in steady use is not pinged before each use.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);
const START_TIMEOUT: Duration = Duration::from_secs(5);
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
    within(PING_TIMEOUT, db.ping()).await.map(|()| true)
}

async fn within<T>(patience: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(patience, work).await.map_err(std::io::Error::from)?
}

fn migrations() -> Migrator {
    sqlx::migrate!()
}

/// `None` unless the tables are this version's. It writes nothing, so a node can start while MySQL is read-only.
pub async fn installed(pool: &MySqlPool) -> sqlx::Result<Option<Installation>> {
    let look = async {
        // Not from the pool, which would report any refusal as a timeout.
        let mut db = MySqlConnection::connect_with(&pool.connect_options()).await?;
        let applied = sqlx::query_scalar("SELECT checksum FROM _sqlx_migrations WHERE success ORDER BY version");
        let applied: Vec<Vec<u8>> = applied.fetch_all(&mut db).await?;
        let installation =
            sqlx::query_as("SELECT namespace, path_key FROM installation").fetch_optional(&mut db).await?;
        db.close().await?;
        Ok(installation.filter(|_| {
            migrations().iter().map(|migration| &*migration.checksum).eq(applied.iter().map(Vec::as_slice))
        }))
    };
    match within(START_TIMEOUT, look).await {
        Err(error) if error_number(&error) == Some(NO_SUCH_TABLE) => Ok(None),
        other => other,
    }
}

/// Migrates. Any number of processes may do so at once.
pub async fn prepare(pool: &MySqlPool) -> Result<Installation, MigrateError> {
    if let Some(installation) = installed(pool).await? {
        return Ok(installation);
    }
    // A connection of its own, so that closing it releases the lock whatever happens.
    let mut db = within(START_TIMEOUT, MySqlConnection::connect_with(&pool.connect_options())).await?;
    let lock = sqlx::query_scalar::<_, Option<i64>>("SELECT GET_LOCK(CONCAT('seckill:', SHA2(DATABASE(), 224)), 600)");
    if lock.fetch_one(&mut db).await? != Some(1) {
        return Err(
            sqlx::Error::Protocol("cannot take the migration lock; does the URL name a database?".into()).into()
        );
    }
    // DDL commits at once, so a crash can leave a migration marked as failed. Each is safe to run again.
    let _ = db.execute("DELETE FROM _sqlx_migrations WHERE NOT success").await;
    migrations().set_locking(false).run_direct(None, &mut db, false).await?;
    sqlx::query("INSERT IGNORE INTO installation (id, namespace, path_key) VALUES (1, ?, ?)")
        .bind(new_namespace())
        .bind(&rand::random::<[u8; 32]>()[..])
        .execute(&mut db)
        .await?;
    let installation = sqlx::query_as("SELECT namespace, path_key FROM installation").fetch_one(&mut db).await?;
    db.close().await?;
    Ok(installation)
}

pub(super) fn new_namespace() -> String {
    format!("seckill-{:08x}", rand::random::<u32>())
}

/// Whether waiting may help.
pub fn is_outage(error: &MigrateError) -> bool {
    let (MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) = error else { return false };
    matches!(error, sqlx::Error::Io(_)) || error_number(error).is_some_and(|number| PASSING_ERRORS.contains(&number))
}

pub async fn server_setting(pool: &MySqlPool, name: &'static str) -> sqlx::Result<String> {
    let show = sqlx::AssertSqlSafe(format!("SHOW GLOBAL VARIABLES WHERE Variable_name = '{name}'"));
    sqlx::Row::try_get(&sqlx::raw_sql(show).fetch_one(pool).await?, 1)
}
