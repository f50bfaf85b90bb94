//! The configuration's named queries and inserts. A parameter is always bound, and never pasted into SQL.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use sqlx::Connection;

use crate::{
    Error, Feed, Result, Row, Rows, Stage, Value,
    database::execute,
    error::{At, refuse},
    fit::Origin,
    read, schema,
    write::Destination,
};

#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// For each `?` or `'?'` in turn.
    pub positional: Vec<Value>,
    /// For `$name` and `'$name'`.
    pub named: BTreeMap<String, Value>,
}

impl Feed {
    /// Runs `simple_query.name`, and hands each row to `take` as it arrives.
    pub async fn query(
        &self,
        name: &str,
        parameters: &Parameters,
        mut take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let entry = find(&self.config.simple_query, "simple_query", name)?;
        let (sql, values) = bind(&entry.select, parameters).at(format_args!("query `{name}`"))?;
        let mut db = self.config.either(&entry.src_db, Stage::Sync)?.reader().await?;
        read::select_as_shown(&mut db, &sql, &values)?
            .try_for_each(|row| std::future::ready(take(row)))
            .await
            .at(format_args!("query `{name}`"))?;
        Ok(db.close().await?)
    }

    /// Adds rows to the table of `simple_insert.name`, all or none, and returns how many.
    pub async fn insert(&self, name: &str, rows: Rows<'_>) -> Result<u64> {
        self.insert_with(name, |_| Ok(rows)).await
    }

    /// Adds one row. Positional values go to the columns that are not named, in order, passing over a counter if
    /// they are one short.
    pub async fn insert_one(&self, name: &str, parameters: &Parameters) -> Result<u64> {
        let Parameters { positional, named } = parameters;
        self.insert_with(name, |table| {
            let mut open: Vec<_> = table.stored_columns().filter(|column| !named.contains_key(&column.name)).collect();
            if positional.len() < open.len() {
                open.retain(|column| !column.is_counter);
            }
            if !positional.is_empty() && positional.len() != open.len() {
                refuse!(
                    "{} values were given for the columns {:?}",
                    positional.len(),
                    open.iter().map(|column| &column.name).collect::<Vec<_>>()
                );
            }
            let cells = open.iter().map(|column| column.name.clone()).zip(positional.clone()).chain(named.clone());
            Ok(Box::pin(futures_util::stream::iter([Ok(Row::new(1, cells))])))
        })
        .await
    }

    async fn insert_with<'a>(&self, name: &str, rows: impl FnOnce(&schema::Table) -> Result<Rows<'a>>) -> Result<u64> {
        let entry = find(&self.config.simple_insert, "simple_insert", name)?;
        let mut db = self.config.either(&entry.src_db, Stage::Load)?.writer().await?;
        let inserting = async {
            let table = schema::describe(&mut db, &entry.table).await?;
            execute(&mut db, "START TRANSACTION").await?;
            let (destination, bar) = (
                Destination::new(&entry.table, &table.columns, Some(Origin::Database)),
                self.options.bar(format!("insert {name}"), None),
            );
            let written = destination.insert(std::slice::from_mut(&mut db), rows(&table)?, &bar).await?;
            self.note_change(&mut db, &entry.table).await?;
            execute(&mut db, "COMMIT").await.map(|_| written.rows)
        };
        let count = inserting.await.at(format_args!("table `{}`", entry.table))?;
        Ok(db.close().await.map(|()| count)?)
    }
}

fn find<'a, T>(entries: &'a BTreeMap<String, T>, section: &str, name: &str) -> Result<&'a T> {
    let name = name.strip_prefix(section).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name);
    entries.get(name).ok_or_else(|| {
        Error::Config(format!("{section} has no `{name}`; it has {:?}", entries.keys().collect::<Vec<_>>()))
    })
}

/// The statement with a plain `?` for each parameter, and their values.
fn bind(sql: &str, parameters: &Parameters) -> Result<(String, Vec<Value>)> {
    let (mut text, mut values, mut positional) = (String::new(), Vec::new(), parameters.positional.iter());
    let (mut unused, mut in_limit): (BTreeSet<&String>, bool) = (parameters.named.keys().collect(), false);
    for token in tokens(sql) {
        let bare = token.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(token);
        let name = bare
            .strip_prefix('$')
            .filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(is_in_word));
        let value = match name {
            Some(name) => {
                unused.retain(|given| *given != name);
                parameters
                    .named
                    .get(name)
                    .ok_or_else(|| Error::Refused(format!("the parameter `{name}` was not given")))?
            }
            None if bare == "?" => {
                positional.next().ok_or_else(|| Error::Refused("too few parameters were given".into()))?
            }
            None => {
                if token.starts_with(char::is_alphabetic) {
                    in_limit = ["limit", "offset"].contains(&token.to_lowercase().as_str());
                }
                text.push_str(token);
                continue;
            }
        };
        text.push('?');
        // LIMIT takes no text, and a command line has nothing else.
        values.push(
            value.to_string().parse::<u64>().ok().filter(|_| in_limit).map_or_else(|| value.clone(), Value::from),
        );
    }
    let hint = "a parameter inside a longer string is none, so write CONCAT('%', ?, '%')";
    match (positional.next(), unused.first()) {
        (Some(_), _) => refuse!("too many parameters were given; {hint}"),
        (_, Some(name)) => refuse!("it has no parameter `{name}`; {hint}"),
        _ => Ok((text, values)),
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Strings, quoted names, comments and words, each whole, and single characters between them.
fn tokens(mut sql: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let through = |end: &str| sql.find(end).map_or(sql.len(), |at| at + end.len());
        let length = match sql.chars().next()? {
            quote @ ('\'' | '"' | '`') => quoted_length(sql.as_bytes(), quote as u8),
            '#' => through("\n"),
            '-' if sql.strip_prefix("--").is_some_and(|rest| rest.starts_with(char::is_whitespace)) => through("\n"),
            '/' if sql.starts_with("/*") => through("*/"),
            first if is_in_word(first) => sql.find(|c| !is_in_word(c)).unwrap_or(sql.len()),
            other => other.len_utf8(),
        };
        let token;
        (token, sql) = sql.split_at(length);
        Some(token)
    })
}

fn quoted_length(sql: &[u8], quote: u8) -> usize {
    let mut at = 1;
    while let Some(&byte) = sql.get(at) {
        at += match byte {
            b'\\' if quote != b'`' => 2,
            _ if byte != quote => 1,
            _ if sql.get(at + 1) == Some(&quote) => 2,
            _ => return at + 1,
        };
    }
    sql.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_found_bare_and_in_quotes_but_not_inside_strings_or_comments() {
        let sql = "SELECT '$.a', 'why?', 'it''s ?', `a?`, b$c /* ? */ FROM t -- $x\nWHERE a = ? AND b = '?' AND c = '$name' AND d = $name LIMIT ?";
        let parameters = Parameters {
            positional: ["1", "two", "3"].map(Value::from).into(),
            named: [("name".into(), "n".into())].into(),
        };
        let (text, values) = bind(sql, &parameters).unwrap();
        assert_eq!(text, sql.replace("'?'", "?").replace("'$name'", "?").replace("$name", "?"));
        assert_eq!(values, ["1".into(), "two".into(), "n".into(), "n".into(), Value::Int(3)]);
    }
}
