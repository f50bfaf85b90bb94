//! Checks on what people type.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr, time::Duration};

/// A field that is wrong, and what it must be.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Invalid {
    pub field: String,
    pub message: String,
}

impl Invalid {
    pub fn new(field: &str, message: impl Display) -> Self {
        Self { field: field.into(), message: message.to_string() }
    }

    pub fn unless_within<T: PartialOrd + Display>(field: &str, value: T, range: RangeInclusive<T>) -> Result<(), Self> {
        let wrong = || Self::new(field, format_args!("must be from {} to {}", range.start(), range.end()));
        range.contains(&value).then_some(()).ok_or_else(wrong)
    }
}

/// One line of text without its surrounding spaces.
pub fn line(field: &str, text: &str, max_chars: usize) -> Result<String, Invalid> {
    let text = text.trim();
    if text.contains(char::is_control) {
        return Err(Invalid::new(field, "must not contain control characters"));
    }
    if !(1..=max_chars).contains(&text.chars().count()) {
        return Err(Invalid::new(field, format_args!("must have from 1 to {max_chars} characters")));
    }
    Ok(text.into())
}

/// Part of a list, and the cursor for the next part if there is one.
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<u64>,
}

impl<T> Page<T> {
    /// `items` were fetched with room for one more than `limit`.
    pub fn of(mut items: Vec<T>, limit: u32, id: impl Fn(&T) -> u64) -> Self {
        let more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Self { next: items.last().filter(|_| more).map(id), items }
    }
}

/// So many in a window, written `5/5s`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: u32,
    pub window: Duration,
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (count, window) = text.split_once('/')?;
            let rate = Self { count: count.trim().parse().ok()?, window: humantime::parse_duration(window).ok()? };
            let windows = Duration::from_millis(1)..=Duration::from_secs(86_400);
            (rate.count > 0 && windows.contains(&rate.window)).then_some(rate)
        };
        parse().ok_or("write a count and a window of at most a day, such as 5/5s or 100/1m")
    }
}
