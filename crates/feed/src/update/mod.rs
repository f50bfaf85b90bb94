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
    loaded_columns, read,
    report::Done,
    schema::{self, Column, Table},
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
        let plan = Plan::new(entry, &live, columns_to_write(entry, &mut source, &loaded, &live).await?)?;
        let bar = self.options.bar(format!("update {}", entry.name), Some(loaded.estimated_rows));
        let [rows, live_rows] = self.stage_suspects(&plan, &loaded, source, db, &bar).await?;
        if rows == 0 && !self.options.allow_mass_delete {
            refuse!("the source is empty; if that is right, pass --allow-mass-delete");
        }

        bar.set_message("comparing");
        let (mut changes, present) = plan.compare(db, rows, live_rows).await?;
        let removed = changes.deleted + changes.marked;
        if 2 * removed > present && !self.options.allow_mass_delete {
            refuse!("the source lacks {removed} of its {present} rows; if that is right, pass --allow-mass-delete");
        }
        if dry_run {
            changes.examples = plan.examples(db).await?;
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
        loaded: &Table,
        source: MySqlConnection,
        db: &mut MySqlConnection,
        bar: &ProgressBar,
    ) -> Result<[u64; 2]> {
        let selected = plan.columns.iter().map(|column| {
            let has_same_charset = loaded.column(&column.name).is_some_and(|own| own.charset == column.charset);
            if has_same_charset { column.verbatim() } else { quote(&column.name) }
        });
        let select = format!("SELECT {} FROM {} WHERE {}", joined(selected, ", "), plan.table, plan.condition);
        let mut source = Side::new(source, select.clone()).await?;
        let live = Side::new(self.config.target(Stage::Update)?.writer().await?, select).await?;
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

/// The live table's columns that were loaded, the key's first.
async fn columns_to_write(
    entry: &LiveTable,
    source: &mut MySqlConnection,
    loaded: &Table,
    live: &Table,
) -> Result<Vec<Column>> {
    let record = loaded_columns::of(source, &entry.name).await?;
    let is_key = |name: &str| entry.key.iter().any(|key| same_name(key, name));
    let is_kept = |name: &str| {
        live.column(name).is_some_and(|column| column.is_generated || (column.is_counter && !is_key(name)))
    };
    if let Some(partial) = record.iter().flat_map(|record| &record.by_some).find(|name| !is_kept(name)) {
        refuse!(
            "only some of its sources have the column `{partial}`, so the others would blank it; give it to all, or to none"
        );
    }
    // An empty load says nothing of columns.
    let filled = record.map(|record| record.by_every_source).filter(|names| !names.is_empty());
    let was_loaded = |column: &&Column| match &filled {
        Some(names) if !column.is_generated => names.contains(&column.name),
        _ => !column.is_generated || live.column(&column.name).is_some(),
    };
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
