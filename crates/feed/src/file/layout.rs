//! Which row is the header, and which column each cell belongs to.

use std::sync::Arc;

use super::{Format, Misread, Record, Wanted, is_blank, text_of};
use crate::{Row, Value, spelling::Spelling};

/// A title and notes may take this many rows.
const MAX_ROWS_ABOVE: usize = 50;
const TOTALS: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "合计", "总计"];

pub(super) struct Layout {
    pub columns: Arc<[String]>,
    pub ignored: Vec<String>,
    roles: Vec<Role>,
    header: Vec<String>,
    ragged: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Column,
    Ignored,
    Unnamed,
}

/// The names that a header may use.
pub(super) struct Names<'a> {
    format: &'a Format,
    wanted: &'a Wanted,
}

impl<'a> Names<'a> {
    pub fn new(format: &'a Format, wanted: &'a Wanted) -> Self {
        Self { format, wanted }
    }

    fn known(&self) -> &'a [String] {
        if self.format.columns.is_empty() { &self.wanted.names } else { &self.format.columns }
    }

    /// Case, spaces and punctuation do not count, unless a name is there exactly.
    pub fn find(&self, cell: &str) -> Option<&'a String> {
        let renamed = self.format.rename.iter().find(|(from, _)| are_alike(from, cell)).map(|(_, to)| to);
        let known = || self.known().iter().filter(|name| !name.is_empty());
        renamed.or_else(|| known().find(|name| *name == cell)).or_else(|| known().find(|name| are_alike(name, cell)))
    }

    pub fn by_position(&self, width: usize) -> Option<Vec<String>> {
        let is_left_out = |name: &&String| {
            width < self.known().len() && self.format.columns.is_empty() && self.wanted.optional.as_ref() == Some(name)
        };
        Some(self.known().iter().filter(|name| !is_left_out(name)).cloned().collect())
            .filter(|names: &Vec<String>| names.len() == width)
    }

    fn count_in(&self, record: &Record) -> usize {
        record.cells.iter().filter_map(text_of).filter(|cell| self.find(cell).is_some()).count()
    }

    /// The header's place among the first rows, if there is one.
    fn header_in(&self, rows: &[Record]) -> Result<Option<usize>, Misread> {
        let has_figures = |row: &Record| row.cells.iter().any(|cell| text_of(cell).is_none_or(Spelling::is_figure));
        let widest = rows.iter().map(Record::filled).max().unwrap_or(0);
        let below_title = rows.iter().position(|row| row.filled() >= widest.min(2)).unwrap_or(0);
        // One matching cell could be a title, or a value.
        let has_one_name = |row: &Record| self.count_in(row) == 1 && row.filled() >= widest.min(2) && !has_figures(row);
        let named = rows.iter().position(|row| self.count_in(row) > 1).or_else(|| rows.iter().position(has_one_name));
        let header = match (self.format.header, named) {
            (Some(false), _) => return Ok(None),
            (_, Some(index)) => index,
            (Some(true), None) => below_title,
            (None, None) if has_figures(&rows[0]) && below_title == 0 => return Ok(None),
            (None, None)
                if self.format.columns.is_empty() && self.wanted.any_header && !has_figures(&rows[below_title]) =>
            {
                below_title
            }
            (None, None) => return Err(Misread::NoHeader { line: rows[0].line, wanted: self.known().join(", ") }),
        };
        let as_wide: Vec<&Record> = rows[..header].iter().filter(|row| row.filled() >= rows[header].filled()).collect();
        match as_wide.iter().find(|row| as_wide.len() > 1 || has_figures(row)) {
            Some(row) => Err(Misread::AboveHeader { line: row.line, header: rows[header].line }),
            None => Ok(Some(header)),
        }
    }
}

