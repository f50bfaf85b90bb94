//! Which row is the header, and which column each cell belongs to.

use std::{cmp::Reverse, sync::Arc};

use super::{Format, Misread, Record, Wanted, is_blank, text_of};
use crate::{Row, Value, spelling::Spelling};

/// A title and notes may take this many rows.
const MAX_ROWS_ABOVE: usize = 50;

pub(super) struct Layout {
    pub columns: Arc<[String]>,
    roles: Vec<Role>,
    header: Vec<Value>,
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
        let widest = rows.iter().map(Record::filled).max().unwrap_or(0);
        let first_full = rows.iter().position(|row| row.filled() == widest).unwrap_or(0);
        let (count, Reverse(best)) =
            rows.iter().enumerate().map(|(index, row)| (self.count_in(row), Reverse(index))).max().unwrap_or_default();
        let has_figures = |row: &Record| row.cells.iter().any(|cell| text_of(cell).is_none_or(Spelling::is_figure));
        // One matching cell could be a title, or a value.
        let is_named =
            count > 1 || (count == 1 && (best == first_full || (best < first_full && rows[best].filled() > 1)));
        match self.format.header {
            Some(false) => Ok(None),
            _ if is_named => Ok(Some(best)),
            Some(true) => Ok(Some(first_full)),
            None if has_figures(&rows[0]) && rows[0].filled() > 1 => Ok(None),
            None if self.format.columns.is_empty() && self.wanted.any_header && !has_figures(&rows[first_full]) => {
                Ok(Some(first_full))
            }
            None if widest == 1 && has_figures(&rows[0]) => Ok(None),
            None => Err(Misread::NoHeader { line: rows[0].line, wanted: self.known().join(", ") }),
        }
    }
}

impl Layout {
    /// Also returns how many rows of the sample are no data.
    pub fn find(sample: &[Record], ragged: bool, format: &Format, wanted: &Wanted) -> Result<(Self, usize), Misread> {
        let names = Names::new(format, wanted);
        let Some(first) = sample.first() else { return Ok((Self::of(Vec::new(), Vec::new(), ragged, format)?, 0)) };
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
        Ok((Self::of(columns, header, ragged, format)?, found.map_or(0, |index| index + 1)))
    }

    fn of(names: Vec<String>, header: Vec<Value>, ragged: bool, format: &Format) -> Result<Self, Misread> {
        let (mut columns, mut roles) = (Vec::new(), Vec::new());
        for name in names {
            roles.push(match name {
                _ if format.ignore.iter().any(|ignored| words(ignored).concat() == words(&name).concat()) => {
                    Role::Ignored
                }
                _ if name.is_empty() => Role::Unnamed,
                _ if columns.contains(&name) => return Err(Misread::RepeatedColumn(name)),
                _ => {
                    columns.push(name);
                    Role::Column
                }
            });
        }
        // A header may end with delimiters that its rows do not have.
        while roles.pop_if(|role| *role == Role::Unnamed).is_some() {}
        Ok(Self { columns: columns.into(), roles, header, ragged })
    }

    /// Where in a record each of the columns is.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.roles.iter().enumerate().filter(|(_, role)| **role == Role::Column).map(|(place, _)| place)
    }

    /// As where files were joined, or a report has several pages.
    pub fn repeats_header(&self, record: &Record) -> bool {
        self.header.len() > 1 && record.cells == self.header
    }

    pub fn row(&self, Record { line, mut cells }: Record) -> Result<Row, Misread> {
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
    let letters =
        |text: &str| text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>();
    name == cell || (letters(name) == letters(cell) && !letters(name).is_empty())
}
