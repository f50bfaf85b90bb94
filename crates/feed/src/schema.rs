//! What a server says of a table.

use sqlx::MySqlConnection;

use crate::{Result, database::quote, error::refuse, read, value::same_name};

const THIS_TABLE: &str = "table_schema = DATABASE() AND table_name = ?";

pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub is_transactional: bool,
    pub comment: String,
    pub estimated_rows: u64,
    /// `SHOW CREATE TABLE`.
    pub statement: String,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    /// Such as `varchar(64)`.
    pub sql_type: String,
    pub kind: Kind,
    pub charset: String,
    pub collation: String,
    pub nullable: bool,
    /// The whole primary key, and a number or called `id`.
    pub is_id: bool,
    pub is_counter: bool,
    pub is_generated: bool,
}

/// As much of a type as it takes to know whether the server would store a value unchanged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Integer,
    Bit,
    Year,
    Decimal { scale: usize },
    Float { scale: Option<usize> },
    Double { scale: Option<usize> },
    Date,
    DateTime { scale: usize },
    Time { scale: usize },
    Text { length: usize },
    Choice,
    Json,
    Bytes { fixed_length: Option<usize> },
    Other,
}

pub(crate) async fn exists(db: &mut MySqlConnection, table: &str) -> Result<bool> {
    Ok(read::number(db, &format!("SELECT COUNT(*) FROM information_schema.tables WHERE {THIS_TABLE}"), &[table.into()])
        .await?
        > 0)
}

pub(crate) async fn describe(db: &mut MySqlConnection, table: &str) -> Result<Table> {
    let select = format!(
        "SELECT table_type, (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine), \
         table_comment, table_rows FROM information_schema.tables t WHERE {THIS_TABLE}"
    );
    let Some([table_type, transactions, comment, rows]) =
        read::texts(db, &select, &[table.into()]).await?.pop().and_then(|row| <[String; 4]>::try_from(row).ok())
    else {
        refuse!("it does not exist, or this account cannot see it");
    };
    if table_type == "VIEW" {
        refuse!("it is a view; read it with a select in load.simple");
    }
    let statement = read::texts(db, &format!("SHOW CREATE TABLE {}", quote(table)), &[]).await?.remove(0).remove(1);
    let select = format!(
        "SELECT column_name, column_type, data_type, character_set_name, collation_name, is_nullable, extra, \
         generation_expression, character_maximum_length, COALESCE(numeric_scale, datetime_precision) \
         FROM information_schema.columns WHERE {THIS_TABLE} ORDER BY ordinal_position"
    );
    let columns = read::texts(db, &select, &[table.into()]).await?;
    let columns = columns.into_iter().filter_map(|row| Some(Column::of(row.try_into().ok()?, &statement))).collect();
    Ok(Table {
        columns,
        is_transactional: transactions == "YES",
        comment,
        estimated_rows: rows.parse().unwrap_or(0),
        statement,
    })
}

/// The columns of each unique index.
pub(crate) async fn unique_keys(db: &mut MySqlConnection, table: &str) -> Result<Vec<Vec<String>>> {
    let select = format!(
        "SELECT index_name, column_name FROM information_schema.statistics WHERE {THIS_TABLE} AND NOT non_unique ORDER BY 1"
    );
    let parts = read::texts(db, &select, &[table.into()]).await?;
    Ok(parts
        .chunk_by(|one, other| one[0] == other[0])
        .map(|key| key.iter().map(|part| part[1].clone()).collect())
        .collect())
}

impl Kind {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal { .. } | Self::Float { .. } | Self::Double { .. })
    }
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    pub fn stored_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.is_generated)
    }
}

impl Column {
    fn of(row: [String; 10], statement: &str) -> Self {
        let [name, sql_type, data_type, charset, collation, nullable, extra, expression, length, scale] = row;
        let (length, scale) = (length.parse().ok(), scale.parse().ok());
        let kind = match data_type.as_str() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Kind::Integer,
            "bit" => Kind::Bit,
            "year" => Kind::Year,
            "decimal" => Kind::Decimal { scale: scale.unwrap_or(0) },
            "float" => Kind::Float { scale },
            "double" => Kind::Double { scale },
            "date" => Kind::Date,
            "datetime" | "timestamp" => Kind::DateTime { scale: scale.unwrap_or(0) },
            "time" => Kind::Time { scale: scale.unwrap_or(0) },
            "enum" | "set" => Kind::Choice,
            "json" => Kind::Json,
            // MariaDB's JSON.
            "longtext" if statement.contains(&format!("CHECK (json_valid({}))", quote(&name))) => Kind::Json,
            "binary" => Kind::Bytes { fixed_length: length },
            "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Kind::Bytes { fixed_length: None },
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
                Kind::Text { length: length.unwrap_or(usize::MAX) }
            }
            _ => Kind::Other,
        };
        let is_id = statement.contains(&format!("PRIMARY KEY ({})", quote(&name)))
            && (kind == Kind::Integer || same_name(&name, "id"));
        let (is_counter, is_generated) = (extra.contains("auto_increment"), !expression.is_empty());
        Self { name, sql_type, kind, charset, collation, nullable: nullable == "YES", is_id, is_counter, is_generated }
    }

    /// How to select it for a column in the same character set. Not every GBK or Shift JIS text survives Unicode.
    pub fn verbatim(&self) -> String {
        let is_legacy = !(self.charset.is_empty() || self.charset.starts_with("utf8"));
        let name = quote(&self.name);
        if is_legacy && matches!(self.kind, Kind::Text { .. }) {
            format!("CAST({name} AS BINARY) AS {name}")
        } else {
            name
        }
    }

    /// Its type, for a column that takes the same values and NULL.
    pub fn like(&self, with_collation: bool) -> String {
        match (self.charset.is_empty(), with_collation) {
            (true, _) => format!("{} NULL", self.sql_type),
            (false, false) => format!("{} CHARACTER SET {} NULL", self.sql_type, self.charset),
            (false, true) => {
                format!("{} CHARACTER SET {} COLLATE {} NULL", self.sql_type, self.charset, self.collation)
            }
        }
    }
}