impl Layout {
    /// Also returns how many rows of the sample are no data.
    pub fn find(sample: &[Record], ragged: bool, format: &Format, wanted: &Wanted) -> Result<(Self, usize), Misread> {
        let names = Names::new(format, wanted);
        let Some(first) = sample.first() else { return Ok((Self::of(Vec::new(), &[], ragged, format, wanted)?, 0)) };
        let found = names.header_in(&sample[..sample.len().min(MAX_ROWS_ABOVE)])?;
        let header = found.map_or(Vec::new(), |index| sample[index].cells.clone());
        let by_name =
            |cell: &Value| names.find(&cell.to_string()).cloned().unwrap_or_else(|| words(&cell.to_string()).join("_"));
        let columns = match found {
            Some(index) if format.columns.is_empty() || names.count_in(&sample[index]) == sample[index].filled() => {
                header.iter().map(by_name).collect()
            }
            _ if !format.columns.is_empty() => format.columns.clone(),
            _ => {
                let used = sample
                    .iter()
                    .map(|row| row.cells.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1))
                    .max();
                let by_position =
                    names.by_position(first.cells.len()).filter(|_| !ragged).or_else(|| names.by_position(used?));
                by_position.ok_or_else(|| Misread::Positions {
                    line: first.line,
                    found: first.cells.len(),
                    wanted: wanted.names.join(", "),
                })?
            }
        };
        Ok((Self::of(columns, &header, ragged, format, wanted)?, found.map_or(0, |index| index + 1)))
    }

    fn of(
        names: Vec<String>,
        header: &[Value],
        ragged: bool,
        format: &Format,
        wanted: &Wanted,
    ) -> Result<Self, Misread> {
        let (mut columns, mut ignored, mut roles) = (Vec::new(), Vec::new(), Vec::new());
        let is_wanted = |name: &String| wanted.names.contains(name) || format.rename.values().any(|to| to == name);
        for name in names {
            roles.push(match name {
                _ if format.ignore.iter().any(|ignored| words(ignored).concat() == words(&name).concat()) => {
                    Role::Ignored
                }
                _ if name.is_empty() => Role::Unnamed,
                _ if wanted.ignore_others && !is_wanted(&name) => {
                    ignored.push(name);
                    Role::Ignored
                }
                _ if columns.contains(&name) => return Err(Misread::RepeatedColumn(name)),
                _ => {
                    columns.push(name);
                    Role::Column
                }
            });
        }
        // A header may end with delimiters that its rows do not have.
        while roles.pop_if(|role| *role == Role::Unnamed).is_some() {}
        let header = header.iter().filter(|cell| !is_blank(cell)).map(Value::to_string).collect();
        Ok(Self { columns: columns.into(), ignored, roles, header, ragged })
    }

    /// Where in a record each of the columns is.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.roles.iter().enumerate().filter(|(_, role)| **role == Role::Column).map(|(place, _)| place)
    }

    /// Whether the record has just the header's names, and if so whether in their order.
    fn repeats_header(&self, record: &Record) -> Option<bool> {
        let cells = || record.cells.iter().filter(|cell| !is_blank(cell)).map(|cell| text_of(cell).unwrap_or_default());
        let is_header = cells().all(|cell| self.header.iter().any(|name| are_alike(name, cell)))
            && cells().count() == self.header.len();
        (is_header && self.header.len() > 1)
            .then(|| cells().zip(&self.header).all(|(cell, name)| are_alike(name, cell)))
    }

    /// The header again, as where files were joined; or a row of sums, which has a label, numbers and gaps.
    pub fn is_no_data(&self, record: &Record) -> bool {
        let mut filled = record.cells.iter().filter(|cell| !is_blank(cell));
        let is_label = |cell: &Value| text_of(cell).is_some_and(|cell| TOTALS.iter().any(|word| are_alike(word, cell)));
        let is_total = filled.next().is_some_and(is_label) && record.filled() < self.roles.len() && record.filled() > 1;
        (is_total && filled.all(|cell| text_of(cell).is_none_or(Spelling::is_figure)))
            || self.repeats_header(record) == Some(true)
    }

    pub fn row(&self, record: Record) -> Result<Row, Misread> {
        if self.repeats_header(&record).is_some() {
            return Err(Misread::SecondHeader { line: record.line });
        }
        let Record { line, mut cells, errors } = record;
        if let Some((_, error)) = errors.into_iter().find(|(place, _)| self.roles.get(*place) == Some(&Role::Column)) {
            return Err(error);
        }
        let (found, columns) = (cells.len(), self.roles.len());
        if (found < columns && !self.ragged) || cells.iter().skip(columns).any(|cell| !is_blank(cell)) {
            return Err(Misread::Width { line, found, columns });
        }
        cells.resize(columns, Value::Text(String::new()));
        if columns > self.columns.len() {
            if let Some(place) =
                cells.iter().zip(&self.roles).position(|(cell, role)| *role == Role::Unnamed && !is_blank(cell))
            {
                return Err(Misread::Unnamed { line, position: place + 1 });
            }
            let mut roles = self.roles.iter();
            cells.retain(|_| roles.next() == Some(&Role::Column));
        }
        Ok(Row { number: line, columns: self.columns.clone(), values: cells })
    }
}

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn are_alike(name: &str, cell: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    // Every row comes here, and nearly all differ at once.
    let first =
        |text: &str| text.bytes().next().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase());
    let may_be = first(name).zip(first(cell)).is_none_or(|(one, other)| one == other);
    may_be && (name == cell || (letters(name).eq(letters(cell)) && letters(name).next().is_some()))
}
