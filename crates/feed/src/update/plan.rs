//! The statements that compare a live table with the staged rows, and that apply the difference.
//!
//! The temporary tables call their columns `feed_0`, `feed_1` and so on, so every name in a condition is the live table's.

use sqlx::MySqlConnection;

use super::keys;
use crate::{
    Changes, Error, Result, Value,
    config::{LiveTable, Missing},
    database::{execute, joined, quote},
    error::{At, refuse},
    fit::{Origin, fit},
    read,
    schema::{Column, Kind, Table},
    value::same_name,
};

/// The loaded rows that may differ, and the keys of the live rows that may.
pub(super) const STAGED: &str = "feed_staged";
pub(super) const SUSPECTS: &str = "feed_suspects";
const CHANGES: &str = "feed_changes";
const EXAMPLES_OF_EACH_KIND: usize = 10;

pub(super) struct Plan<'a> {
    pub entry: &'a LiveTable,
    /// Quoted.
    pub table: String,
    pub condition: String,
    pub columns: Vec<Column>,
    /// How many of the first columns are the key.
    key_width: usize,
    /// The columns to set in a row that the source lacks, quoted, and their values.
    marks: (Vec<String>, Vec<Value>),
}

pub(super) fn stored_name(index: usize, _: &Column) -> String {
    format!("feed_{index}")
}

/// On lines of its own, in case it ends with a comment.
fn bracketed(sql: Option<&String>, otherwise: &str) -> String {
    sql.map_or(otherwise.into(), |sql| format!("(\n{sql}\n)"))
}

impl<'a> Plan<'a> {
    pub fn new(entry: &'a LiveTable, live: &Table, columns: Vec<Column>) -> Result<Self> {
        let mut marks = (Vec::new(), Vec::new());
        if let Missing::Set(values) = &entry.missing {
            for (name, value) in values {
                let (Some(column), mut value) = (live.column(name), Value::from(value.clone())) else {
                    refuse!("missing.set names `{name}`, which it lacks")
                };
                fit(&mut value, column, &Origin::Database)
                    .map_err(|why| Error::Config(format!("missing.set.{name}: {} {why}", value.shown())))?;
                marks.extend([(quote(name), value)]);
            }
        }
        let key_width =
            columns.iter().filter(|column| entry.key.iter().any(|key| same_name(key, &column.name))).count();
        Ok(Self {
            entry,
            table: quote(&entry.name),
            condition: bracketed(entry.condition.as_ref(), "TRUE"),
            columns,
            key_width,
            marks,
        })
    }

    pub fn key(&self) -> &[Column] {
        &self.columns[..self.key_width]
    }

    /// A list with an item for each column, made from its name in the live table and in the temporary ones.
    pub fn each(
        &self,
        columns: &[Column],
        separator: &str,
        item: impl Fn(&Column, String, String) -> String,
    ) -> String {
        let items = columns.iter().enumerate().map(|(index, column)| {
            item(column, format!("{}.{}", self.table, quote(&column.name)), stored_name(index, column))
        });
        joined(items, separator)
    }

    /// Makes a temporary table of `columns`, with an index on the key.
    pub async fn create(&self, db: &mut MySqlConnection, name: &str, columns: &[Column], more: &str) -> Result<()> {
        let definitions = self.each(columns, ", ", |column, _, own| format!("{own} {}", column.like(true)));
        let index = self.each(self.key(), ", ", |column, _, own| keys::index_part(column, &own, self.key_width));
        execute(db, format!("DROP TEMPORARY TABLE IF EXISTS {name}")).await?;
        let row = "feed_row BIGINT AUTO_INCREMENT PRIMARY KEY";
        execute(
            db,
            format!(
                "CREATE TEMPORARY TABLE {name} ({row}, {more} {definitions}, KEY feed_key ({index})) ENGINE = InnoDB"
            ),
        )
        .await
        .map(drop)
    }

