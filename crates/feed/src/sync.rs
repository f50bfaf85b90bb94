//! The first stage: copies of other databases' tables.

use std::collections::HashMap;

use sqlx::{Connection, MySqlConnection};

use crate::{
    Error, Feed, Result, Stage,
    claim::Claims,
    config::SynSource,
    database::{are_one, execute, joined, quote},
    error::{At, refuse},
    read,
    report::Done,
    schema::{self, Column, Table},
    staging::{Definition, Staging},
    write::Destination,
};

/// The columns are the source's own, so even a value that a strict server would refuse today must arrive.
const VERBATIM: &str = "SET SESSION sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'";

impl Feed {
    pub(crate) async fn sync(&self, claims: &mut Claims, dry_run: bool, done: Done<'_>) -> Result<()> {
        check_names(&self.config.syn.sources)?;
        let mut staging = Staging::begin(claims.of(Stage::Sync), self.config.target(Stage::Sync)?).await?;
        for writer in &mut staging.writers {
            execute(writer, VERBATIM).await?;
        }
        for source in &self.config.syn.sources {
            let mut db = source.db.reader().await?;
            if are_one(staging.db(), &mut db).await? {
                refuse!("{} is both a source and syn.toDB, whose tables a run replaces", source.db);
            }
            for (name, table) in source.tables.iter().zip(snapshot(&mut db, source).await.at(&source.db)?) {
                let copying = self.copy(&mut db, name, &table, &mut staging, source.new_name(name));
                copying.await.at(format_args!("table `{name}` of {}", source.db))?;
            }
            db.close().await?;
        }
        staging.swap_in(dry_run, done).await
    }

    async fn copy(
        &self,
        db: &mut MySqlConnection,
        name: &str,
        table: &Table,
        staging: &mut Staging<'_>,
        new_name: &str,
    ) -> Result<()> {
        let (definition, bar) = (
            Definition::parse(&table.statement),
            self.options.bar(format!("sync {new_name}"), Some(table.estimated_rows)),
        );
        let stand_in = staging.create(new_name, &definition).await?;
        let select =
            format!("SELECT {} FROM {}", joined(table.stored_columns().map(Column::verbatim), ", "), quote(name));
        let destination = Destination::new(&stand_in, &table.columns, None);
        let written = destination.insert(&mut staging.writers, read::select(db, &select, &[])?, &bar).await?;
        bar.set_message("indexing");
        staging.filled(&definition, written.rows).await
    }
}

impl SynSource {
    fn new_name<'a>(&'a self, table: &'a str) -> &'a str {
        self.rename.iter().find(|rename| rename.from == table).map_or(table, |rename| &rename.to)
    }
}

fn check_names(sources: &[SynSource]) -> Result<()> {
    let mut claimed = HashMap::new();
    for source in sources {
        if let Some(stray) = source.rename.iter().find(|rename| !source.tables.contains(&rename.from)) {
            return Err(Error::Config(format!(
                "`{}` is renamed, but is not among the tables of {}",
                stray.from, source.db
            )));
        }
        for name in source.tables.iter().map(|table| source.new_name(table)) {
            // Some servers do not tell names apart by case.
            if let Some(other) = claimed.insert(name.to_lowercase(), &source.db) {
                return Err(Error::Config(format!(
                    "both {other} and {} claim the name `{name}`; rename one",
                    source.db
                )));
            }
        }
    }
    Ok(())
}

/// From here on, the connection sees all the source's tables as of one moment.
async fn snapshot(db: &mut MySqlConnection, source: &SynSource) -> Result<Vec<Table>> {
    let plain =
        "SET SESSION sql_mode = '', sql_quote_show_create = 1; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    execute(db, format!("{plain}; START TRANSACTION WITH CONSISTENT SNAPSHOT")).await?;
    let mut tables = Vec::new();
    for name in &source.tables {
        // Keeps the table from being altered between its description and its rows.
        execute(db, format!("SELECT 1 FROM {} LIMIT 0", quote(name))).await.at(format_args!("table `{name}`"))?;
        tables.push(schema::describe(db, name).await.at(format_args!("table `{name}`"))?);
    }
    if !tables.iter().all(|table| table.is_transactional) {
        let locks = joined(source.tables.iter().map(|name| format!("{} READ", quote(name))), ", ");
        execute(db, format!("LOCK TABLES {locks}")).await.at("a table without transactions has to be locked")?;
    }
    Ok(tables)
}
