//! Four new databases and a folder for each test.

use feed::{Changes, Feed, Options, Outcome, Report, Stage};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};
use tempfile::TempDir;

pub struct Db {
    pub url: String,
}

pub struct World {
    pub erp: Db,
    pub syn: Db,
    pub load: Db,
    pub live: Db,
    pub folder: TempDir,
}

impl Db {
    pub async fn new() -> Self {
        Self::on(&std::env::var("TEST_DATABASE_URL").expect("TEST_DATABASE_URL is not set: run scripts/test")).await
    }

    pub async fn on(server: &str) -> Self {
        let name = format!("feed_{:x}", rand::random::<u64>());
        Self { url: server.into() }
            .sql(&format!("CREATE DATABASE {name} CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"))
            .await;
        Self { url: format!("{}/{name}", server.rsplit_once('/').unwrap().0) }
    }

    pub async fn connect(&self) -> MySqlConnection {
        let mut db = MySqlConnection::connect(&self.url).await.unwrap();
        sqlx::raw_sql("SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'").execute(&mut db).await.unwrap();
        db
    }

    pub async fn sql(&self, sql: &str) {
        let mut db = self.connect().await;
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut db).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        db.close().await.unwrap();
    }

    /// In the server's own words, which owe nothing to the feed's reader. Bars part the cells.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        let mut db = self.connect().await;
        let rows =
            sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut db).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        db.close().await.unwrap();
        let text = |bytes: Option<Vec<u8>>| {
            bytes.map_or("NULL".into(), |bytes| {
                String::from_utf8(bytes).unwrap_or_else(|odd| format!("{:x?}", odd.as_bytes()))
            })
        };
        rows.iter()
            .map(|row| (0..row.len()).map(|index| text(row.get_unchecked(index))).collect::<Vec<_>>().join("|"))
            .collect()
    }

    /// `table` gets `count` rows, whose `n` counts from 1.
    pub async fn numbers(&self, table: &str, count: u32) {
        self.sql(&format!("CREATE TABLE {table} (n INT PRIMARY KEY); INSERT INTO {table} VALUES (1)")).await;
        for power in 0..count.next_power_of_two().ilog2() {
            self.sql(&format!("INSERT INTO {table} SELECT n + {0} FROM {table} WHERE n + {0} <= {count}", 1 << power))
                .await;
        }
    }
}

impl World {
    pub async fn new() -> Self {
        let (erp, syn, load, live) = tokio::join!(Db::new(), Db::new(), Db::new(), Db::new());
        Self { erp, syn, load, live, folder: tempfile::tempdir().unwrap() }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
    }

    pub fn try_feed(&self, config: &str) -> feed::Result<Feed> {
        let databases = [("erp", &self.erp), ("syn_db", &self.syn), ("load_db", &self.load), ("update_db", &self.live)];
        self.write(
            "feed.conf",
            databases.map(|(name, db)| format!("db.{name}.url: \"{}\"\n", db.url)).concat() + config,
        );
        Feed::from_file(self.folder.path().join("feed.conf"))
    }

    pub fn feed(&self, config: &str) -> Feed {
        self.try_feed(config).unwrap()
    }

    pub async fn run(&self, config: &str) -> Vec<Report> {
        run(&self.feed(config)).await.unwrap()
    }

    /// The last table's: added, changed, deleted, marked.
    pub async fn changes(&self, config: &str) -> [u64; 4] {
        counts(&self.run(config).await)
    }

    pub async fn forced(&self, config: &str) -> [u64; 4] {
        counts(
            &run(&self.feed(config).options(Options { allow_mass_delete: true, ..Options::default() })).await.unwrap(),
        )
    }

    pub async fn refuses(&self, config: &str, words: &[&str]) {
        let outcome = match self.try_feed(config) {
            Ok(feed) => run(&feed).await,
            Err(error) => Err(error.to_string()),
        };
        let message = outcome.err().unwrap_or_else(|| panic!("no error with {words:?}"));
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
    }
}

pub async fn run(feed: &Feed) -> Result<Vec<Report>, String> {
    let mut reports = Vec::new();
    feed.run(Stage::ALL, |report| reports.push(report)).await.map_err(|error| error.to_string())?;
    Ok(reports)
}

pub fn counts(reports: &[Report]) -> [u64; 4] {
    let Outcome::Updated(Changes { added, changed, deleted, marked, .. }) = reports.last().unwrap().outcome else {
        panic!("{reports:?}")
    };
    [added, changed, deleted, marked]
}

/// All three stages for the table `t`.
pub fn pipeline(key: &str, more: &str) -> String {
    format!(
        "syn.fromDB: [{{db: ${{db.erp}}, tables: t}}]
         load.simple: [{{table: t, select: \"SELECT * FROM t\"}}]
         update.tables: [{{name: t, key: [{key}]\n{more}}}]"
    )
}