    pub async fn prepare(&self, db: &mut MySqlConnection) -> Result<()> {
        self.create(db, STAGED, &self.columns, "").await?;
        self.create(db, SUSPECTS, self.key(), "").await?;
        self.create(
            db,
            CHANGES,
            &self.columns,
            "feed_kind ENUM('add', 'change', 'remove'), feed_differing TEXT CHARSET utf8mb4,",
        )
        .await
    }

    /// Whether the temporary `table` has the key of the current row of `other`.
    pub fn has_key_of(&self, table: &str, other: &str) -> String {
        let same = self.each(self.key(), " AND ", |_, _, own| format!("{table}.{own} <=> {other}.{own}"));
        format!("EXISTS (SELECT 1 FROM {table} FORCE INDEX (feed_key) WHERE {same})")
    }

    pub fn same_key(&self, other: &str) -> String {
        self.each(self.key(), " AND ", |_, live, own| format!("{live} <=> {other}.{own}"))
    }

    /// An id is written only into a new row.
    pub fn is_updated(&self, column: &Column) -> bool {
        !column.is_id || self.key().iter().any(|key| key.name == column.name)
    }

    fn same_value(&self, column: &Column, live: &str, own: &str) -> String {
        match column.kind {
            _ if !self.is_updated(column) => "TRUE".into(),
            // A collation would overlook a change of case or of trailing spaces.
            Kind::Text { .. } | Kind::Json | Kind::Choice => {
                format!("CAST({live} AS BINARY) <=> CAST({STAGED}.{own} AS BINARY)")
            }
            _ => format!("{live} <=> {STAGED}.{own}"),
        }
    }

    /// Whether a live row already has the marks. It takes their values as parameters.
    fn is_marked(&self) -> String {
        let marks = self.marks.0.iter().map(|name| format!("{}.{name} <=> ?", self.table));
        if matches!(self.entry.missing, Missing::Set(_)) {
            format!("(TRUE {})", joined(marks.map(|mark| format!("AND {mark}")), " "))
        } else {
            "FALSE".into()
        }
    }

    fn is_removable(&self) -> String {
        let is_kept = bracketed(self.entry.keep_where.as_ref(), "FALSE");
        format!(
            "{} AND {is_kept} IS NOT TRUE AND NOT {}",
            !matches!(self.entry.missing, Missing::Keep),
            self.is_marked()
        )
    }

    /// Fills the table of changes. Also returns how many live rows there are that a source could remove.
    pub async fn compare(&self, db: &mut MySqlConnection, loaded_rows: u64, live_rows: u64) -> Result<(Changes, u64)> {
        let is_live = keys::check(self, db).await?;
        let Self { table, condition, columns, .. } = self;
        let insert = |kind: &str, columns: &[Column], from: &str, differing: &str| {
            let (names, values) = (
                self.each(columns, ", ", |_, _, own| own),
                self.each(columns, ", ", |_, _, own| format!("{from}.{own}")),
            );
            format!(
                "INSERT INTO {CHANGES} (feed_kind, feed_differing, {names}) SELECT '{kind}', {differing}, {values} FROM {from}"
            )
        };
        let in_live = |other: &str| format!("JOIN {table} ON {} WHERE {condition}", self.same_key(other));
        let is_same = self.each(columns, " AND ", |column, live, own| self.same_value(column, &live, &own));
        // By their numbers, since a name would have to be written as a string.
        let differing = self.each(columns, ", ", |column, live, own| {
            format!("IF({}, NULL, '{own}')", self.same_value(column, &live, &own))
        });

        let changes = insert("change", columns, STAGED, &format!("CONCAT_WS(' ', {differing})"));
        let changed = execute(db, format!("{changes} {} AND NOT ({is_same})", in_live(STAGED))).await?;
        let added =
            execute(db, format!("{} WHERE NOT {is_live} ORDER BY feed_row", insert("add", columns, STAGED, "NULL")))
                .await?;
        let (removals, is_loaded) = (insert("remove", self.key(), SUSPECTS, "NULL"), self.has_key_of(STAGED, SUSPECTS));
        let removed = self
            .change(db, &format!("{removals} {} AND NOT {is_loaded} AND {}", in_live(SUSPECTS), self.is_removable()), 1)
            .await?;
        let mut changes =
            Changes { added, changed, unchanged: loaded_rows.saturating_sub(added + changed), ..Changes::default() };
        if !matches!(self.entry.missing, Missing::Set(_)) {
            changes.deleted = removed;
            return Ok((changes, live_rows));
        }
        changes.marked = removed;
        let unmarked = format!("SELECT COUNT(*) FROM {table} WHERE {condition} AND NOT {}", self.is_marked());
        Ok((changes, read::number(db, &unmarked, &self.marks.1).await?))
    }

