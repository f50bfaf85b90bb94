//! Numbers, kept as digits so that none is rounded.

use std::{fmt::Display, str::FromStr};

use serde::Deserialize;

use super::{Spelling, Unfit};
use crate::Value;

const MAX_EXPONENT: usize = 400;
/// Passed over at either end of a number.
pub const CURRENCY_SIGNS: [char; 9] = ['$', '€', '£', '¥', '￥', '元', '₹', '₩', '₽'];
const THOUSANDS_MARKS: [char; 7] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// In its shortest plain form, such as `-12.5`.
#[derive(Clone, Debug, PartialEq)]
pub struct Number(String);

impl Spelling {
    pub fn number(&self, text: &str) -> Result<Number, Unfit> {
        if let Some(mark) = self.decimal_mark {
            return read(text, mark).ok_or_else(|| evidence(text).map_or(Unfit::NoNumber, |_| Unfit::OtherDecimalMark));
        }
        match (read(text, DecimalMark::Point), read(text, DecimalMark::Comma)) {
            (Some(one), Some(other)) if one != other => Err(Unfit::AmbiguousNumber),
            (one, other) => one.or(other).ok_or(Unfit::NoNumber),
        }
    }
}

/// `None` if it is no number; else the decimal mark, if only one would do.
pub(super) fn evidence(text: &str) -> Option<Option<DecimalMark>> {
    match (read(text, DecimalMark::Point), read(text, DecimalMark::Comma)) {
        (None, None) => None,
        (Some(_), None) => Some(Some(DecimalMark::Point)),
        (None, Some(_)) => Some(Some(DecimalMark::Comma)),
        (Some(_), Some(_)) => Some(None),
    }
}

fn read(text: &str, mark: DecimalMark) -> Option<Number> {
    let is_padding = |c: char| c.is_whitespace() || CURRENCY_SIGNS.contains(&c);
    let text = text.trim_matches(is_padding);
    // `12,-` is a price with no cents, and `12-` is an accountant's minus.
    let text = [",-", ".-", ",–", ".–"].iter().find_map(|end| text.strip_suffix(end)).unwrap_or(text);
    let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
    let negated = text.strip_prefix(['-', '−']).or_else(in_brackets).or_else(|| text.strip_suffix('-'));
    let digits = negated.or_else(|| text.strip_prefix('+')).unwrap_or(text).trim_matches(is_padding);
    let (digits, exponent) = digits
        .split_once(['e', 'E'])
        .map_or(Some((digits, 0)), |(digits, power)| Some((digits, power.parse().ok()?)))?;
    let mark = if mark == DecimalMark::Point { '.' } else { ',' };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    match whole.chars().find(|c| THOUSANDS_MARKS.contains(c)) {
        None => Number::of(negated.is_some(), whole, fraction, exponent),
        Some(separator) => Number::of(negated.is_some(), &ungrouped(whole, separator)?, fraction, exponent),
    }
}

/// Groups are of three digits, or in India of two before the last.
fn ungrouped(whole: &str, separator: char) -> Option<String> {
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3;
    let all_of = |length: usize| middle.iter().all(|group| group.len() == length);
    (is_grouped && (all_of(3) || (separator == ',' && first.len() < 3 && all_of(2)))).then(|| groups.concat())
}

impl Number {
    /// As programs write one: no thousands marks, and a point.
    pub fn plain(text: &str) -> Option<Self> {
        text.bytes()
            .all(|byte| b"0123456789.+-eE".contains(&byte))
            .then(|| read(text, DecimalMark::Point))?
            .filter(|_| !text.ends_with('-'))
    }

    fn of(negative: bool, whole: &str, fraction: &str, exponent: isize) -> Option<Self> {
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole)
            || !is_digits(fraction)
            || whole.len() + fraction.len() == 0
            || exponent.unsigned_abs() > MAX_EXPONENT
        {
            return None;
        }
        if exponent != 0 {
            let zeros = "0".repeat(exponent.unsigned_abs());
            let padded = [&zeros, whole, fraction, &zeros].concat();
            let (whole, fraction) = padded.split_at((zeros.len() + whole.len()).checked_add_signed(exponent)?);
            return Self::of(negative, whole, fraction, 0);
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let sign = if negative && whole.len() + fraction.len() > 0 { "-" } else { "" };
        Some(Self(
            [sign, if whole.is_empty() { "0" } else { whole }, if fraction.is_empty() { "" } else { "." }, fraction]
                .concat(),
        ))
    }

    pub(crate) fn fraction(&self) -> &str {
        self.0.split_once('.').map_or("", |(_, fraction)| fraction)
    }

    pub(crate) fn whole(&self) -> Option<Value> {
        self.0.parse().map(Value::Int).or_else(|_| self.0.parse().map(Value::UInt)).ok()
    }

    /// The nearest float, if it reads back as the same digits.
    pub(crate) fn as_float<Float: FromStr + Display>(&self) -> Option<Float> {
        let (float, places): (Float, usize) = (self.0.parse().ok()?, self.fraction().len().min(MAX_EXPONENT));
        (float.to_string() == self.0 || format!("{float:.places$}") == self.0).then_some(float)
    }
}

impl From<Number> for String {
    fn from(number: Number) -> Self {
        number.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_number_is_read_only_where_it_has_one_meaning() {
        for (text, wanted) in [
            ("1,234.50", Ok("1234.5")),
            ("1.234,50 €", Ok("1234.5")),
            ("1 234,5", Ok("1234.5")),
            ("1'234.5", Ok("1234.5")),
            ("12,34,567", Ok("1234567")),
            ("0,123", Ok("0.123")),
            ("1234.567", Ok("1234.567")),
            ("($7.00)", Ok("-7")),
            ("-0.0", Ok("0")),
            ("12,-", Ok("12")),
            ("12-", Ok("-12")),
            ("1.5E-3", Ok("0.0015")),
            ("12e3", Ok("12000")),
            ("1,234", Err(Unfit::AmbiguousNumber)),
            ("1.234", Err(Unfit::AmbiguousNumber)),
            ("1.2.3", Err(Unfit::NoNumber)),
            ("12%", Err(Unfit::NoNumber)),
            ("1e999999", Err(Unfit::NoNumber)),
            ("-", Err(Unfit::NoNumber)),
        ] {
            assert_eq!(Spelling::default().number(text).map(String::from), wanted.map(String::from), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_spelling_of_a_number_is_read_as_another(whole in 0..10_000_000u32, fraction in "[0-9]{0,4}", comma: bool, grouped: bool) {
            let (mark, point, separator) = if comma { (DecimalMark::Comma, ",", ".") } else { (DecimalMark::Point, ".", ",") };
            let digits = whole.to_string();
            let groups: Vec<&str> = digits.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap()).collect();
            let text = [&*groups.join(if grouped { separator } else { "" }), if fraction.is_empty() { "" } else { point }, &fraction].concat();
            let meant = Number::plain(&format!("{whole}.{fraction}")).unwrap();
            prop_assert_eq!(Spelling { decimal_mark: Some(mark), ..Spelling::default() }.number(&text), Ok(meant.clone()));
            prop_assert!([Ok(meant), Err(Unfit::AmbiguousNumber)].contains(&Spelling::default().number(&text)));
        }
    }
}
