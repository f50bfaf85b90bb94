//! One sheet of an xlsx workbook, a row at a time.

use std::{
    fmt::Display,
    io::{self, Read, Seek},
};

use calamine::{DataRef, ExcelDateTime, Reader, SheetVisible, Style, Xlsx};

use super::{Format, Misread, Record, Records, Wanted, text_cell};
use crate::{Value, spelling::Number};

const MAX_COLUMNS: usize = 16_384;

pub(super) fn with_records<T>(
    mut file: impl Read + Seek,
    format: &Format,
    wanted: &Wanted,
    take: impl FnOnce(Records<'_>) -> T,
) -> Result<T, Misread> {
    if let Some(limit) = wanted.max_unpacked_bytes {
        check_size(&mut file, limit)?;
    }
    let mut workbook = Xlsx::new(file).map_err(damaged)?;
    let is_chosen =
        |name: &str, visible| format.sheet.as_ref().map_or(visible == SheetVisible::Visible, |wanted| wanted == name);
    let sheet = workbook
        .sheets_metadata()
        .iter()
        .find(|sheet| is_chosen(&sheet.name, sheet.visible))
        .map(|sheet| sheet.name.clone());
    let sheet = sheet.ok_or_else(|| Misread::NoSheet(workbook.sheet_names()))?;
    let mut reader = workbook.worksheet_cells_reader(&sheet).map_err(damaged)?;
    let widths: Vec<usize> = reader.styles().iter().map(zero_padded_width).collect();
    let mut cells = std::iter::from_fn(|| reader.next_cell_with_style_id().transpose()).fuse().peekable();
    let records = std::iter::from_fn(|| {
        let row = match cells.peek()? {
            Ok((cell, _)) => cell.get_position().0,
            Err(error) => return Some(Err(damaged(error))),
        };
        let mut record = Record { line: u64::from(row) + 1, cells: Vec::new() };
        let mut failure = None;
        while let Some(Ok((cell, style))) =
            cells.next_if(|next| next.as_ref().is_ok_and(|(cell, _)| cell.get_position().0 == row))
        {
            let position = (cell.get_position().1 as usize).min(MAX_COLUMNS);
            match value(cell.get_value(), widths.get(style).copied().unwrap_or(0), format) {
                Ok(Value::Null) => {}
                Ok(value) => {
                    record.cells.resize(record.cells.len().max(position + 1), "".into());
                    record.cells[position] = value;
                }
                Err(error) => failure = Some(Misread::Formula { line: record.line, position: position + 1, error }),
            }
        }
        Some(failure.map_or(Ok(record), Err))
    });
    Ok(take(Box::new(records)))
}

/// By unpacking, since the sizes that an archive states can be false.
fn check_size(file: &mut (impl Read + Seek), limit: u64) -> Result<(), Misread> {
    let (mut archive, mut total) = (zip::ZipArchive::new(&mut *file).map_err(damaged)?, 0);
    for index in 0..archive.len() {
        total += io::copy(&mut archive.by_index(index).map_err(damaged)?.take(limit - total + 1), &mut io::sink())
            .map_err(damaged)?;
        if total > limit {
            return Err(Misread::TooLarge(limit));
        }
    }
    Ok(file.rewind()?)
}

/// A format such as `00000` is how a sheet shows a number with leading zeros.
fn zero_padded_width(style: &Style) -> usize {
    let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
    if code.bytes().all(|byte| byte == b'0') { code.len() } else { 0 }
}

fn value(cell: &DataRef<'_>, width: usize, format: &Format) -> Result<Value, String> {
    Ok(match *cell {
        DataRef::Empty => Value::Null,
        DataRef::Bool(truth) => Value::Int(truth.into()),
        DataRef::Int(number) => Value::Int(number),
        DataRef::Float(number) if width > 1 && number >= 0.0 && number.fract() == 0.0 => {
            Value::Text(format!("{number:0width$}"))
        }
        // Excel shows 15 digits; the rest is the noise of binary fractions.
        DataRef::Float(number) => {
            Value::Decimal(Number::plain(&format!("{number:.14e}")).ok_or_else(|| number.to_string())?.into())
        }
        DataRef::DateTime(ref moment) => Value::Text(moment_text(moment)),
        DataRef::SharedString(text) => text_cell(text, format),
        DataRef::String(ref text) | DataRef::DateTimeIso(ref text) | DataRef::DurationIso(ref text) => {
            text_cell(text, format)
        }
        DataRef::Error(ref error) => return Err(error.to_string()),
    })
}

fn moment_text(moment: &ExcelDateTime) -> String {
    let clock = |millis: u64| {
        let time = format!("{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
        if millis.is_multiple_of(1000) { time } else { format!("{time}.{:03}", millis % 1000) }
    };
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock((moment.as_f64().abs() * 86_400_000.0).round() as u64));
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let millis = ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000 + u64::from(milli);
    let date = format!("{year:04}-{month:02}-{day:02}");
    if millis == 0 { date } else { format!("{date} {}", clock(millis)) }
}

fn damaged(error: impl Display) -> Misread {
    Misread::Workbook(error.to_string())
}
