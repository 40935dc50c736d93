use serde::{Deserialize, Serialize};

use super::Change;
use crate::events::Timestamp;

/// Half-lives in an epoch. With `FRACTION_BITS`, it leaves room in a `u128` for 2^43 results.
const EPOCH: i64 = 32;
const FRACTION_BITS: i32 = 52;

/// Successes and failures, each weighing 2^(−age / half-life).
///
/// The usual running sum, rescaled at each result, loses old results to rounding, and they are
/// needed again when a recent one is taken back. So weights are fixed-point integers, measured from
/// the start of the result's epoch and summed per epoch. At 30 days an epoch is over two years.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecayedCounts {
    half_life_micros: i64,
    /// Oldest first, and none empty.
    epochs: Vec<Epoch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Epoch {
    number: i64,
    successes: u128,
    failures: u128,
}

fn micros(days: f64) -> i64 {
    (days * Timestamp::DAY as f64) as i64
}

impl DecayedCounts {
    /// No results yet. The half-life must be positive.
    pub fn new(half_life_days: f64) -> Self {
        Self { half_life_micros: micros(half_life_days), epochs: Vec::new() }
    }

    /// Whether the sums were made with this half-life.
    pub fn has_half_life(&self, days: f64) -> bool {
        self.half_life_micros == micros(days)
    }

    /// Counts a result or takes it back.
    pub fn change(&mut self, change: Change, time: Timestamp, succeeded: bool) {
        let (whole, fraction) = self.half_lives(time);
        let mantissa = u128::from(libm::scalbn(libm::exp2(fraction), FRACTION_BITS) as u64);
        let weight = mantissa << whole.rem_euclid(EPOCH);

        let number = whole.div_euclid(EPOCH);
        let found = self.epochs.binary_search_by_key(&number, |epoch| epoch.number);
        let index = found.unwrap_or_else(|index| {
            self.epochs.reserve_exact(1);
            self.epochs.insert(index, Epoch { number, ..Epoch::default() });
            index
        });
        let epoch = &mut self.epochs[index];
        let sum = if succeeded { &mut epoch.successes } else { &mut epoch.failures };
        change.apply(sum, weight);
        if epoch.successes == 0 && epoch.failures == 0 {
            self.epochs.remove(index);
        }
    }

    /// Adds the results of another, which has the same half-life.
    pub fn absorb(&mut self, other: Self) {
        for epoch in other.epochs {
            match self.epochs.binary_search_by_key(&epoch.number, |it| it.number) {
                Ok(index) => {
                    self.epochs[index].successes += epoch.successes;
                    self.epochs[index].failures += epoch.failures;
                }
                Err(index) => self.epochs.insert(index, epoch),
            }
        }
    }

    /// The weight of the successes and of the failures at `now`, which no result may be after.
    pub fn at(&self, now: Timestamp) -> (f64, f64) {
        let (whole, fraction) = self.half_lives(now);
        self.epochs.iter().fold((0.0, 0.0), |(successes, failures), epoch| {
            let exponent = (epoch.number * EPOCH - whole) as i32 - FRACTION_BITS;
            let weight = |sum: u128| libm::scalbn(sum as f64 * libm::exp2(-fraction), exponent);
            (successes + weight(epoch.successes), failures + weight(epoch.failures))
        })
    }

    /// Half-lives since 1970, split in integers so that the fraction keeps its precision.
    fn half_lives(&self, time: Timestamp) -> (i64, f64) {
        let rest = time.0.rem_euclid(self.half_life_micros);
        (time.0.div_euclid(self.half_life_micros), rest as f64 / self.half_life_micros as f64)
    }
}

/// What a result of this age weighs. One from the future weighs 1.
pub fn decay(age_days: f64, half_life_days: f64) -> f64 {
    if age_days > 0.0 {
        libm::exp(-std::f64::consts::LN_2 / half_life_days * age_days)
    } else {
        1.0
    }
}

/// Whether something of `time` is so much older than the `newest` that it is history, and not news.
pub fn is_outdated(time: Timestamp, newest: Timestamp) -> bool {
    newest.0 - time.0 > 7 * Timestamp::DAY
}

/// Moves `newest` on to `time` if that is newer. Gives the share that is then left of a sum which was
/// weighed at `newest`, and the weight of an observation of `time`.
pub fn fade(newest: &mut Timestamp, time: Timestamp, half_life_days: f64) -> (f64, f64) {
    let ahead_days = (time.0 - newest.0) as f64 / Timestamp::DAY as f64;
    *newest = time.max(*newest);
    (decay(ahead_days, half_life_days), decay(-ahead_days, half_life_days))
}

/// The clock of a sum that forgets. Ages are measured from its newest observation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Recency {
    pub newest: Timestamp,
    /// The faded count of the observations that were news when they came.
    news: f64,
}

impl Recency {
    /// With this many newer observations, an outdated one counts half.
    const HALVING_NEWS: f64 = 5.0;

    /// Takes note of an observation. Gives the share of the sum that is left by its time, and what
    /// it counts for besides its age. Had old history come in order, what followed would have
    /// overruled it, so it counts for less the more has followed.
    pub fn admit(&mut self, time: Timestamp, half_life_days: f64) -> (f64, f64) {
        if is_outdated(time, self.newest) {
            return (1.0, Self::HALVING_NEWS / (Self::HALVING_NEWS + self.news));
        }
        let (kept, _) = fade(&mut self.newest, time, half_life_days);
        self.news = self.news * kept + 1.0;
        (kept, 1.0)
    }

    /// What an observation of `time` weighs by its age.
    pub fn weight(self, time: Timestamp, half_life_days: f64) -> f64 {
        decay((self.newest.0 - time.0) as f64 / Timestamp::DAY as f64, half_life_days)
    }
}

/// As [`DecayedCounts::at`], from the results themselves, which may be after `now`.
pub fn weights_at(
    results: impl Iterator<Item = (Timestamp, bool)>,
    now: Timestamp,
    half_life_days: f64,
) -> (f64, f64) {
    results.fold((0.0, 0.0), |(successes, failures), (time, succeeded)| {
        let weight = decay((now.0 - time.0) as f64 / Timestamp::DAY as f64, half_life_days);
        if succeeded { (successes + weight, failures) } else { (successes, failures + weight) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp(number * Timestamp::DAY)
    }

    #[test]
    fn a_result_halves_with_each_half_life() {
        let mut counts = DecayedCounts::new(30.0);
        counts.change(Change::Add, day(20_000), true);
        counts.change(Change::Add, day(20_030), false);
        let (successes, failures) = counts.at(day(20_060));
        assert!((successes - 0.25).abs() < 1e-15 && (failures - 0.5).abs() < 1e-15);
    }

    #[test]
    fn taking_back_a_recent_result_leaves_an_ancient_one_intact() {
        let mut counts = DecayedCounts::new(1.0);
        counts.change(Change::Add, day(100), true);
        let before = counts.clone();
        counts.change(Change::Add, day(400), true);
        counts.change(Change::Remove, day(400), true);
        assert_eq!(counts, before);
        assert_eq!(counts.at(day(400)).0, libm::exp2(-300.0));
    }
}
