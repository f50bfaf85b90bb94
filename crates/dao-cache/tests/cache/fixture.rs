use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::{Duration, Instant},
};

use dao_cache::{Cache, Link, dao};
use devstack::Server;
use redis_link::redis::{FromRedisValue, cmd};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, FromRow, MySqlConnection, MySqlPool, QueryBuilder, mysql::MySqlPoolOptions};
use tempfile::TempDir;
use tokio::sync::oneshot;

pub const POOL_SIZE: u32 = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FromRow)]
pub struct Book {
    pub id: u64,
    pub code: String,
    pub shelf: Option<u32>,
    pub title: String,
}

pub fn book(id: u64, shelf: u32, title: &str) -> Book {
    Book { id, code: format!("code-{id}"), shelf: Some(shelf), title: title.into() }
}

async fn by_ids(db: &mut MySqlConnection, ids: &[u64]) -> sqlx::Result<Vec<Book>> {
    ASKED_FOR.set(ids.to_vec());
    let mut sql = QueryBuilder::new("SELECT * FROM books WHERE id IN ");
    sql.push_tuples(ids, |mut tuple, id| _ = tuple.push_bind(id));
    loaded(sql.build_query_as().fetch_all(db).await).await
}

#[dao(table = "books")]
impl Books {
    #[select(by = id)]
    pub async fn get(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {
        loaded(sqlx::query_as("SELECT * FROM books WHERE id = ?").bind(id).fetch_optional(db).await).await
    }

    #[select(by = code)]
    pub async fn by_code(db: &mut MySqlConnection, code: &str) -> sqlx::Result<Option<Book>> {
        loaded(sqlx::query_as("SELECT * FROM books WHERE code = ?").bind(code).fetch_optional(db).await).await
    }

    #[select(by = shelf, when = limit <= 100)]
    pub async fn titles(
        db: &mut MySqlConnection,
        shelf: Option<u32>,
        skip: u32,
        limit: u32,
    ) -> sqlx::Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT title FROM books WHERE shelf <=> ? ORDER BY id LIMIT ?, ?");
        loaded(select.bind(shelf).bind(skip).bind(limit).fetch_all(db).await).await
    }

    #[select(by = shelf)]
    pub async fn titled(db: &mut MySqlConnection, shelf: u32, title: &str) -> sqlx::Result<Option<Book>> {
        let select = sqlx::query_as("SELECT * FROM books WHERE shelf = ? AND title = ?");
        loaded(select.bind(shelf).bind(title).fetch_optional(db).await).await
    }

    #[select]
    pub async fn count(db: &mut MySqlConnection) -> anyhow::Result<i64> {
        Ok(loaded(sqlx::query_scalar("SELECT COUNT(*) FROM books").fetch_one(db).await).await?)
    }

