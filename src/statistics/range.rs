//! The range that a series has kept to. It assumes nothing of the shape of its distribution: by
//! chance alone, the nth value is a record only once in n.

use serde::{Deserialize, Serialize};

/// Extremes are kept for this many blocks of this many values, so that old ones are forgotten.
const BLOCKS: usize = 4;
const BLOCK: u64 = 1000;
/// The values in the moving mean, which shows a shift of level that no single value does.
const SPAN: f64 = 10.0;
/// The margin past a record is this over √n of half the range, and more while n is under `EARLY`.
const MARGIN: f64 = 1.5;
const EARLY: f64 = 30.0;
/// How far past the margin an abnormal value is learned, in half ranges.
const GROWTH: f64 = 0.5;

/// The highest and lowest value of each block. The lowest is negated, so that both sides are
/// handled alike.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Extremes {
    blocks: [[f64; BLOCKS]; 2],
    /// The extremes that a person called normal. Each moves only its own side's limit, for good.
    accepted: [f64; 2],
}

impl Default for Extremes {
    fn default() -> Self {
        Self { blocks: [[f64::NEG_INFINITY; BLOCKS]; 2], accepted: [f64::NEG_INFINITY; 2] }
    }
}

impl Extremes {
    fn cover(&mut self, block: usize, value: f64) {
        for (side, signed) in self.blocks.iter_mut().zip([value, -value]) {
            side[block] = side[block].max(signed);
        }
    }

    fn accept(&mut self, value: f64) {
        self.accepted = [self.accepted[0].max(value), self.accepted[1].max(-value)];
    }

    fn edges(&self) -> [f64; 2] {
        self.blocks.map(|side| side.into_iter().fold(f64::NEG_INFINITY, f64::max))
    }

    fn half_width(&self) -> f64 {
        self.edges().iter().sum::<f64>() / 2.0
    }
}

/// Gives the least margin at an edge of the range, so that a constant series may vary a little.
pub type Floor<'a> = &'a dyn Fn(f64) -> f64;

/// The extremes of a series' recent values and of their moving mean.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Range {
    count: u64,
    /// The values of the warm-up, until it is over.
    first: Vec<f64>,
    mean: f64,
    of_values: Extremes,
    of_means: Extremes,
    /// On each side, the last value that was past the margin.
    peaks: [Option<f64>; 2],
}

impl Range {
    /// Whether the warm-up is over.
    pub fn is_warm(&self) -> bool {
        self.count > 0 && self.first.is_empty()
    }

    fn block(&self) -> usize {
        (self.count / BLOCK) as usize % BLOCKS
    }

    /// The highest normal value and the negated lowest. `span` is how many values make one sample.
    fn limits(&self, extremes: &Extremes, span: f64, floor: Floor) -> [f64; 2] {
        let count = self.count.min(BLOCK * BLOCKS as u64) as f64;
        let margin = extremes.half_width() * MARGIN / count.sqrt() * (1.0 + EARLY * span / count);
        let edges = [0, 1].map(|side| extremes.edges()[side].max(extremes.accepted[side]));
        edges.map(|edge| edge + margin.max(floor(edge) / span))
    }

    /// The lowest and highest next values that are neither a record nor make the mean one.
    pub fn band(&self, floor: Floor) -> (f64, f64) {
        let [high, low] = self.limits(&self.of_values, 1.0, floor);
        if (self.count as f64) < 3.0 * SPAN {
            return (-low, high);
        }
        let [mean_high, mean_low] = self.limits(&self.of_means, SPAN, floor);
        let moving_it_to = |mean: f64| self.mean + SPAN * (mean - self.mean);
        (moving_it_to(-mean_low).max(-low), moving_it_to(mean_high).min(high))
    }

    /// The critical limits: the normal ones widened by the range's width or five floors, if more.
    pub fn outer_band(&self, floor: Floor) -> (f64, f64) {
        let further =
            |limit: f64| limit + (2.0 * self.of_values.half_width()).max(5.0 * floor(limit));
        let [high, low] = self.limits(&self.of_values, 1.0, floor).map(further);
        (-low, high)
    }

    /// Makes a value normal from now on.
    pub fn accept(&mut self, value: f64) {
        self.of_values.accept(value);
        self.of_means.accept(self.mean + (value - self.mean) / SPAN);
    }

    /// Adds a value. An outlier is clamped so that it does not hide the next one, but with
    /// `may_repeat` it counts up to the previous outlier, so that recurring spikes become normal.
    /// The call that ends the warm-up returns the warm-up's values, clamped and in order.
    pub fn observe(
        &mut self,
        value: f64,
        warm_up: u32,
        may_repeat: bool,
        floor: Floor,
    ) -> Option<Vec<f64>> {
        if !self.is_warm() {
            self.first.push(value);
            self.count += 1;
            return (self.first.len() >= warm_up.max(3) as usize).then(|| self.end_warm_up());
        }
        let mut learned = value;
        let limits = self.limits(&self.of_values, 1.0, floor);
        for ((sign, limit), peak) in [1.0, -1.0].into_iter().zip(limits).zip(&mut self.peaks) {
            if sign * value > limit {
                let earlier = peak.replace(sign * value).filter(|_| may_repeat);
                let cap =
                    (limit + GROWTH * self.of_values.half_width()).max(earlier.unwrap_or(limit));
                learned = sign * cap.min(sign * value);
            }
        }
        self.count += 1;
        let block = self.block();
        if self.count.is_multiple_of(BLOCK) {
            self.of_values
                .blocks
                .iter_mut()
                .chain(&mut self.of_means.blocks)
                .for_each(|side| side[block] = f64::NEG_INFINITY);
            self.peaks = [None; 2];
        }
        self.mean += (learned - self.mean) / SPAN;
        self.of_values.cover(block, learned);
        self.of_means.cover(block, self.mean);
        None
    }

    /// Starts the range from the warm-up's values, clamping one outlier on each side.
    fn end_warm_up(&mut self) -> Vec<f64> {
        let mut values = std::mem::take(&mut self.first);
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let (low, high) = (sorted[1], sorted[sorted.len() - 2]);
        values
            .iter_mut()
            .for_each(|it| *it = it.clamp(low - 2.0 * (high - low), high + 2.0 * (high - low)));
        self.mean = values.iter().sum::<f64>() / values.len() as f64;
        let block = self.block();
        values.iter().for_each(|&value| self.of_values.cover(block, value));
        self.of_means.cover(block, self.mean);
        values
    }
}
