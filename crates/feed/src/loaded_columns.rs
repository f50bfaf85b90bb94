//! The record of which columns a load filled, so that `update` leaves the others alone. It is swapped in together
//! with the tables that it speaks of.

use serde::{Deserialize, Serialize};
use sqlx::MySqlConnection;

use crate::{
    Result, Value,
    database::execute,
    read, schema,
    staging::{Definition, Staging},
    write::Written,
};

const TABLE: &str = "_feed_loaded_columns";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LoadedColumns {
    pub by_every_source: Vec<String>,
    pub by_some: Vec<String>,
    pub has_empty_source: bool,
}

impl LoadedColumns {
    pub fn of(sources: &[Written]) -> Self {
        let has_empty_source = sources.iter().any(|source| source.rows == 0);
        let sources = || sources.iter().filter(|source| source.rows > 0);
        let mut names: Vec<String> = sources().flat_map(|source| source.columns.clone()).collect();
        names.sort();
        names.dedup();
        let (by_every_source, by_some) =
            names.into_iter().partition(|name| sources().all(|source| source.columns.contains(name)));
        Self { by_every_source, by_some, has_empty_source }
    }
}

pub(crate) async fn stage(staging: &mut Staging<'_>, tables: &[(&str, LoadedColumns)]) -> Result<()> {
    let columns = ["table_name VARBINARY(256) PRIMARY KEY", "loaded MEDIUMTEXT NOT NULL"].map(String::from).into();
    let definition =
        Definition { columns_and_primary_key: columns, indexes: Vec::new(), options: "CHARSET utf8mb4".into() };
    let (stand_in, db) = (staging.create(TABLE, &definition).await?, staging.db());
    if schema::exists(db, TABLE).await? {
        execute(db, format!("INSERT INTO {stand_in} SELECT * FROM {TABLE}")).await?;
    }
    for (table, loaded) in tables {
        let values = [Value::from(*table), serde_json::json!(loaded).into()];
        read::all(db, &format!("REPLACE INTO {stand_in} VALUES (?, ?)"), &values).await?;
    }
    Ok(())
}

/// `None` for a table that something else filled.
pub(crate) async fn of(db: &mut MySqlConnection, table: &str) -> Result<Option<LoadedColumns>> {
    if !schema::exists(db, TABLE).await? {
        return Ok(None);
    }
    let found = read::texts(db, &format!("SELECT loaded FROM {TABLE} WHERE table_name = ?"), &[table.into()]).await?;
    found
        .first()
        .map(|row| serde_json::from_str(&row[0]).map_err(|error| crate::Error::Other(error.into())))
        .transpose()
}