    #[select(by = id, redis_ttl = "off", local_capacity = 50)]
    pub async fn local_only(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {
        Self::__get(db, id).await
    }

    #[select(by = id, local_ttl = "off", unless = Option::is_none)]
    pub async fn redis_only(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {
        Self::__get(db, id).await
    }

    #[select(by = id, redis_ttl = "1s", local_ttl = "1h")]
    pub async fn brief(db: &mut MySqlConnection, id: u64) -> sqlx::Result<Option<Book>> {
        Self::__get(db, id).await
    }

    #[select_many(of = get)]
    pub async fn many(db: &mut MySqlConnection, ids: &[u64]) -> sqlx::Result<Vec<Book>> {
        by_ids(db, ids).await
    }

    #[select_many(of = get, on_partial_hit = reload_all)]
    pub async fn many_reloading(db: &mut MySqlConnection, ids: Vec<u64>) -> sqlx::Result<HashMap<u64, Book>> {
        Ok(by_ids(db, &ids).await?.into_iter().map(|book| (book.id, book)).collect())
    }

    #[select_many(of = get, on_partial_hit = hits_only)]
    pub async fn many_cached(db: &mut MySqlConnection, ids: &[u64]) -> sqlx::Result<Vec<Book>> {
        by_ids(db, ids).await
    }

    #[select_many(of = by_code)]
    pub async fn many_by_code(db: &mut MySqlConnection, codes: &[String]) -> sqlx::Result<Vec<Book>> {
        let mut sql = QueryBuilder::new("SELECT * FROM books WHERE code IN ");
        sql.push_tuples(codes, |mut tuple, code| _ = tuple.push_bind(code));
        loaded(sql.build_query_as().fetch_all(db).await).await
    }

    #[select_many(of = titled, key = |book| (book.shelf.unwrap(), book.title.clone()))]
    pub async fn many_titled(db: &mut MySqlConnection, keys: &[(u32, String)]) -> sqlx::Result<Vec<Book>> {
        let mut sql = QueryBuilder::new("SELECT * FROM books WHERE (shelf, title) IN ");
        sql.push_tuples(keys, |mut tuple, (shelf, title)| _ = tuple.push_bind(shelf).push_bind(title));
        loaded(sql.build_query_as().fetch_all(db).await).await
    }

    #[insert(rows = books, clear_above = 500)]
    pub async fn add(db: &mut MySqlConnection, books: &[Book]) -> sqlx::Result<()> {
        let mut sql = QueryBuilder::new("INSERT INTO books ");
        sql.push_values(books, |mut row, b| {
            _ = row.push_bind(b.id).push_bind(&b.code).push_bind(b.shelf).push_bind(&b.title)
        });
        sql.build().execute(db).await.map(drop)
    }

    #[tracing::instrument(skip(db))]
    #[insert(by = id)]
    pub async fn upsert(db: &mut MySqlConnection, id: u64, shelf: u32) -> sqlx::Result<()> {
        let upsert = sqlx::query("INSERT INTO books VALUES (?, '', ?, 'New') ON DUPLICATE KEY UPDATE shelf = ?");
        upsert.bind(id).bind(shelf).bind(shelf).execute(db).await.map(drop)
    }

    #[update(by(id = book.id))]
    pub async fn save(db: &mut MySqlConnection, book: &Book) -> sqlx::Result<()> {
        let update = sqlx::query("UPDATE books SET code = ?, shelf = ?, title = ? WHERE id = ?");
        update.bind(&book.code).bind(book.shelf).bind(&book.title).bind(book.id).execute(db).await.map(drop)
    }

    #[update(by(shelf = from))]
    pub async fn move_shelf(db: &mut MySqlConnection, from: Option<u32>, to: Option<u32>) -> sqlx::Result<()> {
        sqlx::query("UPDATE books SET shelf = ? WHERE shelf <=> ?").bind(to).bind(from).execute(db).await.map(drop)
    }

    #[delete(by = code)]
    pub async fn remove(db: &mut MySqlConnection, code: &str) -> sqlx::Result<()> {
        sqlx::query("DELETE FROM books WHERE code = ?").bind(code).execute(db).await.map(drop)
    }
}

// Each test has a thread and a single-threaded runtime of its own.
thread_local! {
    static LOADS: Cell<usize> = const { Cell::new(0) };
    static HOLD: RefCell<Option<(oneshot::Sender<()>, oneshot::Receiver<Release>)>> = const { RefCell::new(None) };
    pub static ASKED_FOR: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub enum Release {
    GoOn,
    Fail,
    Panic,
}

/// Counts a query, and holds it between its read and its return if a test asked for that.
pub async fn loaded<T>(read: sqlx::Result<T>) -> sqlx::Result<T> {
    LOADS.set(LOADS.get() + 1);
    let Some((reached, release)) = HOLD.take() else { return read };
    reached.send(()).unwrap();
    match release.await.unwrap() {
        Release::GoOn => read,
        Release::Fail => Err(sqlx::Error::RowNotFound),
        Release::Panic => panic!("a loader panics on purpose"),
    }
}

/// The queries since the last call.
pub fn loads() -> usize {
    LOADS.take()
}

/// Starts `read`, and returns when its query has read the database and is being held.
pub async fn held<T: Send + 'static>(
    read: impl Future<Output = T> + Send + 'static,
) -> (tokio::task::JoinHandle<T>, oneshot::Sender<Release>) {
    let ((reached, has_reached), (release, released)) = (oneshot::channel(), oneshot::channel());
    HOLD.set(Some((reached, released)));
    let task = tokio::spawn(read);
    has_reached.await.unwrap();
    (task, release)
}

pub struct World {
    pub db: MySqlPool,
    pub database_url: String,
    pub redis: Server,
    pub folder: TempDir,
}

impl World {
    pub async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = std::env::var("TEST_DATABASE_URL").expect("TEST_DATABASE_URL is not set: run scripts/test");
        let name = format!("test_{:x}", rand::random::<u64>());
        let create = format!("CREATE DATABASE {name} COLLATE utf8mb4_unicode_ci");
        sqlx::raw_sql(AssertSqlSafe(create)).execute(&pool(&server)).await.unwrap();
        let database_url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        let world =
            Self { db: pool(&database_url), database_url, redis: Server::redis(folder.path()).unwrap(), folder };
        world.sql(dao_cache::CHANGE_TABLE).await;
        world
            .sql(
                "CREATE TABLE books (id BIGINT UNSIGNED PRIMARY KEY, code VARCHAR(50) NOT NULL UNIQUE, \
                  shelf INT UNSIGNED, title VARCHAR(50) NOT NULL, KEY (shelf))",
            )
            .await;
        world
    }

    /// Two nodes, with these books in the table and nothing cached.
    pub async fn with(books: &[Book]) -> (Self, Books, Books) {
        let world = Self::new().await;
        let first = world.node().await;
        if !books.is_empty() {
            first.add(books).await.unwrap();
        }
        let second = world.node().await;
        (world, first, second)
    }

    pub async fn cache(&self) -> Cache {
        cache(&self.database_url, self.redis.url()).await
    }

    pub async fn node(&self) -> Books {
        self.node_at(self.redis.url()).await
    }

    pub async fn node_at(&self, redis_url: &str) -> Books {
        Books::new(&cache(&self.database_url, redis_url).await).unwrap()
    }

    pub async fn sql(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.db).await.unwrap();
    }

