//! Selecting rows. It is always the binary protocol, because the text one rounds floats.

use std::{fmt::Write, sync::Arc};

use futures_util::{StreamExt, TryStreamExt};
use sqlx::{
    Arguments, AssertSqlSafe, Column, Decode, MySql, MySqlConnection, Row as _, Type, TypeInfo,
    error::BoxDynError,
    mysql::{MySqlArguments, MySqlRow, MySqlTypeInfo, MySqlValueRef},
};

use crate::{Error, Result, Row, Rows, Value};

type Decoder = Box<dyn Fn(MySqlValueRef<'_>, &[u8]) -> Result<Value, BoxDynError> + Send>;

pub(crate) fn bind<'v>(values: impl IntoIterator<Item = &'v Value>) -> Result<MySqlArguments> {
    let mut arguments = MySqlArguments::default();
    for value in values {
        let added = match value {
            Value::Null => arguments.add(None::<&str>),
            Value::Int(number) => arguments.add(number),
            Value::UInt(number) => arguments.add(number),
            Value::Float(number) => arguments.add(f64::from(*number)),
            Value::Double(number) => arguments.add(number),
            Value::Decimal(text) | Value::Text(text) => arguments.add(text.as_str()),
            Value::Bytes(bytes) => arguments.add(bytes.as_slice()),
        };
        added?;
    }
    Ok(arguments)
}

pub(crate) fn select<'a>(db: &'a mut MySqlConnection, sql: &str, parameters: &[Value]) -> Result<Rows<'a>> {
    select_with(db, sql, parameters, decoder)
}

/// For a configuration's selects, whose values go to columns of other types: a ZEROFILL integer is text, with its zeros.
pub(crate) fn select_as_shown<'a>(db: &'a mut MySqlConnection, sql: &str, parameters: &[Value]) -> Result<Rows<'a>> {
    select_with(db, sql, parameters, |column| match zero_filled_width(column) {
        Some(width) => {
            Box::new(move |raw, _| Ok(Value::Text(format!("{:0width$}", <u64 as Decode<MySql>>::decode(raw)?))))
        }
        None => decoder(column),
    })
}

/// sqlx gives a column's flags and width only in its serialized form.
fn zero_filled_width(column: &MySqlTypeInfo) -> Option<usize> {
    let details = serde_json::to_value(column).ok()?;
    let is_zero_filled = column.name().ends_with("INT UNSIGNED") && details["flags"].as_str()?.contains("ZEROFILL");
    details["max_size"].as_u64().filter(|_| is_zero_filled)?.try_into().ok()
}

fn select_with<'a>(
    db: &'a mut MySqlConnection,
    sql: &str,
    parameters: &[Value],
    decoder: fn(&MySqlTypeInfo) -> Decoder,
) -> Result<Rows<'a>> {
    let found = sqlx::query_with(AssertSqlSafe(sql), bind(parameters)?).persistent(false).fetch(db);
    let (mut shape, mut number) = (None, 0);
    let rows = found.map(move |found: sqlx::Result<MySqlRow>| {
        let found = found?;
        let (columns, decoders): &(Arc<[String]>, Vec<Decoder>) = shape.get_or_insert_with(|| {
            let columns = found.columns().iter();
            (
                columns.clone().map(|column| column.name().into()).collect(),
                columns.map(|column| decoder(column.type_info())).collect(),
            )
        });
        number += 1;
        let mut values = Vec::with_capacity(decoders.len());
        for (index, decode) in decoders.iter().enumerate() {
            let raw = found.try_get_raw(index)?;
            // Only NULL has no bytes. sqlx's own test for it is true of zero dates too.
            let value =
                <&[u8] as Decode<MySql>>::decode(raw.clone()).map_or(Ok(Value::Null), |bytes| decode(raw, bytes));
            let column = || Some(columns[index].clone());
            values.push(value.map_err(|why| Error::Row {
                row: number.to_string(),
                column: column(),
                problem: why.to_string(),
            })?);
        }
        Ok(Row { number, columns: columns.clone(), values })
    });
    Ok(rows.boxed())
}

