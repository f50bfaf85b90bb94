//! Inserting a stream of rows: in batches, on several connections, with every value bound.

use std::sync::Arc;

use futures_util::{TryStreamExt, future::try_join_all};
use indicatif::ProgressBar;
use sqlx::{AssertSqlSafe, MySqlConnection};
use tokio::sync::{Mutex, mpsc};

use crate::{
    Error, Result, Row, Rows, Value,
    database::{joined, quote},
    error::refuse,
    fit::{Origin, fit},
    read,
    schema::Column,
    value::same_name,
};

const MAX_BATCH_ROWS: usize = 2000;
const MAX_PLACEHOLDERS: usize = 30_000;
const MAX_BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Destination<'a> {
    pub table: &'a str,
    pub columns: &'a [Column],
    /// What the table calls each of the columns.
    pub stored_name: fn(usize, &Column) -> String,
    /// `None` if the rows come from columns of the very same types.
    pub origin: Option<Origin>,
    /// Columns by which a message names a row.
    pub key: &'a [String],
}

#[derive(Default)]
pub(crate) struct Written {
    pub rows: u64,
    /// The destination's names for the columns that the rows had.
    pub columns: Vec<String>,
}

struct Batch {
    /// The indexes of the destination's columns that each row's values are for.
    columns: Arc<[usize]>,
    numbers: Vec<u64>,
    values: Vec<Value>,
    bytes: usize,
}

impl<'a> Destination<'a> {
    pub fn new(table: &'a str, columns: &'a [Column], origin: Option<Origin>) -> Self {
        Self { table, columns, stored_name: |_, column| column.name.clone(), origin, key: &[] }
    }

    pub async fn insert(&self, writers: &mut [MySqlConnection], rows: Rows<'_>, bar: &ProgressBar) -> Result<Written> {
        let (sender, receiver) = mpsc::channel(writers.len());
        let receiver = &Mutex::new(receiver);
        let writing = writers.iter_mut().map(|db| async move {
            loop {
                let Some(batch) = receiver.lock().await.recv().await else { return Ok(()) };
                self.send(db, &batch).await?;
                bar.inc(batch.numbers.len() as u64);
            }
        });
        Ok(tokio::try_join!(biased; try_join_all(writing), self.batch(rows, sender))?.1)
    }

    async fn batch(&self, mut rows: Rows<'_>, batches: mpsc::Sender<Batch>) -> Result<Written> {
        let Some(first) = rows.try_next().await? else { return Ok(Written::default()) };
        let (columns, mut places): (Vec<usize>, Vec<usize>) = self.match_columns(&first)?;
        let (columns, mut names): (Arc<[usize]>, _) = (columns.into(), first.columns.clone());
        let capacity = (MAX_PLACEHOLDERS / columns.len()).clamp(1, MAX_BATCH_ROWS);
        let empty = || Batch {
            columns: columns.clone(),
            numbers: Vec::new(),
            values: Vec::with_capacity(capacity * columns.len()),
            bytes: 0,
        };
        let (mut batch, mut next, mut count) = (empty(), Some(first), 0);
        while let Some(mut row) = next {
            if !Arc::ptr_eq(&row.columns, &names) && row.columns != names {
                let own_columns;
                (own_columns, places) = self.match_columns(&row)?;
                if own_columns != *columns {
                    refuse!(
                        "row {} has the columns {:?}, but the rows before it have {names:?}",
                        row.number,
                        row.columns
                    );
                }
                names = row.columns.clone();
            }
            if row.values.len() != names.len() {
                refuse!("row {} has {} values for {} columns", row.number, row.values.len(), names.len());
            }
            self.add(&mut batch, &mut row, &places)?;
            (count, next) = (count + 1, rows.try_next().await?);
            if batch.numbers.len() == capacity || batch.bytes >= MAX_BATCH_BYTES || next.is_none() {
                // It fails only after a writer has, whose error is the one to report.
                let _ = batches.send(std::mem::replace(&mut batch, empty())).await;
                tokio::task::yield_now().await;
            }
        }
        Ok(Written { rows: count, columns: columns.iter().map(|&index| self.columns[index].name.clone()).collect() })
    }

    /// The destination's columns that the row has, and where in the row each is. Generated ones are passed over.
    fn match_columns(&self, row: &Row) -> Result<(Vec<usize>, Vec<usize>)> {
        let mut pairs = Vec::new();
        for (place, name) in row.columns.iter().enumerate() {
            let Some(index) = self.columns.iter().position(|column| same_name(&column.name, name)) else {
                let known = joined(self.columns.iter().map(|column| column.name.clone()), ", ");
                refuse!(
                    "the table has no column {name:?}; rename it, or leave it out (in a file, with `rename` or `ignore`). It has {known}"
                );
            };
            if pairs.iter().any(|&(other, _)| other == index) {
                refuse!("the source has two columns named {name:?}");
            }
            pairs.extend((!self.columns[index].is_generated).then_some((index, place)));
        }
        if pairs.is_empty() {
            refuse!("row {} has no column to write", row.number);
        }
        pairs.sort_unstable();
        Ok(pairs.into_iter().unzip())
    }

