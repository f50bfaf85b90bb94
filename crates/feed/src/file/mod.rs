//! CSV, TSV and xlsx, as people save them.

mod decoding;
mod delimited;
mod layout;
mod quotes;
mod workbook;

use std::{
    collections::BTreeMap,
    io::{self, Read, Seek},
};

pub(crate) use decoding::decoded;
use serde::Deserialize;

use self::layout::Layout;
use crate::{
    Row, Value,
    spelling::{DateOrder, DecimalMark, Spelling},
};

/// How many rows are looked at for the header, the decimal mark and the order of dates.
const SAMPLE_ROWS: usize = 1000;

/// What is not set is found out, where the file leaves no doubt.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Format {
    /// A label of the Encoding Standard, such as `GBK`. UTF-8 without it.
    pub charset: Option<String>,
    pub delimiter: Option<char>,
    pub header: Option<bool>,
    /// Names for the file's columns, by position.
    pub columns: Vec<String>,
    /// From a header's name to a column's.
    pub rename: BTreeMap<String, String>,
    pub ignore: Vec<String>,
    /// The first visible one without it.
    pub sheet: Option<String>,
    pub keep_spaces: bool,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
}

impl Format {
    pub(crate) fn spelling(&self) -> Spelling {
        Spelling {
            decimal_mark: self.decimal_mark,
            date_order: self.date_order,
            short_years: self.date_order.is_some(),
        }
    }
}

/// The columns that the reader's caller knows.
#[derive(Default)]
pub struct Wanted {
    pub names: Vec<String>,
    /// Those that take numbers. No other column is asked for the decimal mark: `38,40` may be two sizes.
    pub numeric: Vec<String>,
    /// Whether a column that is not wanted is left out, and not handed on.
    pub ignore_others: bool,
    /// One of the names that a file without a header may leave out.
    pub optional: Option<String>,
    /// Whether a header may name none of them, because the rows are transformed.
    pub any_header: bool,
    /// Refuses a workbook that unpacks to more.
    pub max_unpacked_bytes: Option<u64>,
}

/// Why a file cannot be read. Where a setting would settle it, the text names it.
#[derive(Debug, thiserror::Error)]
pub enum Misread {
    #[error("{0}")]
    Io(io::Error),
    #[error("charset {0:?} is not known; write one such as UTF-8, GBK or windows-1252")]
    UnknownCharset(String),
    #[error("line {line} has bytes that are not {charset}; set charset to the file's own, or save it as UTF-8")]
    Charset { line: u64, charset: &'static str },
    #[error("its columns could be parted by {0:?} or by {1:?}; set delimiter")]
    Delimiter(char, char),
    #[error(
        "a quote that opens on line {line} does not close at the end of a cell; put quotes around that whole cell, and double those inside it"
    )]
    OpenQuote { line: u64 },
    #[error(
        "line {line} names none of the columns {wanted}; if it is a header, set rename, and if it is data, set header: false"
    )]
    NoHeader { line: u64, wanted: String },
    #[error(
        "it has no header, and {found} cells on line {line} for the columns {wanted}; name its columns with columns"
    )]
    Positions { line: u64, found: usize, wanted: String },
    #[error(
        "line {line} looks like data, but the header is on line {header}; remove what is above it, or set header: false"
    )]
    AboveHeader { line: u64, header: u64 },
    #[error("line {line} is a second header, with the columns in another order; load each part as a file of its own")]
    SecondHeader { line: u64 },
    #[error("the header names {0:?} twice")]
    RepeatedColumn(String),
    #[error(
        "row {line} has {found} cells, but the file has {columns} columns; put quotes around a cell that has the delimiter"
    )]
    Width { line: u64, found: usize, columns: usize },
    #[error("row {line} has a value in column {position}, which has no name; name it, or set ignore: [\"\"]")]
    Unnamed { line: u64, position: usize },
    #[error("row {line}, column {position} shows the error {error}")]
    Formula { line: u64, position: usize, error: String },
    #[error(
        "row {line}, column {position} is a formula that was never calculated; open the workbook in a spreadsheet program, and save it"
    )]
    Uncalculated { line: u64, position: usize },
    #[error("it is an .xls workbook, or has a password; save it as .xlsx without one, or as CSV")]
    OldWorkbook,
    #[error("it is not a whole .xlsx workbook: {0}")]
    Workbook(String),
    #[error("it has no such sheet; set sheet to one of {0:?}")]
    NoSheet(Vec<String>),
    #[error("it unpacks to more than {0} bytes")]
    TooLarge(u64),
}

