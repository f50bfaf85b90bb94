//! Dates and times of day.

use jiff::{SignedDuration, civil::DateTime};
use serde::Deserialize;

use super::{Spelling, Unfit};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// A moment that had an offset is in UTC. Zeros are allowed in the date, as in MySQL.
#[derive(Debug, PartialEq)]
pub struct Moment {
    date: [i16; 3],
    clock: Clock,
}

#[derive(Debug, Default, PartialEq)]
struct Clock {
    time: [i16; 3],
    /// Without zeros at the end.
    fraction: String,
}

impl Spelling {
    pub fn moment(&self, text: &str) -> Result<Moment, Unfit> {
        let mut text = text.trim().to_ascii_lowercase();
        for (chinese, english) in [("上午", "am"), ("下午", "pm")] {
            text = if text.contains(chinese) { text.replace(chinese, " ") + english } else { text };
        }
        let (date, time) = text.split_at(
            text.find(':')
                .map_or(text.len(), |colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len()),
        );
        let date = date
            .strip_suffix('t')
            .filter(|rest| !time.is_empty() && rest.ends_with(|c: char| c.is_ascii_digit()))
            .unwrap_or(date);
        let date = read_date(date, self)?;
        if time.is_empty() {
            return Ok(Moment { date, clock: Clock::default() });
        }
        let (time, offset_s) = split_offset(time).ok_or(Unfit::NoDate)?;
        let clock = read_clock(time).filter(|clock| clock.time[0] < 24).ok_or(Unfit::NoDate)?;
        Moment { date, clock }.less(offset_s).ok_or(Unfit::NoDate)
    }

    /// A time of day, or a span of hours, with at most `scale` digits after the seconds.
    pub(crate) fn time(&self, text: &str, scale: usize) -> Result<String, Unfit> {
        let text = text.trim().to_ascii_lowercase();
        let (sign, text) = text.strip_prefix('-').map_or(("", &*text), |rest| ("-", rest));
        Ok(format!("{sign}{}", read_clock(text).ok_or(Unfit::NoDate)?.written(scale)?))
    }
}

/// `None` if it is no date; else the order, if only one would do.
pub(super) fn evidence(text: &str) -> Option<Option<DateOrder>> {
    let reads = |order: DateOrder| Spelling { date_order: Some(order), ..Spelling::default() }.moment(text).is_ok();
    match (reads(DateOrder::Dmy), reads(DateOrder::Mdy)) {
        (false, false) => None,
        (true, false) => Some(Some(DateOrder::Dmy)),
        (false, true) => Some(Some(DateOrder::Mdy)),
        (true, true) => Some(None),
    }
}

fn read_date(text: &str, spelling: &Spelling) -> Result<[i16; 3], Unfit> {
    let position = |names: &[&str], word: &str| names.iter().position(|name| word.len() >= 3 && name.starts_with(word));
    let words = text.split([' ', '-', '/', '.', ',', '年', '月', '日']);
    let mut words: Vec<&str> = words.filter(|word| !word.is_empty() && position(&WEEKDAYS, word).is_none()).collect();
    let number = |word: &str| {
        ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word).parse::<i16>().ok()
    };
    let named = |word: &str| position(&MONTHS, word).map(|index| index as i16 + 1);
    let full_year;
    if let [first, _, year] = &mut words[..]
        && let (true, ..=3, 2, Ok(short)) = (spelling.short_years, first.len(), year.len(), year.parse::<u16>())
    {
        full_year = (short + if short < 70 { 2000 } else { 1900 }).to_string();
        *year = &full_year;
    }
    let date = match words[..] {
        [digits] if digits.len() == 8 && digits.is_ascii() => {
            [number(&digits[..4]), number(&digits[4..6]), number(&digits[6..])]
        }
        [year, month, day] if year.len() == 4 && year.parse::<u16>().is_ok() => {
            [number(year), named(month).or(number(month)), number(day)]
        }
        [first, _, year] if year.len() == 2 && number(year).is_some() && named(first).or(number(first)).is_some() => {
            return Err(Unfit::ShortYear);
        }
        [_, _, year] if year.len() != 4 => return Err(Unfit::NoDate),
        [month, day, year] | [day, month, year] if named(month).is_some() => [number(year), named(month), number(day)],
        [first, second, year] => {
            let (first, second) = number(first).zip(number(second)).ok_or(Unfit::NoDate)?;
            let is_day_first = match spelling.date_order {
                Some(order) => order == DateOrder::Dmy,
                None if second > 12 => false,
                // Nobody who writes the month first parts a date with points.
                None if first > 12 || first == second || text.contains('.') => true,
                None => return Err(Unfit::AmbiguousDate),
            };
            if is_day_first {
                [number(year), Some(second), Some(first)]
            } else {
                [number(year), Some(first), Some(second)]
            }
        }
        _ => return Err(Unfit::NoDate),
    };
    match date {
        [Some(year @ 0..), Some(month @ 0..=12), Some(day @ 0..=31)] => Ok([year, month, day]),
        _ => Err(Unfit::NoDate),
    }
}

