//! Times as exports and spreadsheets spell them.

use std::str::FromStr;
use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::events::{Timestamp, vocabulary};
use crate::text::shorten;

vocabulary! {
    /// What comes first in a date like 03/04/2026.
    DateOrder {
        DayFirst = "day-first",
        MonthFirst = "month-first",
        /// For a year of two digits. One of four is told by its length.
        YearFirst = "year-first",
    }
}

/// The zone of times that name none: `UTC`, an offset like `+02:00`, or a name like `Europe/Berlin`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone(String, TimeZone);

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let zone = offset(name).map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok());
        let unknown =
            || format!("{name:?} is not a time zone; write it like UTC, +02:00 or Europe/Berlin");
        zone.map(|zone| Self(name.to_owned(), zone)).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.0
    }
}

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix) (?:^|[T\s,]) (?<hour>\d{1,2}):(?<minute>\d\d) (?::(?<second>\d\d) (?:[.,](?<fraction>\d{1,9}))?)?
          \s* (?:(?<half>[ap])\.?m\.?)? \s* (?<zone>(?:Z|UTC|GMT)?(?:[+-]\d\d?(?::?\d\d)?)?) \s* (?:\(.*\))? $",
    )
    .expect("a valid pattern")
});
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// A time as it is written.
pub enum Written {
    Instant(Timestamp),
    /// With no zone.
    Local(DateTime),
    /// With letters such as CET, which several zones share.
    Lettered(DateTime, String),
}

impl Written {
    pub fn in_zone(self, zone: Option<&Zone>) -> Result<Timestamp, String> {
        match self {
            Self::Instant(time) => Ok(time),
            Self::Lettered(local, letters) => {
                // In the hour that autumn repeats, the letters say which of the two is meant.
                let readings = zone.into_iter().flat_map(|Zone(_, zone)| {
                    let both = zone.to_ambiguous_timestamp(local);
                    let fits = |it: &jiff::Timestamp| {
                        zone.to_offset_info(*it).abbreviation().eq_ignore_ascii_case(&letters)
                    };
                    [both.earlier(), both.later()].into_iter().flatten().find(fits)
                });
                readings.map(|it| Timestamp(it.as_microsecond())).next().ok_or_else(|| {
                    format!("it names its zone by letters, {letters}, that several zones share; say which with --time-zone, such as Europe/Berlin")
                })
            }
            Self::Local(local) => (zone.map_or(&TimeZone::UTC, |it| &it.1).to_timestamp(local))
                .map(|it| Timestamp(it.as_microsecond()))
                .map_err(|error| error.to_string()),
        }
    }
}

/// A time in JSON, which must need no guess.
pub fn instant(text: &str) -> Result<Timestamp, String> {
    match parse(text, None) {
        Ok(Written::Instant(time)) => Ok(time),
        _ => text.parse(),
    }
}

pub fn parse(text: &str, order: Option<DateOrder>) -> Result<Written, String> {
    let text = text.trim();
    if let Some(written) = text.parse().ok().map(Written::Instant).or_else(|| counted(text)) {
        return Ok(written);
    }
    let fault = |reason: &str| format!("{:?} {reason}", shorten(text, 60));
    let unreadable = || fault("is not a date; write it like 2026-03-01T09:00:00Z");
    let clock = CLOCK.captures(text);
    if let Some((local, zone)) = text.rsplit_once(' ').filter(|_| clock.is_none())
        && CLOCK.is_match(local)
        && zone.chars().all(char::is_alphabetic)
    {
        return Ok(match parse(local, order)? {
            Written::Local(local) => Written::Lettered(local, shorten(zone, 10).into()),
            written => written,
        });
    }
    let day = &text[..clock.as_ref().map_or(text.len(), |it| it.get_match().start())];
    let date = match (date(day, DateOrder::DayFirst), date(day, DateOrder::MonthFirst), order) {
        (.., Some(order)) => date(day, order),
        (Some(one), Some(other), None) if one != other => {
            return Err(fault(&format!(
                "could be {one} or {other}; say which with --date-order day-first or month-first"
            )));
        }
        (one, other, None) => one.or(other),
    };
    let time = clock.as_ref().map_or(Some(Time::midnight()), time_of_day);
    let local = date.zip(time).map(|(date, time)| date.to_datetime(time)).ok_or_else(unreadable)?;
    match clock.and_then(|it| offset(&it["zone"])) {
        Some(offset) => offset
            .to_timestamp(local)
            .map(|it| Written::Instant(Timestamp(it.as_microsecond())))
            .map_err(|_| unreadable()),
        None => Ok(Written::Local(local)),
    }
}

/// The order that a date shows, if only one makes sense of it.
pub fn evident_order(text: &str) -> Option<DateOrder> {
    let mut fitting = [DateOrder::DayFirst, DateOrder::MonthFirst]
        .into_iter()
        .filter(|&order| parse(text, Some(order)).is_ok());
    fitting.next().filter(|_| fitting.next().is_none())
}

