//! Whether a column would hold a value unchanged. Even a strict server rounds numbers, drops times and trims spaces.
//! Ranges and character sets are left to it.

use crate::{
    Value,
    schema::{Column, Kind},
    spelling::{Number, Spelling, Unfit},
};

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Database,
    /// People wrote it, and an empty cell is how they say NULL.
    File(Spelling),
}

/// Brings the value to the form that the server takes. After an error it is as it was.
pub(crate) fn fit(value: &mut Value, column: &Column, origin: &Origin) -> Result<(), Unfit> {
    let takes_text = matches!(column.kind, Kind::Text { .. } | Kind::Bytes { fixed_length: None });
    let is_null = match (&*value, origin) {
        (Value::Text(text), Origin::File(_)) if takes_text => text == "\\N" || (text.is_empty() && column.nullable),
        (Value::Text(text), Origin::File(_)) => ["", "\\N", "NULL"].contains(&text.as_str()),
        _ => value.is_null(),
    };
    if let (Value::Text(text), Origin::File(_), Kind::Text { .. } | Kind::Integer) = (&*value, origin, column.kind)
        && Spelling::is_shortened(text)
    {
        return Err(Unfit::Shortened);
    }
    let fitted = match is_null {
        true if column.nullable || column.is_counter => Some(Value::Null),
        true => return Err(Unfit::Null),
        false => convert(value, column, origin)?,
    };
    if let Some(fitted) = fitted {
        *value = fitted;
    }
    Ok(())
}

/// `None` if the value can go as it is.
fn convert(value: &Value, column: &Column, origin: &Origin) -> Result<Option<Value>, Unfit> {
    let spelling = if let Origin::File(spelling) = origin { *spelling } else { Spelling::default() };
    let number = |scale: Option<usize>| {
        let number = match (value, origin) {
            (Value::Text(text), Origin::File(_)) => spelling.number(text)?,
            _ => Number::plain(&value.to_string()).ok_or(Unfit::NoNumber)?,
        };
        match scale {
            Some(scale) if number.fraction().len() > scale => Err(Unfit::Rounded),
            _ => Ok(number),
        }
    };
    let text = || if let Value::Text(text) = value { std::borrow::Cow::from(text) } else { value.to_string().into() };
    Ok(match (column.kind, value) {
        (Kind::Integer, Value::Int(_) | Value::UInt(_))
        | (Kind::Bit, Value::Int(0..) | Value::UInt(_) | Value::Bytes(_))
        | (Kind::Float { scale: None } | Kind::Double { scale: None }, Value::Float(_))
        | (Kind::Double { scale: None }, Value::Double(_))
        | (Kind::Text { .. }, Value::Bytes(_))
        | (Kind::Other, _) => None,
        (Kind::Integer | Kind::Bit | Kind::Year, _) => {
            let whole = match number(Some(0)) {
                Ok(number) => number.whole().ok_or(Unfit::Range)?,
                Err(why) => truth(&text()).filter(|_| column.sql_type.contains("(1)")).ok_or(why)?,
            };
            match (column.kind, &whole) {
                (Kind::Year, Value::Int(0 | 1901..=2155))
                | (Kind::Integer, _)
                | (Kind::Bit, Value::Int(0..) | Value::UInt(_)) => Some(whole),
                _ => return Err(Unfit::Range),
            }
        }
        (Kind::Decimal { scale }, _) => Some(Value::Decimal(number(Some(scale))?.into())),
        (Kind::Float { scale: None }, &Value::Double(wide)) if f64::from(wide as f32) == wide => None,
        (Kind::Float { scale }, _) => Some(Value::Float(number(scale)?.as_float().ok_or(Unfit::Rounded)?)),
        (Kind::Double { scale }, _) => Some(Value::Double(number(scale)?.as_float().ok_or(Unfit::Rounded)?)),
        (Kind::Date, Value::Text(text)) if has_shape(text, "0000-00-00") => None,
        (Kind::DateTime { .. }, Value::Text(text)) if has_shape(text, "0000-00-00 00:00:00") => None,
        (Kind::Date, _) => Some(Value::Text(spelling.moment(&text())?.as_date()?)),
        (Kind::DateTime { scale }, _) => Some(Value::Text(spelling.moment(&text())?.as_date_and_time(scale)?)),
        (Kind::Time { scale }, _) => Some(Value::Text(spelling.time(&text(), scale)?)),
        (Kind::Bytes { fixed_length }, _) => {
            let bytes = if let Value::Bytes(bytes) = value { bytes.len() } else { text().len() };
            if fixed_length.is_some_and(|length| bytes != length) {
                return Err(Unfit::Length);
            }
            (!matches!(value, Value::Bytes(_))).then(|| Value::Bytes(text().into_owned().into()))
        }
        (Kind::Json | Kind::Choice, Value::Bytes(bytes)) => {
            let text = Value::from(str::from_utf8(bytes).map_err(|_| Unfit::NoText)?);
            convert(&text, column, origin)?.or(Some(text))
        }
        (Kind::Text { .. } | Kind::Json | Kind::Choice, _) => {
            check_text(&text(), column)?;
            (!matches!(value, Value::Text(_))).then(|| Value::Text(value.to_string()))
        }
    })
}

fn check_text(text: &str, column: &Column) -> Result<(), Unfit> {
    let counts_bytes = column.sql_type.ends_with("text") && column.charset.starts_with("utf8");
    match column.kind {
        Kind::Text { length } if text.len() > length && (counts_bytes || text.chars().count() > length) => {
            Err(Unfit::Length)
        }
        Kind::Text { .. } if text.ends_with(' ') && column.sql_type.starts_with("char") => Err(Unfit::TrailingSpace),
        Kind::Json if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() => Err(Unfit::NoJson),
        // The server would take a number for a member's position.
        Kind::Choice if text.trim().parse::<u64>().is_ok() && !column.sql_type.contains(&format!("'{text}'")) => {
            Err(Unfit::NoMember)
        }
        _ => Ok(()),
    }
}

fn truth(text: &str) -> Option<Value> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "y" | "是" => Some(Value::Int(1)),
        "false" | "no" | "n" | "否" => Some(Value::Int(0)),
        _ => None,
    }
}

/// In `shape`, 0 stands for any digit.
fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text
            .bytes()
            .zip(shape.bytes())
            .all(|(found, wanted)| found == wanted || (wanted == b'0' && found.is_ascii_digit()))
}