/// The time, and its offset from UTC in seconds.
fn split_offset(text: &str) -> Option<(&str, i64)> {
    let (time, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let time = ["z", "utc", "gmt"].iter().find_map(|zone| time.trim_end().strip_suffix(zone)).unwrap_or(time);
    let digits = offset.get(1..).unwrap_or("0");
    let (hours, minutes) = digits
        .split_once(':')
        .or_else(|| digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let (hours @ ..=14, minutes @ ..60) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?) else { return None };
    let seconds = i64::from(hours) * 3600 + i64::from(minutes) * 60;
    Some((time, if offset.starts_with('-') { -seconds } else { seconds }))
}

fn read_clock(text: &str) -> Option<Clock> {
    let text = text.trim();
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(word, hours)| Some((text.strip_suffix(word)?.trim_end(), hours)));
    let text = half.map_or(text, |(text, _)| text);
    let (text, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let parts: Vec<i16> = text.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (hour, minute, second) = match parts[..] {
        [hour @ 0..=838, minute @ 0..60] if fraction.is_empty() => (hour, minute, 0),
        [hour @ 0..=838, minute @ 0..60, second @ 0..60] if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            (hour, minute, second)
        }
        _ => return None,
    };
    let hour = half.map_or(Some(hour), |(_, hours)| (1..=12).contains(&hour).then_some(hour % 12 + hours))?;
    Some(Clock { time: [hour, minute, second], fraction: fraction.trim_end_matches('0').into() })
}

impl Clock {
    fn written(&self, scale: usize) -> Result<String, Unfit> {
        let Self { time: [hour, minute, second], fraction } = self;
        let point = if fraction.is_empty() { "" } else { "." };
        (fraction.len() <= scale)
            .then(|| format!("{hour:02}:{minute:02}:{second:02}{point}{fraction}"))
            .ok_or(Unfit::Rounded)
    }
}

impl Moment {
    fn less(self, seconds: i64) -> Option<Self> {
        if seconds == 0 {
            return Some(self);
        }
        let ([year, month, day], [hour, minute, second]) = (self.date, self.clock.time.map(|part| part as i8));
        let local = DateTime::new(year, month as i8, day as i8, hour, minute, second, 0).ok()?;
        let utc = local.checked_sub(SignedDuration::from_secs(seconds)).ok()?;
        let time = [utc.hour(), utc.minute(), utc.second()].map(i16::from);
        Some(Self { date: [utc.year(), utc.month().into(), utc.day().into()], clock: Clock { time, ..self.clock } })
    }

    fn day(&self) -> String {
        let [year, month, day] = self.date;
        format!("{year:04}-{month:02}-{day:02}")
    }

    pub fn as_date(&self) -> Result<String, Unfit> {
        (self.clock == Clock::default()).then(|| self.day()).ok_or(Unfit::TimeOfDay)
    }

    /// With at most `scale` digits after the seconds.
    pub fn as_date_and_time(&self, scale: usize) -> Result<String, Unfit> {
        Ok(format!("{} {}", self.day(), self.clock.written(scale)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_only_where_it_has_one_meaning() {
        let read = |text: &str| Spelling::default().moment(text).and_then(|moment| moment.as_date_and_time(3));
        for text in [
            "2024-08-31",
            "2024/8/31",
            "2024.08.31",
            "20240831",
            "2024年8月31日",
            "31.08.2024",
            "31/8/2024",
            "08/31/2024",
            "31-Aug-2024",
            "Aug 31, 2024",
            "Saturday, 31st August 2024",
            "2024-08-31T00:00:00.000Z",
            "8/31/2024 12:00 AM",
            "2024-08-31 08:00+08:00",
            "2024-08-31 05:30 GMT+5:30",
            "2024/8/31 上午12:00",
            "2024-08-30T19:30:00-0430",
        ] {
            assert_eq!(read(text).as_deref(), Ok("2024-08-31 00:00:00"), "{text}");
        }
        assert_eq!(read("01.02.2024 1:05:09.25 pm").as_deref(), Ok("2024-02-01 13:05:09.25"));
        assert_eq!(read("0000-00-00").as_deref(), Ok("0000-00-00 00:00:00"));
        for (text, why) in [
            ("01/02/2024", Unfit::AmbiguousDate),
            ("1/2/24", Unfit::ShortYear),
            ("13/13/2024", Unfit::NoDate),
            ("2024-08-31 25:00", Unfit::NoDate),
            ("2024-08-31 10:00 EST", Unfit::NoDate),
            ("45535", Unfit::NoDate),
            ("2024-08-31 00:00:00.0001", Unfit::Rounded),
        ] {
            assert_eq!(read(text), Err(why), "{text}");
        }
    }
}
