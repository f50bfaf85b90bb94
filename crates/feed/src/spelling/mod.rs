//! Numbers and dates as people write them. What could be read in two ways is never guessed.

mod date;
mod number;

pub use date::{DateOrder, Moment};
pub use number::{CURRENCY_SIGNS, DecimalMark, Number};

/// One file's habits. Where one is not known, only values that do not depend on it can be read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spelling {
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// Whether a year may have two digits, for 1970 to 2069.
    pub short_years: bool,
}

/// Why a value cannot be stored. Each text goes after the value.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unfit {
    #[error("cannot be stored, since the column needs a value")]
    Null,
    #[error("is not a number")]
    NoNumber,
    #[error("could have a decimal mark or a thousands mark; set decimal_mark to \".\" or \",\"")]
    AmbiguousNumber,
    #[error("has another decimal mark than the rest of the file, or than decimal_mark says")]
    OtherDecimalMark,
    #[error("is a long number that a spreadsheet has shortened; format that column as text, and enter it again")]
    Shortened,
    #[error("would lose its trailing spaces")]
    TrailingSpace,
    #[error("would be rounded")]
    Rounded,
    #[error("is out of range")]
    Range,
    #[error("is not a date or time; write it like 2024-01-31 14:30:00")]
    NoDate,
    #[error("could begin with the day or with the month; set date_order to dmy or mdy")]
    AmbiguousDate,
    #[error("has a year of two digits; write it in full, or set date_order to dmy or mdy")]
    ShortYear,
    #[error("would lose its time of day")]
    TimeOfDay,
    #[error("has the wrong length for the column")]
    Length,
    #[error("is not UTF-8 text")]
    NoText,
    #[error("is not JSON")]
    NoJson,
    #[error("is none of the column's values")]
    NoMember,
}

impl Spelling {
    /// Fills in what is not set from `columns` of sample cells, where those agree. Only a column that takes and has nothing but
    /// numbers, or nothing but dates, is heard.
    pub(crate) fn learn<'a>(self, columns: impl Iterator<Item = (Vec<&'a str>, bool)>) -> Self {
        let (mut marks, mut orders) = (Vec::new(), Vec::new());
        for (cells, is_numeric) in columns {
            marks.extend(
                cells
                    .iter()
                    .filter(|_| is_numeric)
                    .map(|cell| number::evidence(cell))
                    .collect::<Option<Vec<_>>>()
                    .into_iter()
                    .flatten()
                    .flatten(),
            );
            orders.extend(
                cells
                    .iter()
                    .map(|cell| date::evidence(cell))
                    .collect::<Option<Vec<_>>>()
                    .into_iter()
                    .flatten()
                    .flatten(),
            );
        }
        Self {
            decimal_mark: self.decimal_mark.or(unanimous(marks)),
            date_order: self.date_order.or(unanimous(orders)),
            ..self
        }
    }

    /// Whether it looks like `4.00638E+12`, which is what Excel makes of a barcode.
    pub fn is_shortened(text: &str) -> bool {
        text.len() <= 12
            && text.split_once("E+").is_some_and(|(digits, power)| {
                power.len() == 2 && digits.contains(['.', ',']) && number::evidence(text).is_some()
            })
    }

    /// Whether it is a number or a date in any spelling, and so no name of a column.
    pub(crate) fn is_figure(cell: &str) -> bool {
        number::evidence(cell).is_some() || date::evidence(cell).is_some()
    }
}

fn unanimous<T: PartialEq>(mut votes: Vec<T>) -> Option<T> {
    votes.dedup();
    votes.pop().filter(|_| votes.is_empty())
}
