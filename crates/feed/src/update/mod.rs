//! The last stage: making a live table match the loaded one.
//!
//! A sieve sets aside the rows that are alike. The others go into temporary tables on the live server, with the live
//! columns' types and collations, so that the server says exactly what differs. The transaction touches only that.

mod keys;
mod plan;
mod sieve;

use std::time::Instant;

use indicatif::ProgressBar;
use sqlx::{Connection, MySqlConnection};

use self::{
    plan::{Plan, STAGED, SUSPECTS, stored_name},
    sieve::{Side, Sieve},
};
use crate::{
    Changes, Feed, Outcome, Result, Stage,
    claim::Claims,
    config::LiveTable,
    database::{execute, joined, quote},
    error::{At, refuse},
    fit::Origin,
    loaded_columns::{self, LoadedColumns},
    read,
    report::Done,
    schema::{self, Column, Kind, Table},
    value::same_name,
    write::Destination,
};

impl Feed {
    pub(crate) async fn update(&self, claims: &mut Claims, dry_run: bool, done: Done<'_>) -> Result<()> {
        for entry in &self.config.update.tables {
            let began = Instant::now();
            let changes = self.update_table(entry, claims.of(Stage::Update), dry_run).await;
            done(&entry.name, Outcome::Updated(changes.at(format_args!("table `{}`", entry.name))?), began.elapsed());
        }
        Ok(())
    }

    async fn update_table(&self, entry: &LiveTable, db: &mut MySqlConnection, dry_run: bool) -> Result<Changes> {
        let mut source = self.config.target(Stage::Load)?.writer().await?;
        let loaded = schema::describe(&mut source, &entry.name).await.at("in the load database")?;
        let live = schema::describe(db, &entry.name).await.at("in the live database")?;
        if !live.is_transactional {
            refuse!("its engine has no transactions, so a failed run could leave it half changed; make it InnoDB");
        }
        let record = loaded_columns::of(&mut source, &entry.name).await?.unwrap_or_default();
        let loaded = only_filled(loaded, &record);
        let plan = Plan::new(entry, &live, columns_to_write(entry, &record, &loaded, &live)?)?;
        let bar = self.options.bar(format!("update {}", entry.name), Some(loaded.estimated_rows));
        let [rows, live_rows] = self.stage_suspects(&plan, [&loaded, &live], source, db, &bar).await?;

        bar.set_message("comparing");
        let (mut changes, present) = plan.compare(db, rows, live_rows).await?;
        let removed = changes.deleted + changes.marked;
        let doubt = match () {
            () if self.options.allow_mass_delete => None,
            () if rows == 0 => Some("the source is empty".to_owned()),
            () if 2 * removed > present => Some(format!("the source lacks {removed} of its {present} rows")),
            () => (record.has_empty_source && removed > 0)
                .then(|| format!("one of its sources is empty, and {removed} rows would go")),
        };
        let doubt = doubt.map(|doubt| format!("{doubt}; if that is right, pass --allow-mass-delete"));
        if dry_run {
            changes.examples = plan.examples(db).await?;
            changes.examples.extend(doubt.map(|doubt| format!("! a real run would stop: {doubt}")));
        } else if let Some(doubt) = doubt {
            refuse!("{doubt}");
        } else if changes.added + changes.changed + removed > 0 {
            bar.set_message("applying");
            execute(db, "START TRANSACTION").await?;
            plan.apply(db, &changes).await?;
            self.note_change(db, &entry.name).await?;
            execute(db, "COMMIT").await?;
        }
        Ok(changes)
    }

