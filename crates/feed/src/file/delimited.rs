//! Lines of text with a delimiter.

use std::{
    cmp::Reverse,
    io::{BufRead, Cursor, Read},
};

use csv::{ReaderBuilder, StringRecord, Terminator};

use super::{Format, Misread, Record, Records, Wanted, layout::Names, quotes::Checked, text_cell};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_BYTES: u64 = 64 << 10;

pub(super) fn records<'a>(
    mut text: impl BufRead + 'a,
    format: &'a Format,
    wanted: &Wanted,
) -> Result<Records<'a>, Misread> {
    let mut head = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut head)?;
    // With the other kinds of line end, the csv crate's line numbers would be off.
    let count = |end: &[u8]| head.windows(end.len()).filter(|bytes| *bytes == end).count();
    let line_end = if count(b"\r") - count(b"\r\n") > count(b"\n") { b'\r' } else { b'\n' };
    let delimiter = match (head.strip_prefix(b"sep="), format.delimiter) {
        // Excel's own way to say it.
        (Some(&[delimiter, b'\r' | b'\n', ..]), _) => head.drain(..5).next_back().unwrap_or(delimiter),
        (_, Some(delimiter)) => {
            u8::try_from(delimiter).ok().filter(u8::is_ascii).ok_or(Misread::Delimiter(delimiter, ','))?
        }
        (_, None) => find_delimiter(&head, line_end, format, wanted)?,
    };
    let text = Checked::new(Cursor::new(head).chain(text).chain(Cursor::new([line_end])), delimiter, line_end);
    let (mut reader, mut found) = (reader(text, delimiter, line_end), StringRecord::new());
    Ok(Box::new(std::iter::from_fn(move || match reader.read_record(&mut found) {
        Ok(false) => None,
        Ok(true) => {
            let line = if line_end == b'\n' { reader.position().line() - 1 } else { reader.position().record() };
            let last = found.len() - 1;
            let cell = |(index, text): (usize, &str)| {
                text_cell(unwrapped(text.strip_suffix('\r').filter(|_| index == last).unwrap_or(text)), format)
            };
            Some(Ok(Record { line, cells: found.iter().enumerate().map(cell).collect(), errors: Vec::new() }))
        }
        Err(error) => Some(Err(match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => Misread::Io(std::io::Error::other(format!("{other:?}"))),
        })),
    })))
}

fn reader<R: Read>(text: R, delimiter: u8, line_end: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .terminator(Terminator::Any(line_end))
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

/// Takes off `="007"`, by which an export keeps leading zeros from Excel, and quotes that follow a space.
fn unwrapped(cell: &str) -> &str {
    let inner = cell
        .strip_prefix("=\"")
        .or_else(|| cell.strip_prefix(" \""))
        .and_then(|rest| rest.trim_end().strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(cell)
}

/// The one under which a row names the most columns; then the one that gives the most rows one width.
fn find_delimiter(head: &[u8], line_end: u8, format: &Format, wanted: &Wanted) -> Result<u8, Misread> {
    let names = Names::new(format, wanted);
    let mut scores = DELIMITERS.map(|delimiter| {
        let rows: Vec<StringRecord> = reader(head, delimiter, line_end).into_records().flatten().collect();
        let named = rows
            .iter()
            .take(50)
            .map(|row| row.iter().filter(|cell| names.find(cell).is_some()).count())
            .max()
            .unwrap_or(0);
        let mut widths: Vec<usize> = rows.iter().map(StringRecord::len).filter(|&width| width > 1).collect();
        widths.sort_unstable();
        let usual = widths.chunk_by(|one, other| one == other).max_by_key(|same| same.len()).unwrap_or_default();
        // A file of one column has a header of one name, whatever its cells hold.
        let is_split =
            named != 1 || rows.iter().any(|row| row.len() > 1 && row.iter().any(|cell| names.find(cell).is_some()));
        let fits = usual.first().is_some_and(|&width| names.by_position(width).is_some());
        ((named, if is_split { usual.len() } else { 0 }, fits && is_split, usual.is_empty()), delimiter)
    });
    scores.sort_by_key(|(score, _)| Reverse(*score));
    match scores {
        [(best, one), (second, other), ..] if best == second && best.1 > 0 => {
            Err(Misread::Delimiter(one.into(), other.into()))
        }
        [(_, delimiter), ..] => Ok(delimiter),
    }
}
