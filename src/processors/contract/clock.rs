//! A producer's clock may be wrong. The sequencer's is the one that decides.
//!
//! An event dated in the past may be history, so it is believed. One dated after its own arrival
//! cannot be right, and counts as of that arrival wherever order or a lease depends on it.

use serde::{Deserialize, Serialize};

use crate::events::Timestamp;

/// Clocks that are this close are taken to agree.
const TOLERANCE_MICROS: i64 = 300_000_000;

/// `time`, unless it is ahead of the sequencer's clock.
pub fn trusted(time: Timestamp, arrived_at: Timestamp) -> Timestamp {
    if time.0 > arrived_at.0 + TOLERANCE_MICROS { arrived_at } else { time }
}

/// When one version of something was made, for telling which of two is the newer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Version {
    stated: Timestamp,
    trusted: Timestamp,
}

impl Version {
    pub fn new(stated: Timestamp, arrived_at: Timestamp) -> Self {
        Self { stated, trusted: trusted(stated, arrived_at) }
    }

    /// Whether it stands against one that `arrived_later`. Two that are both dated ahead probably
    /// come from one clock, and are compared by it.
    pub fn outranks(self, arrived_later: Self) -> bool {
        let is_ahead = |it: Self| it.stated != it.trusted;
        match (is_ahead(self), is_ahead(arrived_later)) {
            (true, false) => self.trusted.0 - TOLERANCE_MICROS > arrived_later.stated.0,
            _ => self.stated > arrived_later.stated,
        }
    }

    /// Whether one that `arrived_later` is newer, and not merely as new.
    pub fn is_older_than(self, arrived_later: Self) -> bool {
        !self.outranks(arrived_later) && self.stated != arrived_later.stated
    }

    /// The newer of the two.
    pub fn or_newer(self, arrived_later: Self) -> Self {
        if self.outranks(arrived_later) { self } else { arrived_later }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_that_is_dated_ahead_counts_as_of_its_arrival() {
        let version = |[stated, arrived]: [i64; 2]| {
            Version::new(Timestamp(stated * 60_000_000), Timestamp(arrived * 60_000_000))
        };
        // Each version is its stated minute and the minute of its arrival.
        for (case, first, second, first_stands) in [
            ("in order", [10, 10], [11, 11], false),
            ("the second is late", [11, 11], [10, 12], true),
            ("history out of order", [5, 900], [4, 900], true),
            ("a clock that is a little fast", [12, 10], [11, 11], true),
            ("a fast clock, and then a true one", [190, 10], [10, 10], false),
            ("a fast clock, and then an old edit", [190, 10], [1, 11], true),
            ("one fast clock, out of order", [191, 10], [190, 11], true),
            ("a true clock, and then a fast one", [10, 10], [190, 11], false),
        ] {
            assert_eq!(version(first).outranks(version(second)), first_stands, "{case}");
        }
    }
}
