//! One sheet of an xlsx workbook, a row at a time.

use std::{
    collections::HashSet,
    fmt::Display,
    io::{self, Read, Seek},
};

use calamine::{DataRef, ExcelDateTime, Reader, SheetVisible, Style, Xlsx};

use super::{Format, Misread, Record, Records, Wanted, text_cell};
use crate::{Value, spelling::Number};

const MAX_COLUMNS: usize = 16_384;
const MAX_SETTINGS_BYTES: u64 = 64 << 20;
const EXACT_BELOW: f64 = (1u64 << 53) as f64;

pub(super) fn with_records<T>(
    mut file: impl Read + Seek,
    format: &Format,
    wanted: &Wanted,
    take: impl FnOnce(Records<'_>) -> T,
) -> Result<T, Misread> {
    if let Some(limit) = wanted.max_unpacked_bytes {
        check_size(&mut file, limit)?;
    }
    let awaits_calculation = awaits_calculation(&mut file)?;
    let mut workbook = Xlsx::new(file).map_err(damaged)?;
    let is_chosen =
        |name: &str, visible| format.sheet.as_ref().map_or(visible == SheetVisible::Visible, |wanted| wanted == name);
    let sheet = workbook
        .sheets_metadata()
        .iter()
        .find(|sheet| is_chosen(&sheet.name, sheet.visible))
        .map(|sheet| sheet.name.clone());
    let sheet = sheet.ok_or_else(|| Misread::NoSheet(workbook.sheet_names()))?;
    // The reader gives a cell's formula or its style, so the formulas take a pass of their own.
    let (mut formulas, mut uncalculated) = (workbook.worksheet_cells_reader(&sheet).map_err(damaged)?, HashSet::new());
    while let Some(cell) = formulas.next_cell_with_formula().map_err(damaged)? {
        let has_no_result = cell.value == DataRef::Empty || (awaits_calculation && cell.value == DataRef::Float(0.0));
        uncalculated.extend((cell.formula.is_some() && has_no_result).then_some(cell.pos));
    }
    drop(formulas);
    let mut reader = workbook.worksheet_cells_reader(&sheet).map_err(damaged)?;
    let masks: Vec<Option<String>> = reader.styles().iter().map(code_mask).collect();
    let mut cells = std::iter::from_fn(|| reader.next_cell_with_style_id().transpose()).fuse().peekable();
    let records = std::iter::from_fn(|| {
        let row = match cells.peek()? {
            Ok((cell, _)) => cell.get_position().0,
            Err(error) => return Some(Err(damaged(error))),
        };
        let mut record = Record { line: u64::from(row) + 1, cells: Vec::new(), errors: Vec::new() };
        while let Some(Ok((cell, style))) =
            cells.next_if(|next| next.as_ref().is_ok_and(|(cell, _)| cell.get_position().0 == row))
        {
            let position = (cell.get_position().1 as usize).min(MAX_COLUMNS);
            match value(cell.get_value(), masks.get(style).and_then(Option::as_deref), format) {
                _ if uncalculated.contains(&cell.get_position()) => {
                    record.errors.push((position, Misread::Uncalculated { line: record.line, position: position + 1 }))
                }
                Ok(Value::Null) => {}
                Ok(value) => {
                    record.cells.resize(record.cells.len().max(position + 1), "".into());
                    record.cells[position] = value;
                }
                Err(error) => record
                    .errors
                    .push((position, Misread::Formula { line: record.line, position: position + 1, error })),
            }
        }
        Some(Ok(record))
    });
    Ok(take(Box::new(records)))
}

/// Libraries that write workbooks cannot calculate. They give each formula a result of 0, and ask the next reader to.
fn awaits_calculation(file: &mut (impl Read + Seek)) -> Result<bool, Misread> {
    let (mut archive, mut text) = (zip::ZipArchive::new(&mut *file).map_err(damaged)?, String::new());
    if let Ok(part) = archive.by_name("xl/workbook.xml") {
        part.take(MAX_SETTINGS_BYTES).read_to_string(&mut text).map_err(damaged)?;
    }
    file.rewind()?;
    Ok(text.contains("fullCalcOnLoad=\"1\""))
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

/// A format such as `00000`, `000-000` or `"A"0000` is how a sheet shows a number as a code. In the mask that this
/// gives, NUL stands for a digit.
fn code_mask(style: &Style) -> Option<String> {
    let (mut mask, mut code) = (String::new(), style.number_format.as_ref()?.format_code.split(';').next()?.chars());
    while let Some(c) = code.next() {
        match c {
            '0' => mask.push('\0'),
            '-' | ' ' => mask.push(c),
            '\\' => mask.extend(code.next()),
            '"' => mask.extend(code.by_ref().take_while(|&c| c != '"')),
            _ => return None,
        }
    }
    Some(mask).filter(|mask| mask.matches('\0').count() > 1)
}

fn masked(number: f64, mask: &str) -> String {
    let width = mask.matches('\0').count();
    let digits = format!("{number:0width$}");
    // The first place takes the digits that are too many.
    let (first, rest) = digits.split_at(digits.len() - width + 1);
    let mut rest = rest.chars();
    mask.replacen('\0', first, 1).chars().map(|c| if c == '\0' { rest.next().unwrap_or(c) } else { c }).collect()
}

fn value(cell: &DataRef<'_>, mask: Option<&str>, format: &Format) -> Result<Value, String> {
    Ok(match *cell {
        DataRef::Empty => Value::Null,
        DataRef::Bool(truth) => Value::Int(truth.into()),
        DataRef::Int(number) => Value::Int(number),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < EXACT_BELOW => match mask {
            Some(mask) if number >= 0.0 => Value::Text(masked(number, mask)),
            _ => Value::Int(number as i64),
        },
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