    /// Runs a statement that has the marks' values `times` over, and returns the rows affected.
    async fn change(&self, db: &mut MySqlConnection, sql: &str, times: usize) -> Result<u64> {
        let values = read::bind(std::iter::repeat_n(&self.marks.1, times).flatten())?;
        Ok(sqlx::query_with(sqlx::AssertSqlSafe(sql), values).persistent(false).execute(db).await?.rows_affected())
    }

    /// The conditions are checked again, because the comparison held no lock.
    pub async fn apply(&self, db: &mut MySqlConnection, changes: &Changes) -> Result<()> {
        let Self { table, condition, columns, .. } = self;
        let (joining, of_kind) = (format!("{CHANGES} JOIN {table} ON {}", self.same_key(CHANGES)), |kind: &str| {
            format!("WHERE feed_kind = '{kind}' AND {condition}")
        });
        let removable = format!("{} AND {}", of_kind("remove"), self.is_removable());
        if changes.deleted > 0 {
            let deleting = execute(db, format!("DELETE {table} FROM {joining} {removable}")).await;
            deleting.at("deleting the rows that the source lacks (see keep_where and missing)")?;
        }
        if changes.marked > 0 {
            let marks = joined(self.marks.0.iter().map(|name| format!("{table}.{name} = ?")), ", ");
            self.change(db, &format!("UPDATE {joining} SET {marks} {removable}"), 2)
                .await
                .at("marking the rows that the source lacks")?;
        }
        if changes.changed > 0 {
            let updated = columns.iter().enumerate().filter(|(_, column)| self.is_updated(column));
            let values = joined(
                updated
                    .map(|(index, column)| format!("{table}.{} = {}", quote(&column.name), stored_name(index, column))),
                ", ",
            );
            execute(db, format!("UPDATE {joining} SET {values} {}", of_kind("change"))).await.at("changing rows")?;
        }
        if changes.added > 0 {
            let (names, values) = (
                self.each(columns, ", ", |column, _, _| quote(&column.name)),
                self.each(columns, ", ", |_, _, own| own),
            );
            let insert = format!(
                "INSERT INTO {table} ({names}) SELECT {values} FROM {CHANGES} WHERE feed_kind = 'add' ORDER BY feed_row"
            );
            execute(db, insert).await.at("adding rows")?;
        }
        Ok(())
    }

    pub async fn examples(&self, db: &mut MySqlConnection) -> Result<Vec<String>> {
        let (names, mut examples) = (self.each(&self.columns, ", ", |_, _, own| own), Vec::new());
        for (kind, sign) in [("add", '+'), ("change", '~'), ("remove", '-')] {
            let select = format!(
                "SELECT {names}, feed_differing FROM {CHANGES} WHERE feed_kind = '{kind}' ORDER BY feed_row LIMIT {EXAMPLES_OF_EACH_KIND}"
            );
            for mut row in read::all(db, &select, &[]).await? {
                let differing = row.values.pop().unwrap_or_default().to_string();
                let cells = self.columns.iter().zip(&row.values).enumerate();
                let cells = cells.filter(|(index, (column, _))| {
                    differing.split(' ').any(|name| name == stored_name(*index, column))
                });
                let new_values = joined(
                    cells.map(|(_, (column, value))| format!(", {} becomes {}", column.name, value.shown())),
                    "",
                );
                examples.push(format!("{sign} {}{new_values}", keys::shown(self.key(), &row.values)));
            }
        }
        Ok(examples)
    }
}
