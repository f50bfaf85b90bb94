//! The second stage: selects and files, through their transforms, into the load database.

use std::{collections::BTreeSet, fs};

use futures_util::{StreamExt, stream};
use sqlx::{Connection, MySqlConnection};
use tokio::sync::{mpsc, oneshot};

use crate::{
    Error, Feed, Parser, Result, Row, Rows, Stage,
    claim::Claims,
    config::{File, Select},
    database::{joined, quote},
    error::At,
    file::{self, Misread, Wanted},
    fit::Origin,
    loaded_columns::{self, LoadedColumns},
    read,
    report::Done,
    schema::{self, Column},
    script::Script,
    spelling::Spelling,
    staging::{Definition, Staging},
    write::{Destination, Written},
};

const MADE_HERE: &str = "Made by the feed at each load, after the live table";
const ROWS_PER_HANDOVER: usize = 1000;
const BYTES_PER_HANDOVER: usize = 1 << 20;

/// A table that is being filled.
struct Target<'a> {
    name: &'a str,
    stand_in: String,
    columns: Vec<Column>,
}

impl Feed {
    pub(crate) async fn load(&self, claims: &mut Claims, dry_run: bool, done: Done<'_>) -> Result<()> {
        let (selects, files) = (&self.config.load.simple, &self.config.load.files);
        let tables: BTreeSet<&String> =
            selects.iter().map(|entry| &entry.table).chain(files.iter().map(|entry| &entry.table)).collect();
        if let Some(stray) = self.transforms.keys().find(|table| !tables.contains(table)) {
            return Err(Error::Config(format!("there is a transform for `{stray}`, but nothing is loaded into it")));
        }
        let mut staging = Staging::begin(claims.of(Stage::Load), self.config.target(Stage::Load)?).await?;
        let mut records = Vec::new();
        for name in tables {
            records.push((name.as_str(), self.fill(name, &mut staging).await.at(format_args!("table `{name}`"))?));
        }
        loaded_columns::stage(&mut staging, &records).await?;
        staging.swap_in(dry_run, done).await
    }

    async fn fill(&self, name: &str, staging: &mut Staging<'_>) -> Result<LoadedColumns> {
        let (definition, columns) = self.shape_of(name, staging.db()).await?;
        let (target, mut sources) =
            (Target { name, stand_in: staging.create(name, &definition).await?, columns }, Vec::new());
        for entry in self.config.load.simple.iter().filter(|entry| entry.table == name) {
            sources.push(self.load_select(entry, &target, &mut staging.writers).await?);
        }
        for entry in self.config.load.files.iter().filter(|entry| entry.table == name) {
            sources.push(self.load_file(entry, &target, &mut staging.writers).await.at(entry.path.display())?);
        }
        staging.filled(&definition, sources.iter().map(|source| source.rows).sum()).await?;
        Ok(LoadedColumns::of(&sources))
    }

    /// The load table's own definition, or else the live table's columns.
    async fn shape_of(&self, name: &str, db: &mut MySqlConnection) -> Result<(Definition, Vec<Column>)> {
        if schema::exists(db, name).await? {
            let own = schema::describe(db, name).await?;
            if own.comment != MADE_HERE {
                let mut definition = Definition::parse(&own.statement);
                // Or its ids would climb with every run.
                definition.options = joined(
                    definition
                        .options
                        .split(' ')
                        .filter(|option| !option.starts_with("AUTO_INCREMENT="))
                        .map(Into::into),
                    " ",
                );
                return Ok((definition, own.columns));
            }
        }
        let live = async { schema::describe(&mut self.config.target(Stage::Update)?.writer().await?, name).await };
        let live = live.await.at("the load database lacks it, and it cannot be made after the live table")?;
        let columns =
            live.stored_columns().map(|column| format!("{} {}", quote(&column.name), column.like(false))).collect();
        Ok((
            Definition {
                columns_and_primary_key: columns,
                indexes: Vec::new(),
                options: format!("COMMENT '{MADE_HERE}'"),
            },
            live.columns,
        ))
    }

