//! Values and rows, as they travel from a source to a table.

use std::{fmt, sync::Arc};

use futures_util::stream::BoxStream;
use serde_json::Value as Json;

use crate::Result;

const SHOWN_CHARS: usize = 60;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Int(i64),
    /// Only above `i64::MAX`, when it comes from the feed.
    UInt(u64),
    Float(f32),
    Double(f64),
    /// Digits with an optional sign and point, such as `-12.50`.
    Decimal(String),
    /// Also dates and times, as MySQL writes them: zero dates are `0000-00-00`, and a TIMESTAMP is in UTC.
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// For messages: the line in a file, or the place in a result.
    pub number: u64,
    /// Rows of one source share it.
    pub columns: Arc<[String]>,
    pub values: Vec<Value>,
}

pub type Rows<'a> = BoxStream<'a, Result<Row>>;

impl Row {
    pub fn new<Name: Into<String>>(number: u64, cells: impl IntoIterator<Item = (Name, Value)>) -> Self {
        let (columns, values): (Vec<String>, _) = cells.into_iter().map(|(name, value)| (name.into(), value)).unzip();
        Self { number, columns: columns.into(), values }
    }

    pub fn get(&self, column: &str) -> Option<&Value> {
        self.cells().find(|(name, _)| same_name(name, column)).map(|(_, value)| value)
    }

    pub fn cells(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.columns.iter().map(String::as_str).zip(&self.values)
    }
}

/// As MySQL compares the names of columns.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 8,
        }
    }

    /// Short and on one line, for a message.
    pub fn shown(&self) -> String {
        let text = self.to_string();
        let mut shown: String = text.chars().take(SHOWN_CHARS).collect();
        if shown.len() < text.len() {
            shown.push('…');
        }
        if matches!(self, Self::Text(_)) { format!("{shown:?}") } else { shown }
    }

    /// Decimals are strings, so that they stay exact, and so are bytes, in hexadecimal.
    pub fn to_json(&self) -> Json {
        match *self {
            Self::Null => Json::Null,
            Self::Int(number) => number.into(),
            Self::UInt(number) => number.into(),
            Self::Float(_) | Self::Double(_) => self.to_string().parse::<f64>().ok().into(),
            _ => self.to_string().into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Int(number) => number.fmt(f),
            Self::UInt(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Decimal(text) | Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => {
                f.write_str("0x").and_then(|()| bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")))
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        number.try_into().map_or(Self::UInt(number), Self::Int)
    }
}

/// Arrays and objects become JSON text.
impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Int(truth.into()),
            Json::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(signed), _) => Self::Int(signed),
                (_, Some(unsigned)) => Self::UInt(unsigned),
                _ => number.as_f64().map_or(Self::Null, Self::Double),
            },
            Json::String(text) => Self::Text(text),
            nested => Self::Text(nested.to_string()),
        }
    }
}