impl From<io::Error> for Misread {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

/// A line of cells, before the header gives them names.
struct Record {
    line: u64,
    cells: Vec<Value>,
    /// By place. They count only in a column that is read.
    errors: Vec<(usize, Misread)>,
}

type Records<'a> = Box<dyn Iterator<Item = Result<Record, Misread>> + 'a>;

/// A file's rows. A cell is text, or in a workbook also a number. A row that is wrong does not end them.
/// A header's name is given as the wanted one that it matches, or else in lower case with underscores.
pub struct Sheet<'a> {
    /// What the file's first rows showed, with what was set.
    pub spelling: Spelling,
    layout: Layout,
    records: Records<'a>,
}

/// Opens a file, and hands its rows to `take`.
pub fn read<T>(
    mut file: impl Read + Seek,
    format: &Format,
    wanted: &Wanted,
    take: impl FnOnce(Sheet<'_>) -> T,
) -> Result<T, Misread> {
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start)?;
    file.rewind()?;
    match &start[..] {
        b"PK\x03\x04" => {
            workbook::with_records(file, format, wanted, |records| Sheet::new(records, true, format, wanted).map(take))?
        }
        b"\xd0\xcf\x11\xe0" => Err(Misread::OldWorkbook),
        _ => Sheet::new(delimited::records(decoded(file, format)?, format, wanted)?, false, format, wanted).map(take),
    }
}

impl<'a> Sheet<'a> {
    /// `ragged` says that a record leaves out the empty cells at its end.
    fn new(records: Records<'a>, ragged: bool, format: &Format, wanted: &Wanted) -> Result<Self, Misread> {
        let mut records = records
            .filter(|record| record.as_ref().ok().is_none_or(|record| record.filled() + record.errors.len() > 0));
        let mut sample: Vec<Record> = records.by_ref().take(SAMPLE_ROWS).collect::<Result<_, _>>()?;
        let (layout, rows_above) = Layout::find(&sample, ragged, format, wanted)?;
        sample.drain(..rows_above);
        let texts = |place: usize| {
            sample
                .iter()
                .filter_map(|record| text_of(record.cells.get(place)?))
                .filter(|text| !text.is_empty())
                .collect()
        };
        let spelling = format.spelling().learn(
            layout.places().zip(&*layout.columns).map(|(place, name)| (texts(place), wanted.numeric.contains(name))),
        );
        Ok(Self { spelling, layout, records: Box::new(sample.into_iter().map(Ok).chain(records)) })
    }

    pub fn ignored_columns(&self) -> &[String] {
        &self.layout.ignored
    }
}

impl Iterator for Sheet<'_> {
    type Item = Result<Row, Misread>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = self.records.find(|record| !record.as_ref().is_ok_and(|record| self.layout.is_no_data(record)))?;
        Some(record.and_then(|record| self.layout.row(record)))
    }
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !is_blank(cell)).count()
    }
}

fn text_of(cell: &Value) -> Option<&str> {
    if let Value::Text(text) = cell { Some(text) } else { None }
}

fn is_blank(cell: &Value) -> bool {
    text_of(cell).is_some_and(|text| trimmed(text).is_empty())
}

/// Also of a BOM where files were joined, of zero-width spaces, and of DOS's end-of-file mark.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || ['\u{feff}', '\u{200b}', '\u{1a}'].contains(&c))
}

fn text_cell(text: &str, format: &Format) -> Value {
    let text = if format.keep_spaces { text } else { trimmed(text) };
    Value::Text(if text.contains('\r') { text.replace("\r\n", "\n") } else { text.into() })
}