pub(crate) async fn all(db: &mut MySqlConnection, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
    select(db, sql, parameters)?.try_collect().await
}

/// For what a server says of itself. NULL is the empty text.
pub(crate) async fn texts(db: &mut MySqlConnection, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
    let text = |value: Value| match value {
        Value::Null => String::new(),
        Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        other => other.to_string(),
    };
    Ok(all(db, sql, parameters).await?.into_iter().map(|row| row.values.into_iter().map(text).collect()).collect())
}

pub(crate) async fn number(db: &mut MySqlConnection, sql: &str, parameters: &[Value]) -> Result<u64> {
    let first = texts(db, sql, parameters).await?.into_iter().flatten().next();
    first.and_then(|text| text.parse().ok()).ok_or_else(|| sqlx::Error::RowNotFound.into())
}

fn decoder(column: &MySqlTypeInfo) -> Decoder {
    let decode: fn(MySqlValueRef<'_>, &[u8]) -> Result<Value, BoxDynError> = match column.name() {
        "FLOAT" => |raw, _| Ok(Value::Float(Decode::<MySql>::decode(raw)?)),
        "DOUBLE" => |raw, _| Ok(Value::Double(Decode::<MySql>::decode(raw)?)),
        "DECIMAL" => |_, bytes| Ok(Value::Decimal(str::from_utf8(bytes)?.into())),
        "DATE" => |_, bytes| Ok(Value::Text(moment(bytes, false))),
        "DATETIME" | "TIMESTAMP" => |_, bytes| Ok(Value::Text(moment(bytes, true))),
        "TIME" => |_, bytes| Ok(Value::Text(span(bytes))),
        name if name == "BIT" || name == "YEAR" || <u64 as Type<MySql>>::compatible(column) => {
            |raw, _| Ok(<u64 as Decode<MySql>>::decode(raw)?.into())
        }
        _ if <i64 as Type<MySql>>::compatible(column) => |raw, _| Ok(Value::Int(Decode::<MySql>::decode(raw)?)),
        name if name == "JSON" || name == "SET" || <str as Type<MySql>>::compatible(column) => {
            |_, bytes| Ok(str::from_utf8(bytes)?.into())
        }
        _ => |_, bytes| Ok(Value::Bytes(bytes.into())),
    };
    Box::new(decode)
}

/// The fields follow a length, and those at the end are left out if they are zero.
fn fields<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(1 + index).copied().unwrap_or(0))
}

fn moment(bytes: &[u8], with_time: bool) -> String {
    let [year_low, year_high, month, day, hour, minute, second, micros @ ..] = fields::<11>(bytes);
    let (year, mut text) = (u16::from_le_bytes([year_low, year_high]), String::with_capacity(26));
    let date = [("", (year / 100) as u8), ("", (year % 100) as u8), ("-", month), ("-", day)];
    let time = [(" ", hour), (":", minute), (":", second)];
    // By hand, since `format!` would be most of the cost of a row.
    for (separator, number) in date.into_iter().chain(time.into_iter().filter(|_| with_time)) {
        text.push_str(separator);
        text.extend([number / 10, number % 10].map(|digit| char::from(b'0' + digit)));
    }
    with_fraction(text, micros)
}

fn span(bytes: &[u8]) -> String {
    let [negative, days, _, _, _, hours, minutes, seconds, micros @ ..] = fields::<12>(bytes);
    let (sign, hours) = (if negative == 1 { "-" } else { "" }, u32::from(days) * 24 + u32::from(hours));
    with_fraction(format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"), micros)
}

fn with_fraction(mut text: String, micros: [u8; 4]) -> String {
    if micros != [0; 4] {
        write!(text, ".{:06}", u32::from_le_bytes(micros)).expect("a string takes any text");
    }
    text
}
