//! What a run did to each table, and how far it has come.

use std::{fmt, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Options, Stage};

pub(crate) type Done<'a> = &'a mut (dyn FnMut(&str, Outcome, Duration) + Send);

#[derive(Clone, Debug)]
pub struct Report {
    pub stage: Stage,
    pub table: String,
    pub outcome: Outcome,
    pub took: Duration,
    /// It says what would have happened.
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Replaced { rows: u64 },
    Updated(Changes),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub added: u64,
    pub changed: u64,
    pub deleted: u64,
    /// Rows that the source lacks, in which columns were set.
    pub marked: u64,
    pub unchanged: u64,
    /// In a dry run, the first few changes of each kind.
    pub examples: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stage = format!("{:?}", self.stage).to_lowercase();
        write!(f, "{stage:<6} {}: ", self.table)?;
        let examples = match &self.outcome {
            Outcome::Replaced { rows } => write!(f, "{rows} rows").map(|()| &[][..])?,
            Outcome::Updated(Changes { added, changed, deleted, marked, unchanged, examples }) => {
                let marked = if *marked > 0 { format!("{marked} marked, ") } else { String::new() };
                write!(f, "{added} added, {changed} changed, {deleted} deleted, {marked}{unchanged} unchanged")?;
                examples
            }
        };
        write!(f, " in {:.1} s{}", self.took.as_secs_f64(), if self.dry_run { " (dry run: not applied)" } else { "" })?;
        examples.iter().try_for_each(|example| write!(f, "\n  {example}"))
    }
}

impl Options {
    /// `rows` may be an estimate. The bar goes away when it is dropped.
    pub(crate) fn bar(&self, label: String, rows: Option<u64>) -> ProgressBar {
        if !self.progress {
            return ProgressBar::hidden();
        }
        let (bar, template) = match rows {
            Some(rows) => (ProgressBar::new(rows), "{prefix} [{bar:30}] {human_pos} rows, {elapsed} {msg}"),
            None => (ProgressBar::new_spinner(), "{prefix} {spinner} {human_pos} rows, {elapsed} {msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("a constant template").progress_chars("=> ");
        bar.enable_steady_tick(Duration::from_millis(200));
        bar.with_style(style).with_prefix(label).with_finish(ProgressFinish::AndClear)
    }
}