    async fn load_select(
        &self,
        entry: &Select,
        target: &Target<'_>,
        writers: &mut [MySqlConnection],
    ) -> Result<Written> {
        let source = self.config.either(&entry.src_db, Stage::Sync)?;
        let mut db = source.reader().await?;
        let rows = read::select_as_shown(&mut db, &entry.select, &[])?;
        let written = self
            .pour(rows, None, entry.transform.as_deref(), target, writers)
            .await
            .at(format_args!("select from {source}"))?;
        db.close().await?;
        Ok(written)
    }

    async fn load_file(&self, entry: &File, target: &Target<'_>, writers: &mut [MySqlConnection]) -> Result<Written> {
        let unknown = |name: &String| {
            Error::Config(format!("no parser is named `{name}`; only a program that uses the library can add one"))
        };
        let parser = entry
            .parser
            .as_ref()
            .map(|name| self.parsers.get(name).cloned().ok_or_else(|| unknown(name)))
            .transpose()?;
        let stored = || target.columns.iter().filter(|column| !column.is_generated);
        let wanted = Wanted {
            names: stored().map(|column| column.name.clone()).collect(),
            optional: stored().find(|column| column.is_counter).map(|column| column.name.clone()),
            any_header: entry.transform.is_some() || self.transforms.contains_key(target.name),
            numeric: stored().filter(|column| column.kind.is_numeric()).map(|column| column.name.clone()).collect(),
            ..Wanted::default()
        };
        let (spelling, rows) = read_file(entry, wanted, parser).await?;
        self.pour(rows, Some(spelling), entry.transform.as_deref(), target, writers).await
    }

    /// `spelling` is a file's.
    async fn pour(
        &self,
        mut rows: Rows<'_>,
        spelling: Option<Spelling>,
        script: Option<&str>,
        target: &Target<'_>,
        writers: &mut [MySqlConnection],
    ) -> Result<Written> {
        if let Some(script) = script {
            rows = Script::compile(script, spelling)?.apply(rows);
        }
        if let Some(transform) = self.transforms.get(target.name) {
            rows = transform(rows);
        }
        let destination =
            Destination::new(&target.stand_in, &target.columns, Some(spelling.map_or(Origin::Database, Origin::File)));
        destination.insert(writers, rows, &self.options.bar(format!("load {}", target.name), None)).await
    }
}

/// Reads on a thread of its own, which ends when the rows are dropped.
async fn read_file(entry: &File, wanted: Wanted, parser: Option<Parser>) -> Result<(Spelling, Rows<'static>)> {
    let (file, format) = (fs::File::open(&entry.path).map_err(Misread::Io)?, entry.format.clone());
    let ((opened, spelling), (sender, mut receiver)) = (oneshot::channel(), mpsc::channel(2));
    let reading = tokio::task::spawn_blocking(move || {
        let hand_over = |spelling: Spelling, rows: &mut dyn Iterator<Item = Result<Row>>| {
            let _ = opened.send(spelling);
            while let Some(rows) = next_rows(rows)
                && sender.blocking_send(rows).is_ok()
            {}
        };
        match parser {
            Some(parse) => {
                file::decoded(file, &format).map(|text| hand_over(format.spelling(), &mut parse(Box::new(text))))
            }
            None => {
                file::read(file, &format, &wanted, |sheet| hand_over(sheet.spelling, &mut sheet.map(|row| Ok(row?))))
            }
        }
    });
    // A parser that panics must not look like the end of its file.
    let ending = async { reading.await.map_err(|panic| Error::Other(panic.into()))?.map_err(Error::from) };
    let failure = stream::once(ending).filter_map(|ending| std::future::ready(ending.err().map(Err)));
    let rows = stream::poll_fn(move |context| receiver.poll_recv(context)).flat_map(stream::iter).chain(failure);
    Ok((spelling.await.unwrap_or_default(), rows.boxed()))
}

fn next_rows(rows: &mut dyn Iterator<Item = Result<Row>>) -> Option<Vec<Result<Row>>> {
    let (mut some, mut bytes) = (Vec::new(), 0);
    while some.len() < ROWS_PER_HANDOVER
        && bytes < BYTES_PER_HANDOVER
        && let Some(row) = rows.next()
    {
        bytes += row.iter().flat_map(|row| &row.values).map(|value| value.size()).sum::<usize>();
        some.push(row);
    }
    Some(some).filter(|some| !some.is_empty())
}
