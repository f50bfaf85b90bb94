//! Groups: the unit of eviction. A query belongs to one, and a row to one for each grouping column.

use serde::Serialize;
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

const MAX_FOLDED_BYTES: usize = 64;

/// The queries of one table that ask for one value of one column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Group(pub(crate) String);

impl Group {
    /// The group of queries that any row may affect.
    pub fn whole_table() -> Self {
        Self("*".into())
    }

    pub fn of(column: &str, value: &impl Serialize) -> Self {
        Self::of_value(column, &to_value(value))
    }

    pub(crate) fn of_value(column: &str, value: &Value) -> Self {
        match value {
            Value::Null => Self::of_text(column, None),
            Value::String(text) => Self::of_text(column, Some(text)),
            Value::Bool(flag) => Self::of_text(column, Some(if *flag { "1" } else { "0" })),
            other => Self::of_text(column, Some(&other.to_string())),
        }
    }

    pub(crate) fn of_text(column: &str, text: Option<&str>) -> Self {
        let mut name = String::with_capacity(column.len() + 1 + text.map_or(0, str::len));
        name.push_str(column);
        if let Some(text) = text {
            name.push('=');
            fold(text, &mut name);
        }
        Self(name)
    }
}

/// Texts that a collation takes as equal must share a group. Sharing one needlessly costs only a reload, because an
/// entry is still stored under its exact arguments. So this folds further than any language-neutral collation does.
fn fold(text: &str, name: &mut String) {
    let limit = name.len() + MAX_FOLDED_BYTES;
    let mut push = |ascii: &str| {
        for letter in ascii.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()) {
            // Some collations read ß as "s", others as "ss".
            if name.len() < limit && !(letter == 's' && name.ends_with('s')) {
                name.push(letter);
            }
        }
    };
    if text.is_ascii() {
        return push(text);
    }
    let letters = text.nfkd().filter(|&letter| !is_combining_mark(letter));
    for letter in letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase) {
        // The older collations take all characters outside the basic plane as equal.
        if letter.is_alphanumeric() && letter <= '\u{ffff}' {
            push(deunicode::deunicode_char(letter).unwrap_or_default());
        }
    }
}

/// The values of a column that pick the rows of a write.
#[derive(Clone, Debug, Default)]
pub struct Values(pub(crate) Vec<Value>);

impl Values {
    /// Takes one value, or a sequence of them.
    pub fn of(values: &impl Serialize) -> Self {
        match to_value(values) {
            Value::Array(many) => Self(many),
            one => Self(vec![one]),
        }
    }
}

fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("a grouping column is an integer, text, a flag or a plain enum")
}