/// Whether it opens with three numbers of two digits, as both 25/03/14 and 14/03/25 do.
pub fn may_start_with_its_year(text: &str) -> bool {
    let parts: Vec<_> =
        text.split([' ', 'T']).next().unwrap_or_default().split(['/', '-']).collect();
    parts.len() == 3 && parts.iter().all(|part| part.len() == 2 && part.parse::<u8>().is_ok())
}

/// A bare number: a spreadsheet's days, or seconds or their fractions since 1970.
fn counted(text: &str) -> Option<Written> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    let micros = match number {
        20_000.0..80_000.0 => {
            let seconds = jiff::SignedDuration::from_secs((number * 86_400.0).round() as i64);
            return jiff::civil::datetime(1899, 12, 30, 0, 0, 0, 0)
                .checked_add(seconds)
                .ok()
                .map(Written::Local);
        }
        1e8..1e11 => number * 1e6,
        1e11..1e14 => number * 1e3,
        1e14..1e17 => number,
        1e17..9e18 => number / 1e3,
        _ => return None,
    };
    Some(Written::Instant(Timestamp(micros.round() as i64)))
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    if let Ok(date) = text.parse() {
        return Some(date);
    }
    let text = text.to_lowercase();
    let parts = text.split(|it: char| !it.is_alphanumeric());
    let mut parts: Vec<_> = parts
        .filter(|part| !part.is_empty() && !WEEKDAYS.iter().any(|it| part.starts_with(it)))
        .collect();
    let named = parts
        .iter()
        .enumerate()
        .find_map(|(at, part)| Some((at, MONTHS.iter().position(|it| part.starts_with(it))?)));
    if let Some((at, _)) = named {
        parts.remove(at);
    }
    // "22nd".
    parts.iter_mut().for_each(|part| *part = part.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']));
    let number = |part: &str| part.parse::<i16>().ok();
    let (year, month, day) = match (&parts[..], named.map(|(_, month)| month as i16 + 1)) {
        (&[year, day], Some(month)) if year.len() == 4 => (year, month, day),
        (&[day, year], Some(month)) => (year, month, day),
        (&[year, month, day], None) if year.len() == 4 || order == DateOrder::YearFirst => {
            (year, number(month)?, day)
        }
        // Nobody puts the month first between dots.
        (&[day, month, year], None) if order == DateOrder::DayFirst || text.contains('.') => {
            (year, number(month)?, day)
        }
        (&[month, day, year], None) => (year, number(month)?, day),
        _ => return None,
    };
    let year = number(year).map(|it| if year.len() <= 2 { it + 2000 } else { it })?;
    Date::new(year, month.try_into().ok()?, number(day)?.try_into().ok()?).ok()
}

fn time_of_day(clock: &regex::Captures) -> Option<Time> {
    let part = |name| clock.name(name).map_or(Some(0), |it| it.as_str().parse::<i8>().ok());
    let hour = match clock.name("half").map(|it| it.as_str().eq_ignore_ascii_case("p")) {
        Some(is_afternoon) => {
            part("hour").filter(|hour| *hour <= 12)? % 12 + if is_afternoon { 12 } else { 0 }
        }
        None => part("hour")?,
    };
    let nanoseconds = format!("{:0<9}", clock.name("fraction").map_or("", |it| it.as_str()));
    Time::new(hour, part("minute")?, part("second")?, nanoseconds.parse().ok()?).ok()
}

fn offset(zone: &str) -> Option<Offset> {
    let zone = zone.to_uppercase();
    let signed = ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name));
    if signed == Some("") {
        return Some(Offset::UTC);
    }
    let (sign, digits) = signed.unwrap_or(&zone).split_at_checked(1)?;
    let digits = digits.replace(':', "");
    let number = i32::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
    Offset::from_seconds(minutes * 60 * [("+", 1), ("-", -1)].iter().find(|it| it.0 == sign)?.1)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_time_reads_the_same() {
        for spelling in [
            "22/Sep/25 9:26 PM",
            "22/SEP/2025 21:26",
            "2025-09-22 21:26:00",
            "2025/09/22 21:26",
            "9/22/2025 9:26:00 pm",
            "22.09.2025, 21:26",
            "September 22nd, 2025 9:26\u{202f}PM",
            "Mon Sep 22 2025 23:26:00 GMT+0200 (CEST)",
            "2025-09-23T06:26:00.000+0900",
            "1758576360",
            "1758576360000",
            "45922.89305556",
        ] {
            let time = parse(spelling, None).and_then(|it| it.in_zone(None));
            assert_eq!(
                time.map(|it| it.to_string()).as_deref(),
                Ok("2025-09-22T21:26:00Z"),
                "{spelling}"
            );
        }
    }
}
