use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::text::shorten;

/// An instant, in microseconds since 1970: RFC 3339 in JSON and `timestamp-micros` in Avro.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// Microseconds in a day.
    pub const DAY: i64 = 86_400_000_000;

    /// The wall clock. Processors never call this.
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_microsecond())
    }

    /// Reads a time, or a day as its start in UTC.
    pub(crate) fn of_time_or_day(text: &str) -> Result<Self, String> {
        text.parse()
            .or_else(|fault| format!("{}T00:00:00Z", text.trim()).parse().map_err(|_| fault))
    }
}

impl FromStr for Timestamp {
    type Err = String;

    /// Reads every spelling that names one instant, and refuses those that need a guess.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let zone_joined = || {
            let (clock, zone) = text.rsplit_once(' ')?;
            let zone = if matches!(zone, "UTC" | "GMT") { "Z" } else { zone };
            format!("{clock}{zone}").parse().ok()
        };
        let instant: Option<jiff::Timestamp> = (text.parse().ok())
            .or_else(zone_joined)
            .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()));
        instant.map(|it| Self(it.as_microsecond())).ok_or_else(|| {
            let fault = match text.parse::<jiff::civil::DateTime>() {
                Ok(_) => "has no time zone",
                Err(_) => "is not an RFC 3339 time",
            };
            format!("{:?} {fault}; write it like 2026-03-01T09:00:00Z", shorten(text, 60))
        })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match jiff::Timestamp::from_microsecond(self.0) {
            Ok(instant) => write!(formatter, "{instant}"),
            Err(_) => write!(formatter, "{} microseconds after 1970", self.0),
        }
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

impl schemars::JsonSchema for Timestamp {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "format": "date-time" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_instant_reads_the_same() {
        for spelling in [
            "2026-03-01T09:00:00Z",
            "2026-03-01t09:00:00.000z",
            "2026-03-01 09:00:00+00:00",
            "2026-03-01T18:00:00.000+0900",
            "2026-03-01 10:00:00 +0100",
            "2026-03-01 09:00:00 UTC",
            "Sun, 1 Mar 2026 09:00:00 GMT",
        ] {
            let time: Timestamp = spelling.parse().unwrap();
            assert_eq!(time.to_string(), "2026-03-01T09:00:00Z", "{spelling}");
        }
    }

    #[test]
    fn a_time_that_needs_a_guess_is_refused() {
        let fault = |text: &str| text.parse::<Timestamp>().unwrap_err();
        assert!(fault("2026-03-01T09:00:00").contains("no time zone"));
        assert!(fault("2026-03-01").contains("no time zone"));
        assert!(fault("01/03/2026").contains("not an RFC 3339 time"));
    }
}
