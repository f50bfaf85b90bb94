//! The shop's name, and how it writes and reads money and times.

use std::fmt::Display;

use iso_currency::Currency;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use time::OffsetDateTime;

use crate::domain::Money;

pub struct Locale {
    pub shop_name: String,
    pub currency: Currency,
    pub time_zone: TimeZone,
}

impl Locale {
    pub fn decimals(&self) -> usize {
        self.currency.exponent().unwrap_or(0).into()
    }

    /// `1234.50`, as it is typed.
    pub fn amount(&self, money: Money) -> String {
        let (decimals, unit) = (self.decimals(), 10_u64.pow(self.decimals() as u32));
        if decimals == 0 { money.to_string() } else { format!("{}.{:0decimals$}", money.0 / unit, money.0 % unit) }
    }

    /// `$1,234.50`.
    pub fn money(&self, money: Money) -> String {
        let (amount, symbol) = (self.amount(money), self.currency.symbol().symbol);
        let (whole, fraction) = amount.split_at(amount.find('.').unwrap_or(amount.len()));
        let symbol = if symbol == "¤" { self.currency.code() } else { &symbol };
        let space = if symbol.ends_with(char::is_alphabetic) { "\u{a0}" } else { "" };
        format!("{symbol}{space}{}{fraction}", grouped(whole))
    }

    /// Takes a point or a comma before the decimals. `1,234` is refused, since it could mean either.
    pub fn parse_amount(&self, typed: &str) -> Option<Money> {
        let (whole, fraction) = typed.trim().split_once(['.', ',']).unwrap_or((typed.trim(), ""));
        let ambiguous = typed.contains(',') && fraction.len() == 3;
        let digits = format!("{whole}{fraction:0<width$}", width = self.decimals());
        let plain = !whole.is_empty()
            && fraction.len() <= self.decimals()
            && digits.bytes().all(|digit| digit.is_ascii_digit());
        digits.parse().ok().filter(|_| plain && !ambiguous).map(Money)
    }

    pub fn zone_name(&self) -> &str {
        self.time_zone.iana_name().unwrap_or("UTC")
    }

    /// `pattern` is in `strftime`'s notation.
    pub fn time(&self, time: OffsetDateTime, pattern: &str) -> String {
        let instant = Timestamp::from_second(time.unix_timestamp()).unwrap_or(Timestamp::MAX);
        self.time_zone.to_datetime(instant).strftime(pattern).to_string()
    }

    /// `None` too for a time that the clocks skip or pass twice.
    pub fn parse_time(&self, typed: &str) -> Option<OffsetDateTime> {
        // jiff would ignore an offset, and take a bare date for midnight.
        let (_, clock) = typed.trim().split_once(['T', ' '])?;
        let local: DateTime = typed.trim().parse().ok().filter(|_| !clock.contains(['+', '-', '[']))?;
        let instant = self.time_zone.to_ambiguous_timestamp(local).unambiguous().ok()?;
        OffsetDateTime::from_unix_timestamp(instant.as_second()).ok()
    }
}

/// `1,234,567`.
pub fn grouped(number: impl Display) -> String {
    let digits = number.to_string();
    let groups: Vec<&str> = digits.as_bytes().rchunks(3).rev().flat_map(str::from_utf8).collect();
    groups.join(",")
}

#[cfg(test)]
mod tests {
    use time::macros::datetime;

    use super::*;

    fn locale(currency: Currency) -> Locale {
        Locale { shop_name: String::new(), currency, time_zone: TimeZone::get("Europe/Berlin").unwrap() }
    }

    #[test]
    fn amounts_are_written_and_read_in_the_currencys_minor_units() {
        let (dollars, yen) = (locale(Currency::USD), locale(Currency::JPY));
        assert_eq!(
            [dollars.money(Money(123_405)), dollars.money(Money(7)), yen.money(Money(1200))],
            ["$1,234.05", "$0.07", "¥1,200"]
        );
        for (typed, cents) in [("29", 2900), (" 29.9 ", 2990), ("29,90", 2990), ("0.07", 7)] {
            assert_eq!(dollars.parse_amount(typed), Some(Money(cents)));
        }
        for typed in ["", ".", "1,234", "1.234", "1,234.50", "-1", "+1", "1e3", "99999999999999999999"] {
            assert_eq!(dollars.parse_amount(typed), None, "{typed}");
        }
        assert_eq!([yen.parse_amount("1.5"), locale(Currency::KWD).parse_amount("1,234")], [None, None]);
    }

    #[test]
    fn times_are_in_the_shops_zone_and_one_that_is_skipped_or_repeated_is_refused() {
        let berlin = locale(Currency::EUR);
        assert_eq!(berlin.parse_time("2030-07-01T12:00"), Some(datetime!(2030-07-01 10:00 UTC)));
        assert_eq!(berlin.time(datetime!(2030-01-01 23:30 UTC), "%F %R"), "2030-01-02 00:30");
        for typed in ["2030-03-31T02:30", "2030-10-27T02:30", "2030-07-01", "2030-07-01T12:00+08:00", "soon"] {
            assert_eq!(berlin.parse_time(typed), None, "{typed}");
        }
    }
}