    fn add(&self, batch: &mut Batch, row: &mut Row, places: &[usize]) -> Result<()> {
        if let Some(origin) = &self.origin {
            for (&index, &place) in batch.columns.iter().zip(places) {
                let column = &self.columns[index];
                if let Err(why) = fit(&mut row.values[place], column, origin) {
                    let problem = format!("{} {why} ({})", row.values[place].shown(), column.sql_type);
                    return Err(Error::Row { row: self.name_of(row), column: Some(column.name.clone()), problem });
                }
            }
        }
        for &place in places {
            batch.bytes += batch.values.push_mut(std::mem::take(&mut row.values[place])).size();
        }
        batch.numbers.push(row.number);
        Ok(())
    }

    async fn send(&self, db: &mut MySqlConnection, batch: &Batch) -> Result<()> {
        let refusal = match self.execute(db, batch, &batch.values).await {
            Err(Error::Database(sqlx::Error::Database(refusal))) => refusal,
            other => return other,
        };
        // Few of a server's messages name the row, so the rows go again one by one.
        for (&number, values) in batch.numbers.iter().zip(batch.values.chunks(batch.columns.len())) {
            match self.execute(db, batch, values).await {
                Err(Error::Database(sqlx::Error::Database(error))) => {
                    return Err(self.explain(db, batch, number, values, error.message()).await);
                }
                other => other?,
            }
        }
        Err(sqlx::Error::Database(refusal).into())
    }

    async fn execute(&self, db: &mut MySqlConnection, batch: &Batch, values: &[Value]) -> Result<()> {
        let (width, rows) = (batch.columns.len(), values.len() / batch.columns.len());
        let names =
            joined(batch.columns.iter().map(|&index| quote(&(self.stored_name)(index, &self.columns[index]))), ",");
        let placeholders = format!(",({})", &",?".repeat(width)[1..]).repeat(rows);
        let insert = format!("INSERT INTO {} ({names}) VALUES {}", quote(self.table), &placeholders[1..]);
        // A batch that was cut short by its size has a length of its own, which is not worth a place in the cache.
        let is_usual = rows == 1 || batch.bytes < MAX_BATCH_BYTES;
        sqlx::query_with(AssertSqlSafe(insert), read::bind(values)?).persistent(is_usual).execute(db).await?;
        Ok(())
    }

    async fn explain(
        &self,
        db: &mut MySqlConnection,
        batch: &Batch,
        number: u64,
        values: &[Value],
        message: &str,
    ) -> Error {
        let columns = || batch.columns.iter().map(|&index| (index, &self.columns[index]));
        let row = Row::new(number, columns().map(|(_, column)| &*column.name).zip(values.iter().cloned()));
        let mut blamed = message.rsplit_once(" for column ").and_then(|(what, place)| {
            let is_named = |name: String| {
                [format!("'{name}' at"), format!("{} at", quote(&name))].iter().any(|form| place.contains(form))
            };
            let ((_, column), value) =
                columns().zip(values).find(|((index, column), _)| is_named((self.stored_name)(*index, column)))?;
            Some((Some(column.name.clone()), format!("{} does not fit ({}): {what}", value.shown(), column.sql_type)))
        });
        // MySQL does not say which column's character set lacks a character.
        for ((_, column), value) in
            columns().zip(values).filter(|(_, value)| matches!(value, Value::Text(text) if !text.is_ascii()))
        {
            let there_and_back = format!("SELECT CONVERT(CONVERT(? USING {}) USING utf8mb4)", column.charset);
            if blamed.is_none()
                && !column.charset.is_empty()
                && !read::all(db, &there_and_back, std::slice::from_ref(value))
                    .await
                    .is_ok_and(|rows| rows[0].values[0] == *value)
            {
                blamed = Some((
                    Some(column.name.clone()),
                    format!("{} cannot be written in {}", value.shown(), column.charset),
                ));
            }
        }
        let (column, problem) = blamed.unwrap_or((None, message.into()));
        Error::Row { row: self.name_of(&row), column, problem }
    }

    fn name_of(&self, row: &Row) -> String {
        let key = joined(self.key.iter().filter_map(|name| Some(format!("{name} = {}", row.get(name)?.shown()))), ", ");
        if key.is_empty() { row.number.to_string() } else { format!("{} ({key})", row.number) }
    }
}
