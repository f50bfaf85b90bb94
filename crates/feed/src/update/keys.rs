//! Seeing to it that a key names one row on each side.

use sqlx::MySqlConnection;

use super::plan::{Plan, STAGED, SUSPECTS};
use crate::{
    Error, Result, Row, Value,
    database::{execute, joined},
    read,
    schema::{self, Column, Kind},
};

const LIVE_KEYS: &str = "feed_live_keys";
/// An index entry has 3,072 bytes, and a character up to four.
const INDEXED_CHARS: usize = 720;

pub(super) fn index_part(column: &Column, name: &str, key_width: usize) -> String {
    let room = (INDEXED_CHARS / key_width).min(191);
    let length = column.sql_type.split(['(', ')']).nth(1).and_then(|length| length.parse::<usize>().ok());
    match column.kind {
        Kind::Text { .. } | Kind::Bytes { .. } | Kind::Json if length.is_none_or(|length| length > room) => {
            format!("{name}({})", room.min(63))
        }
        _ => name.into(),
    }
}

pub(super) fn shown(key: &[Column], values: &[Value]) -> String {
    joined(key.iter().zip(values).map(|(column, value)| format!("{} = {}", column.name, value.shown())), ", ")
}

/// Refuses a key that two rows of one side share. Keys are one if the live table's collation says so, and NULL is a
/// value like any other. Returns SQL that is true of a staged row whose key the live table has.
pub(super) async fn check(plan: &Plan<'_>, db: &mut MySqlConnection) -> Result<String> {
    let (Plan { table, condition, .. }, names) = (plan, plan.each(plan.key(), ", ", |_, _, own| own));
    let live_names = plan.each(plan.key(), ", ", |_, live, _| live);
    refuse_repeats(plan, db, STAGED, "source").await?;
    let is_in_key = |name: &String| plan.key().iter().any(|column| column.name == *name && !column.nullable);
    let is_live = if schema::unique_keys(db, &plan.entry.name).await?.iter().any(|unique| unique.iter().all(is_in_key))
    {
        format!("EXISTS (SELECT 1 FROM {table} WHERE {} AND {condition})", plan.same_key(STAGED))
    } else {
        plan.create(db, LIVE_KEYS, plan.key(), "").await?;
        execute(db, format!("INSERT INTO {LIVE_KEYS} ({names}) SELECT {live_names} FROM {table} WHERE {condition}"))
            .await?;
        refuse_repeats(plan, db, LIVE_KEYS, "live table").await?;
        plan.has_key_of(LIVE_KEYS, STAGED)
    };
    // A live row that is no suspect has a twin in the source, which is not staged. So that key is there twice.
    let twice =
        format!("SELECT {names} FROM {STAGED} WHERE {is_live} AND NOT {} LIMIT 1", plan.has_key_of(SUSPECTS, STAGED));
    if let Some(staged) = read::all(db, &twice, &[]).await?.pop() {
        let same = plan.each(plan.key(), " AND ", |_, live, _| format!("{live} <=> ?"));
        let twins =
            read::all(db, &format!("SELECT {live_names} FROM {table} WHERE {same} AND {condition}"), &staged.values)
                .await?;
        return Err(repeat(plan, "source", &staged, &twins));
    }
    Ok(is_live)
}

async fn refuse_repeats(plan: &Plan<'_>, db: &mut MySqlConnection, table: &str, side: &str) -> Result<()> {
    let key = plan.each(plan.key(), ", ", |_, _, own| own);
    let repeated = format!("SELECT {key} FROM {table} GROUP BY {key} HAVING COUNT(*) > 1 LIMIT 1");
    let Some(repeated) = read::all(db, &repeated, &[]).await?.pop() else { return Ok(()) };
    let same = plan.each(plan.key(), " AND ", |_, _, own| format!("{own} <=> ?"));
    let rows = read::all(db, &format!("SELECT {key} FROM {table} WHERE {same} LIMIT 100"), &repeated.values).await?;
    Err(repeat(plan, side, &repeated, &rows))
}

fn repeat(plan: &Plan<'_>, side: &str, key: &Row, alike: &[Row]) -> Error {
    let first = shown(plan.key(), &key.values);
    Error::Refused(match alike.iter().find(|row| row.values != key.values) {
        Some(other) => format!(
            "the {side} has the keys {first} and {}, which are one under the live table's collation",
            shown(plan.key(), &other.values)
        ),
        None => format!("the {side} has the key {first} more than once"),
    })
}
