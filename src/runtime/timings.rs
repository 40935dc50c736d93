//! Where this process spends its time, for Prometheus.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use prometheus::core::Collector;
use prometheus::{CounterVec, HistogramOpts, HistogramTimer, HistogramVec, Opts};

const BUCKET_SECONDS: [f64; 7] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0];
const VALID: &str = "the names of metrics are valid";

static PROCESSORS: LazyLock<CounterVec> = LazyLock::new(|| {
    let help = "Time spent in each processor. In a large batch it is estimated from a sample.";
    CounterVec::new(Opts::new("processor_seconds_total", help), &["processor"]).expect(VALID)
});
static BATCHES: LazyLock<HistogramVec> = LazyLock::new(|| {
    histogram("batch_seconds", "How long a batch took, with its commit.", "stage")
});
static COMMITS: LazyLock<HistogramVec> =
    LazyLock::new(|| histogram("commit_seconds", "How long a commit took.", "to"));

fn histogram(name: &str, help: &str, label: &str) -> HistogramVec {
    let options = HistogramOpts::new(name, help).buckets(BUCKET_SECONDS.into());
    HistogramVec::new(options, &[label]).expect(VALID)
}

pub fn collectors() -> [Box<dyn Collector>; 3] {
    [Box::new(PROCESSORS.clone()), Box::new(BATCHES.clone()), Box::new(COMMITS.clone())]
}

/// Times a batch until it is dropped.
pub fn batch(stage: &str) -> HistogramTimer {
    BATCHES.with_label_values(&[stage]).start_timer()
}

/// Times a commit until it is dropped.
pub fn commit(to: &str) -> HistogramTimer {
    COMMITS.with_label_values(&[to]).start_timer()
}

/// Adds up the time of each processor over some events, and reports it when it is dropped.
#[derive(Default)]
pub struct Stopwatch(Vec<(&'static str, Duration)>);

impl Stopwatch {
    /// Gives what to call as each processor finishes, during an event that stands for `weight` of them.
    pub fn start(&mut self, weight: u32) -> impl FnMut(&'static str) {
        let mut last = Instant::now();
        move |processor| {
            let began = std::mem::replace(&mut last, Instant::now());
            match self.0.iter_mut().find(|it| it.0 == processor) {
                Some((_, total)) => *total += (last - began) * weight,
                None => self.0.push((processor, (last - began) * weight)),
            }
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        for (processor, total) in &self.0 {
            PROCESSORS.with_label_values(&[processor]).inc_by(total.as_secs_f64());
        }
    }
}
