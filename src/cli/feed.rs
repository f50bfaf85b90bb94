//! `seckill feed`.

use std::{
    io::{BufWriter, Write, stdin, stdout},
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use clap::{Args, Subcommand};
use feed::{Parameters, Row, Stage, Value};
use futures_util::{StreamExt, stream};
use tokio::time::MissedTickBehavior;

use super::{serve::stop_signal, settings::time_span};

/// Through it, every node of a shop learns that a cached table has changed.
const CHANGE_TABLE: &str = "cache_changes";

#[derive(Subcommand)]
pub enum Feed {
    /// Copy the sources' tables, unchanged, into the sync database
    Sync(Run),
    /// Fill the load database from selects and files
    Load(Run),
    /// Make the live tables match the loaded ones
    Update(Run),
    /// All three. A dry run refreshes the sync and load databases, and leaves the live one alone
    Run(Run),
    /// Run one of simple_query, and print a JSON object for each row
    Query(Named),
    /// Add a row through one of simple_insert; without values, a row for each JSON object on standard input
    Insert(Named),
}

#[derive(Args)]
pub struct Run {
    /// A HOCON file
    config: PathBuf,
    /// Show what would change, and do not change it
    #[arg(long)]
    dry_run: bool,
    /// Accept an empty source, and the removal of over half of a table
    #[arg(long, conflicts_with = "every")]
    allow_mass_delete: bool,
    /// Run again this often, such as 5m, until stopped. A run that fails is reported, and the next is tried
    #[arg(long, value_name = "TIME", value_parser = time_span)]
    every: Option<Duration>,
}

#[derive(Args)]
pub struct Named {
    /// A HOCON file
    config: PathBuf,
    name: String,
    /// Positional parameters
    #[arg(allow_negative_numbers = true)]
    values: Vec<String>,
    /// A named parameter; may be repeated
    #[arg(long = "param", short = 'p', value_name = "NAME=VALUE", value_parser = name_and_value)]
    named: Vec<(String, Value)>,
}

impl Feed {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Sync(run) => run.stages(&[Stage::Sync]).await,
            Self::Load(run) => run.stages(&[Stage::Load]).await,
            Self::Update(run) => run.stages(&[Stage::Update]).await,
            Self::Run(run) => run.stages(Stage::ALL).await,
            Self::Query(named) => named.query().await,
            Self::Insert(named) => named.insert().await,
        }
    }
}

fn open(config: &PathBuf, options: feed::Options) -> feed::Result<feed::Feed> {
    let options = feed::Options { progress: true, change_table: Some(CHANGE_TABLE.into()), ..options };
    Ok(feed::Feed::from_file(config)?.options(options))
}

impl Run {
    async fn stages(self, stages: &[Stage]) -> anyhow::Result<()> {
        let Self { config, dry_run, allow_mass_delete, every } = self;
        let feed = open(&config, feed::Options { dry_run, allow_mass_delete, ..Default::default() })?;
        // A closed pipe must not end a run between two tables.
        let once = || feed.run(stages, |report| drop(writeln!(stdout(), "{report}")));
        let Some(every) = every else { return Ok(once().await?) };
        let mut ticks = tokio::time::interval(every);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let repeat = async {
            loop {
                ticks.tick().await;
                let _ = once().await.inspect_err(|error| tracing::error!("{error}"));
            }
        };
        stop_signal()?.run_until_cancelled::<_>(repeat).await.unwrap_or(Ok(()))
    }
}

impl Named {
    fn parameters(&self) -> Parameters {
        let positional = self.values.iter().map(|value| value.as_str().into()).collect();
        Parameters { positional, named: self.named.iter().cloned().collect() }
    }

    async fn query(self) -> anyhow::Result<()> {
        let mut output = BufWriter::new(stdout());
        let print = |row: Row| {
            let fields = row.cells().map(|(name, value)| format!("{}:{}", serde_json::json!(name), value.to_json()));
            writeln!(output, "{{{}}}", fields.collect::<Vec<String>>().join(","))
                .map_err(|error| feed::Error::Other(error.into()))
        };
        open(&self.config, Default::default())?.query(&self.name, &self.parameters(), print).await?;
        Ok(output.flush()?)
    }

    async fn insert(self) -> anyhow::Result<()> {
        let feed = open(&self.config, Default::default())?;
        let count = if self.values.is_empty() && self.named.is_empty() {
            let objects = serde_json::Deserializer::from_reader(std::io::BufReader::new(stdin())).into_iter();
            feed.insert(
                &self.name,
                stream::iter((1..).zip(objects)).map(|(number, object)| row(number, object)).boxed(),
            )
            .await?
        } else {
            feed.insert_one(&self.name, &self.parameters()).await?
        };
        println!("{count} rows added");
        Ok(())
    }
}

type Object = std::collections::BTreeMap<String, Box<serde_json::value::RawValue>>;

/// Numbers and nested values keep their text, so that a long decimal is not rounded on the way.
fn row(number: u64, object: serde_json::Result<Object>) -> feed::Result<Row> {
    let value = |json: &str| match json.bytes().next() {
        Some(b'-' | b'0'..=b'9' | b'[' | b'{') => Ok(json.into()),
        _ => serde_json::from_str::<serde_json::Value>(json).map(Value::from),
    };
    let cells = object.and_then(|object| {
        object.into_iter().map(|(name, json)| Ok((name, value(json.get())?))).collect::<Result<Vec<_>, _>>()
    });
    cells
        .map(|cells| Row::new(number, cells))
        .map_err(|error| feed::Error::Other(format!("standard input: {error}").into()))
}

fn name_and_value(text: &str) -> anyhow::Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE")?;
    Ok((name.trim_start_matches('$').into(), value.into()))
}
