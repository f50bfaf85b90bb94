//! Groups: the unit of eviction. A query belongs to one, and a row to one for each grouping column.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Cell, Column};

const MAX_FOLDED_BYTES: usize = 64;

/// Rare characters that collations take as equal to others in ways that `fold` does not follow: combining letters,
/// CJK radicals, and parts of Arabic, Syriac, Tibetan, Georgian, runes and a few more.
#[rustfmt::skip]
const UNFOLDABLE: [(u32, u32); 20] = [
    (0x018d, 0x018d), (0x0345, 0x0345), (0x0363, 0x036f), (0x037a, 0x037a), (0x0674, 0x0674), (0x06e5, 0x06e6),
    (0x06fe, 0x083f), (0x0f00, 0x0fff), (0x10a0, 0x10cf), (0x16a0, 0x16ff), (0x1a20, 0x1aaf), (0x1c90, 0x1cff),
    (0x1dc0, 0x1dff), (0x2d00, 0x2d2f), (0x2de0, 0x2dff), (0x2e80, 0x2eff), (0x31a0, 0x31bf), (0x31f0, 0x31ff),
    (0xa640, 0xa69f), (0xa8e0, 0xa8ff),
];

/// The queries of one table that ask for one value of one column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Group(pub(crate) String);

impl Group {
    /// The group of queries that any row may affect.
    pub fn whole_table() -> Self {
        Self("*".into())
    }

    /// The group of text that may equal any other. Every write evicts it, and a write of such text evicts every group.
    pub fn unsure() -> Self {
        Self("?".into())
    }

    pub fn of(column: &str, value: &impl Column) -> Self {
        Self::of_cell(column, &value.cell())
    }

    pub(crate) fn of_cell(column: &str, cell: &Cell) -> Self {
        match cell {
            Cell::Null => Self::of_text(column, None),
            Cell::Integer(number) => Self::of_text(column, Some(&number.to_string())),
            Cell::Text(text) => Self::of_text(column, Some(text)),
        }
    }

    pub(crate) fn of_text(column: &str, text: Option<&str>) -> Self {
        let unfoldable = |letter: char| UNFOLDABLE.iter().any(|&(first, last)| (first..=last).contains(&letter.into()));
        if text.is_some_and(|text| !text.is_ascii() && text.contains(unfoldable)) {
            return Self::unsure();
        }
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
    let (start, limit) = (name.len(), name.len() + MAX_FOLDED_BYTES);
    let mut push = |ascii: &str| {
        for letter in ascii.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()) {
            // Some collations read ß as "s", others as "ss". An outside writer may pad a number with zeros.
            let ignored = (letter == 's' && name.ends_with('s')) || (letter == '0' && name.len() == start);
            if name.len() < limit && !ignored {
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
