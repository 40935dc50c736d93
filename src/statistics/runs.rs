use serde::{Deserialize, Serialize};

use super::Change;

/// Over every run of five consecutive results, how many runs hold 0, 1, … 5 successes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runs([u64; Self::LENGTH + 1]);

impl Runs {
    /// Results in a run.
    pub const LENGTH: usize = 5;
    /// How far on each side of a result its runs reach.
    pub const REACH: usize = Self::LENGTH - 1;

    /// Inserts a result between its neighbours, or removes it from between them. Each side is in
    /// time order and holds [`REACH`](Self::REACH) results, or all that there are.
    pub fn change(
        &mut self,
        change: Change,
        before: impl Iterator<Item = bool> + Clone,
        succeeded: bool,
        after: impl Iterator<Item = bool> + Clone,
    ) {
        self.count(change, before.clone().chain([succeeded]).chain(after.clone()));
        // The runs that span the gap exist only while the result does not.
        self.count(change.opposite(), before.chain(after));
    }

    fn count(&mut self, change: Change, results: impl Iterator<Item = bool>) {
        let mut run = 0u8;
        for (seen, succeeded) in results.enumerate() {
            run = (run << 1 | u8::from(succeeded)) % (1 << Self::LENGTH);
            if seen >= Self::REACH {
                change.apply(&mut self.0[run.count_ones() as usize], 1);
            }
        }
    }

    /// 1 − σ / 0.5, with σ the population standard deviation of the runs' success shares: 1 when
    /// all runs are alike, and `None` with fewer than two runs.
    pub fn steadiness(&self) -> Option<f64> {
        let moment = |power| -> u128 {
            (0u128..).zip(self.0).map(|(wins, runs)| wins.pow(power) * u128::from(runs)).sum()
        };
        let (runs, sum, squares) = (moment(0), moment(1), moment(2));
        (runs >= 2).then(|| {
            let spread = ((runs * squares - sum * sum) as f64).sqrt();
            (1.0 - spread / (runs as f64 * Self::LENGTH as f64) / 0.5).clamp(0.0, 1.0)
        })
    }
}
