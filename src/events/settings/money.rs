//! Budgets, and the prices of tokens.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::ToSpan;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::section;
use crate::events::{ModelUsage, Timestamp, limits, vocabulary};

section! {
    /// The most to spend in a period.
    Budgets {
        warn_share: f64 = 0.8,
        utc_offset_hours: f64 = 0.0,
        workspace: Limits = Limits::default(),
        repos: BTreeMap<String, Limits> = BTreeMap::new(),
        personas: BTreeMap<String, Limits> = BTreeMap::new(),
    }
}

section! {
    /// The budgets of one workspace, repository or persona.
    Limits {
        day_usd: Option<f64> = None,
        week_usd: Option<f64> = None,
        month_usd: Option<f64> = None,
    }
}

impl Limits {
    /// Those that are set.
    pub fn each(&self) -> impl Iterator<Item = (Period, f64)> {
        let all = [self.day_usd, self.week_usd, self.month_usd];
        Period::ALL.iter().zip(all).filter_map(|(&period, usd)| Some((period, usd?)))
    }
}

vocabulary! {
    /// A stretch of the calendar.
    Period {
        Day = "day",
        /// From Monday.
        Week = "week",
        Month = "month",
    }
}

impl Period {
    /// The one that holds `time`, where clocks are `offset_hours` ahead of UTC.
    pub fn around(self, time: Timestamp, offset_hours: f64) -> Range<Timestamp> {
        let bounds = || -> Result<_, jiff::Error> {
            let offset = Offset::from_seconds((offset_hours * 3600.0).round() as i32)?;
            let day = offset.to_datetime(jiff::Timestamp::from_microsecond(time.0)?).date();
            let (first, length) = match self {
                Self::Day => (day, 1.day()),
                Self::Week => (day - day.weekday().to_monday_zero_offset().days(), 1.week()),
                Self::Month => (day.first_of_month(), 1.month()),
            };
            let start = |day: jiff::civil::Date| offset.to_timestamp(day.into());
            Ok([start(first)?, start(first + length)?].map(|it| Timestamp(it.as_microsecond())))
        };
        let [start, end] = bounds().expect("times and offsets are checked on the way in");
        start..end
    }
}

/// By model, or by persona.
pub type Prices = BTreeMap<String, Price>;

/// Dollars for a million tokens. One that is left out is that of plain input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    /// By default that of `cache_write`.
    pub long_cache_write: Option<f64>,
}

impl Price {
    /// That of the model, with or without the date that ends its name, or else that of the persona.
    pub fn find<'a>(prices: &'a Prices, model: Option<&str>, persona: &str) -> Option<&'a Self> {
        let undated = model.and_then(|name| {
            let stem = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '-');
            let date = name[stem.len()..].rfind("-20")? + stem.len();
            ["-20250101".len(), "-2025-01-01".len()]
                .contains(&(name.len() - date))
                .then(|| &name[..date])
        });
        [model, undated, Some(persona)].into_iter().flatten().find_map(|name| prices.get(name))
    }

    /// In millionths of a dollar.
    pub fn of(&self, used: &ModelUsage) -> f64 {
        let [input, output, cached, written, long] = [
            used.input_tokens,
            used.output_tokens,
            used.cached_input_tokens,
            used.cache_write_tokens,
            used.long_cache_write_tokens,
        ]
        .map(Option::unwrap_or_default);
        let write = self.cache_write.unwrap_or(self.input);
        (input - cached - written) * self.input
            + cached * self.cached_input.unwrap_or(self.input)
            + (written - long) * write
            + long * self.long_cache_write.unwrap_or(write)
            + output * self.output
    }
}

/// Names the first amount that is out of its range.
pub(super) fn check(budgets: &Budgets, prices: &Prices) -> Result<(), String> {
    let named = [("repos", &budgets.repos), ("personas", &budgets.personas)];
    let named = named
        .into_iter()
        .flat_map(|(kind, all)| all.iter().map(move |(name, it)| (format!("{kind}.{name:?}"), it)));
    let of_budgets = ([("workspace".to_owned(), &budgets.workspace)].into_iter().chain(named))
        .flat_map(|(whose, it)| {
            it.each().map(move |(period, usd)| (format!("budgets.{whose}.{period}_usd"), usd))
        });
    let of_prices = prices.iter().flat_map(|(name, it)| {
        let all =
            [Some(it.input), Some(it.output), it.cached_input, it.cache_write, it.long_cache_write];
        all.into_iter().flatten().map(move |usd| (format!("each price in prices.{name:?}"), usd))
    });
    match of_budgets.chain(of_prices).find(|(_, usd)| !(0.0..=limits::USD).contains(usd)) {
        Some((key, usd)) => Err(format!("{key} must be from 0 to {}, not {usd}", limits::USD)),
        None => Ok(()),
    }
}
