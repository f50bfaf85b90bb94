//! Filling tables under other names, and swapping them all in with one statement.

use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use sqlx::{Connection, MySqlConnection};

use crate::{
    Outcome, Result, Value,
    database::{Database, execute, joined, quote},
    error::{At, refuse},
    read,
    report::Done,
    schema,
};

const PREFIX: &str = "_feed_staged_";
const WRITERS: usize = 3;
/// While the swap waits for a long query, every other query on those tables waits behind it.
const SWAP_WAIT_S: u32 = 30;

/// A table's definition without its name and its constraints, which belong to the tables around it.
pub(crate) struct Definition {
    pub columns_and_primary_key: Vec<String>,
    /// Built after the rows are in, which takes a fraction of the time.
    pub indexes: Vec<String>,
    pub options: String,
}

pub(crate) struct Staging<'a> {
    db: &'a mut MySqlConnection,
    pub writers: Vec<MySqlConnection>,
    /// Random, so that a killed run's last statement finds none of this run's tables.
    token: u32,
    tables: Vec<Staged>,
}

struct Staged {
    name: String,
    began: Instant,
    /// How many rows it got, and how long that took. `None` for the feed's own records.
    filled: Option<(u64, Duration)>,
}

impl Definition {
    /// From `SHOW CREATE TABLE`, which has a line for each column, index and constraint.
    pub fn parse(statement: &str) -> Self {
        let mut lines = statement.lines().skip(1).peekable();
        let mut parts: Vec<&str> = Vec::new();
        while let Some(line) = lines.next_if(|line| !line.starts_with(')')) {
            parts.extend(Some(line.trim().trim_end_matches(',')).filter(|part| !part.starts_with("CONSTRAINT ")));
        }
        // Without a primary key an index stands in for it, and a counter must begin an index.
        let primary_key = parts.iter().find(|part| part.starts_with("PRIMARY KEY"));
        let counter = parts
            .iter()
            .find(|part| part.contains(" AUTO_INCREMENT"))
            .and_then(|part| part.split_inclusive("` ").next());
        let can_wait = primary_key
            .is_some_and(|key| counter.is_none_or(|name| key.starts_with(&format!("PRIMARY KEY ({}", name.trim()))));
        let is_index = |part: &String| can_wait && (part.starts_with("KEY ") || part.starts_with("UNIQUE KEY "));
        let (indexes, columns_and_primary_key) = parts.into_iter().map(String::from).partition(is_index);
        Self { columns_and_primary_key, indexes, options: joined(lines.map(Into::into), "\n").replacen(')', "", 1) }
    }
}

impl<'a> Staging<'a> {
    /// `db` holds the claim on `database`.
    pub async fn begin(db: &'a mut MySqlConnection, database: &Database) -> Result<Self> {
        let writers = try_join_all((0..WRITERS).map(|_| database.writer())).await?;
        Ok(Self { db, writers, token: rand::random(), tables: Vec::new() })
    }

    pub fn db(&mut self) -> &mut MySqlConnection {
        self.db
    }

    fn stand_in(&self, age: &str, index: usize) -> String {
        format!("{PREFIX}{:08x}_{age}_{index}", self.token)
    }

    /// Makes the empty table that will become `name`, and returns what it is called until then.
    pub async fn create(&mut self, name: &str, definition: &Definition) -> Result<String> {
        let dependents = "SELECT (SELECT COUNT(*) FROM information_schema.triggers WHERE event_object_schema = DATABASE() \
            AND event_object_table = ?) + (SELECT COUNT(*) FROM information_schema.referential_constraints \
            WHERE constraint_schema = DATABASE() AND referenced_table_name = ?)";
        if read::number(self.db, dependents, &[name.into(), name.into()]).await? > 0 {
            refuse!(
                "a run replaces this table, and would lose its triggers or the foreign keys that point to it; drop those"
            );
        }
        let stand_in = self.stand_in("new", self.tables.len());
        let Definition { columns_and_primary_key, options, .. } = definition;
        execute(self.db, format!("CREATE TABLE {stand_in} ({}) {options}", columns_and_primary_key.join(",\n")))
            .await?;
        self.tables.push(Staged { name: name.into(), began: Instant::now(), filled: None });
        Ok(stand_in)
    }

    /// Completes the table that was made last.
    pub async fn filled(&mut self, definition: &Definition, rows: u64) -> Result<()> {
        let index = self.tables.len() - 1;
        if !definition.indexes.is_empty() {
            let indexes = joined(definition.indexes.iter().map(|index| format!("ADD {index}")), ", ");
            let stand_in = self.stand_in("new", index);
            execute(self.db, format!("ALTER TABLE {stand_in} {indexes}")).await?;
        }
        self.tables[index].filled = Some((rows, self.tables[index].began.elapsed()));
        Ok(())
    }

    pub async fn swap_in(mut self, dry_run: bool, done: Done<'_>) -> Result<()> {
        join_all(self.writers.drain(..).map(Connection::close)).await;
        let mut renames = Vec::new();
        for (index, Staged { name, .. }) in self.tables.iter().enumerate() {
            if schema::exists(self.db, name).await? {
                renames.push(format!("{} TO {}", quote(name), self.stand_in("old", index)));
            }
            renames.push(format!("{} TO {}", self.stand_in("new", index), quote(name)));
        }
        if !dry_run {
            let swap = format!("SET SESSION lock_wait_timeout = {SWAP_WAIT_S}; RENAME TABLE {}", renames.join(", "));
            execute(self.db, swap).await.at("swapping the new tables in")?;
        }
        for (name, (rows, took)) in self.tables.iter().filter_map(|table| Some((&table.name, table.filled?))) {
            done(name, Outcome::Replaced { rows }, took);
        }
        drop_leftovers(self.db).await
    }
}

/// Needs the claim, since another run's tables look the same.
pub(crate) async fn drop_leftovers(db: &mut MySqlConnection) -> Result<()> {
    let select = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE ? ESCAPE '|'";
    for table in read::texts(db, select, &[Value::Text(PREFIX.replace('_', "|_") + "%")]).await? {
        execute(db, format!("DROP TABLE IF EXISTS {}", quote(&table[0]))).await?;
    }
    Ok(())
}