    pub async fn number(&self, sql: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&self.db).await.unwrap()
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        Link::new(self.redis.url()).unwrap().query(cmd(words[0]).arg(&words[1..])).await.unwrap()
    }

    /// The scripts that Redis ran since the last call. Each is one round trip.
    pub async fn round_trips(&self) -> usize {
        let stats: String = self.ask(&["INFO", "commandstats"]).await;
        self.ask::<()>(&["CONFIG", "RESETSTAT"]).await;
        let calls = stats.lines().find_map(|line| line.strip_prefix("cmdstat_evalsha:calls="));
        calls.map_or(0, |rest| rest.split(',').next().unwrap().parse().unwrap())
    }
}

pub fn pool(url: &str) -> MySqlPool {
    MySqlPoolOptions::new().max_connections(POOL_SIZE).connect_lazy(url).unwrap()
}

pub async fn cache(database_url: &str, redis_url: &str) -> Cache {
    Cache::builder(Link::new(redis_url).unwrap(), "test").source("default", pool(database_url)).start().await
}

pub async fn title(node: &Books, id: u64) -> String {
    node.get(id).await.unwrap().map(|book| book.title).unwrap_or_default()
}

/// Fails unless `holds` is true when asked at or before the deadline.
pub async fn within(seconds: f64, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs_f64(seconds);
    loop {
        let late = Instant::now() > deadline;
        if holds().await {
            return;
        }
        assert!(!late, "not within {seconds} s: {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