    /// Stages the loaded rows and the live keys that may differ. Returns how many rows each side has.
    async fn stage_suspects(
        &self,
        plan: &Plan<'_>,
        [loaded, live]: [&Table; 2],
        mut source: MySqlConnection,
        db: &mut MySqlConnection,
        bar: &ProgressBar,
    ) -> Result<[u64; 2]> {
        let selected = plan.columns.iter().map(|column| {
            let has_same_charset = loaded.column(&column.name).is_some_and(|own| own.charset == column.charset);
            if has_same_charset { column.verbatim() } else { quote(&column.name) }
        });
        let selected = joined(selected, ", ");
        let select = |from: &str| format!("SELECT {selected} FROM {from} WHERE {}", plan.condition);
        let from = as_if_live(plan, loaded, live);
        let trying = execute(&mut source, format!("{} LIMIT 0", select(&from))).await;
        trying.at("the condition must work in the load database too, on the columns that were loaded")?;
        let mut source = Side::new(source, select(&from)).await?;
        let live = Side::new(self.config.target(Stage::Update)?.writer().await?, select(&plan.table)).await?;
        let sieve =
            Sieve::new(loaded.estimated_rows, plan.columns.iter().map(|column| plan.is_updated(column)).collect());
        let (counts, live) = sieve.fill(&mut source, live, || bar.inc(1)).await?;

        plan.prepare(db).await?;
        if sieve.is_empty() {
            live.db.close().await?;
        } else {
            bar.set_message("finding the differences");
            let live_keys = sieve.keys_of_suspects(live, plan.key().iter().map(|column| column.name.clone()).collect());
            let (db, hidden) = (std::slice::from_mut(db), ProgressBar::hidden());
            let staged = Destination {
                stored_name,
                key: &plan.entry.key,
                ..Destination::new(STAGED, &plan.columns, Some(Origin::Database))
            };
            staged.insert(db, sieve.suspects(&mut source)?, &hidden).await?;
            Destination { stored_name, ..Destination::new(SUSPECTS, plan.key(), None) }
                .insert(db, live_keys, &hidden)
                .await?;
        }
        source.db.close().await?;
        Ok(counts)
    }

    pub(crate) async fn note_change(&self, db: &mut MySqlConnection, table: &str) -> Result<()> {
        if let Some(change_table) = &self.options.change_table
            && schema::exists(db, change_table).await?
        {
            read::all(db, &format!("INSERT INTO {} (table_name) VALUES (?)", quote(change_table)), &[table.into()])
                .await?;
        }
        Ok(())
    }
}

/// Leaves out the columns that no source gave. An empty load says nothing of them.
fn only_filled(mut loaded: Table, record: &LoadedColumns) -> Table {
    let is_filled = |column: &Column| column.is_generated || record.by_every_source.contains(&column.name);
    loaded.columns.retain(|column| record.by_every_source.is_empty() || is_filled(column));
    loaded
}

/// The loaded table as a condition has to see it, or it would take in a live row and leave out its loaded twin.
fn as_if_live(plan: &Plan<'_>, loaded: &Table, live: &Table) -> String {
    let shown = loaded.columns.iter().map(|own| {
        let (name, is_used) = (quote(&own.name), plan.condition.to_lowercase().contains(&own.name.to_lowercase()));
        match live.column(&own.name).filter(|other| is_used && other.collation != own.collation) {
            Some(Column { kind: Kind::Text { .. }, charset, collation, .. }) if plan.entry.condition.is_some() => {
                format!("CONVERT({name} USING {charset}) COLLATE {collation} AS {name}")
            }
            _ => name,
        }
    });
    format!("(SELECT {} FROM {1}) {1}", joined(shown, ", "), plan.table)
}

/// The live table's columns that were loaded, the key's first.
fn columns_to_write(entry: &LiveTable, record: &LoadedColumns, loaded: &Table, live: &Table) -> Result<Vec<Column>> {
    let is_key = |name: &str| entry.key.iter().any(|key| same_name(key, name));
    let is_kept = |name: &str| {
        live.column(name).is_some_and(|column| column.is_generated || (column.is_counter && !is_key(name)))
    };
    if let Some(partial) = record.by_some.iter().find(|name| !is_kept(name)) {
        refuse!(
            "only some of its sources have the column `{partial}`, so the others would blank it; give it to all, or to none"
        );
    }
    let was_loaded = |column: &&Column| !column.is_generated || live.column(&column.name).is_some();
    let mut columns = Vec::new();
    for column in loaded.columns.iter().filter(was_loaded).filter(|column| !is_kept(&column.name)) {
        let Some(own) = live.column(&column.name) else {
            refuse!("the live table lacks the loaded column `{}`", column.name)
        };
        columns.push(own.clone());
    }
    if let Some(key) = entry.key.iter().find(|key| !columns.iter().any(|column| same_name(&column.name, key))) {
        refuse!("the key's column `{key}` is not among the loaded columns that can be written");
    }
    columns.sort_by_key(|column| !is_key(&column.name));
    Ok(columns)
}
