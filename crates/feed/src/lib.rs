//! Brings tables in from other MySQL databases and from files, in three stages: **sync** copies tables unchanged,
//! **load** reshapes them, and **update** makes live tables match the result. `docs/feed.md` is the manual.
//!
//! ```no_run
//! use feed::{Feed, Stage};
//! use futures_util::{StreamExt, TryStreamExt};
//!
//! # async fn example() -> feed::Result<()> {
//! let feed = Feed::from_file("feed.conf")?.transform("goods", |rows| {
//!     rows.try_filter(|row| std::future::ready(row.get("sku").is_some_and(|sku| !sku.is_null()))).boxed()
//! });
//! feed.run(Stage::ALL, |report| println!("{report}")).await
//! # }
//! ```

mod claim;
mod config;
mod database;
mod error;
pub mod file;
mod fit;
mod load;
mod loaded_columns;
mod named;
mod read;
mod report;
mod schema;
mod script;
pub mod spelling;
mod staging;
mod sync;
mod update;
mod value;
mod write;

use std::{collections::HashMap, io::BufRead, path::Path, sync::Arc};

use claim::Claims;
use config::Config;
pub use error::{Error, Result};
pub use named::Parameters;
pub use report::{Changes, Outcome, Report};
pub use value::{Row, Rows, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Sync,
    Load,
    Update,
}

impl Stage {
    pub const ALL: &[Self] = &[Self::Sync, Self::Load, Self::Update];
}

#[derive(Clone, Default)]
pub struct Options {
    /// The last stage that runs reports what it would change, and changes nothing.
    pub dry_run: bool,
    /// Accepts an empty source, and the removal of over half of a table.
    pub allow_mass_delete: bool,
    /// Draws progress bars if standard error is a terminal.
    pub progress: bool,
    /// If the live database has this table, an update that changes anything adds a row with its `table_name`.
    pub change_table: Option<String>,
}

type Transform = Box<dyn for<'a> Fn(Rows<'a>) -> Rows<'a> + Send + Sync>;
type Parser = Arc<dyn Fn(Box<dyn BufRead>) -> Box<dyn Iterator<Item = Result<Row>>> + Send + Sync>;

pub struct Feed {
    config: Config,
    options: Options,
    transforms: HashMap<String, Transform>,
    parsers: HashMap<String, Parser>,
}

impl Feed {
    /// Paths in the configuration are relative to its folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let config = Config::read(path.as_ref())?;
        Ok(Self { config, options: Options::default(), transforms: HashMap::new(), parsers: HashMap::new() })
    }

    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Passes each source of the loaded `table` through `transform`, after that source's script if it has one.
    pub fn transform(
        mut self,
        table: &str,
        transform: impl for<'a> Fn(Rows<'a>) -> Rows<'a> + Send + Sync + 'static,
    ) -> Self {
        self.transforms.insert(table.into(), Box::new(transform));
        self
    }

    /// Reads the files whose entry says `parser: name`. It is given their text as UTF-8, on a thread of its own.
    pub fn parser<Parsed: Iterator<Item = Result<Row>> + 'static>(
        mut self,
        name: &str,
        parse: impl Fn(Box<dyn BufRead>) -> Parsed + Send + Sync + 'static,
    ) -> Self {
        self.parsers.insert(name.into(), Arc::new(move |text| Box::new(parse(text))));
        self
    }

    /// Runs those of `stages` that are configured, and reports on each table when it is done.
    pub async fn run(&self, stages: &[Stage], mut report: impl FnMut(Report) + Send) -> Result<()> {
        let stages: Vec<Stage> = stages.iter().copied().filter(|&stage| self.config.has(stage)).collect();
        let last = *stages.last().ok_or_else(|| Error::Config("it has nothing for this stage to do".into()))?;
        let mut claims = Claims::take(&self.config, &stages).await?;
        let work = async {
            for stage in stages {
                // Earlier stages run for real, because the last could not tell what it would change otherwise.
                let dry_run = self.options.dry_run && stage == last;
                let mut done =
                    |table: &str, outcome, took| report(Report { stage, table: table.into(), outcome, took, dry_run });
                match stage {
                    Stage::Sync => self.sync(&mut claims, dry_run, &mut done).await?,
                    Stage::Load => self.load(&mut claims, dry_run, &mut done).await?,
                    Stage::Update => self.update(&mut claims, dry_run, &mut done).await?,
                }
            }
            Ok(())
        };
        let outcome = work.await;
        claims.release().await;
        outcome
    }
}
