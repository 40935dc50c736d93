//! What the benchmarks of queries share.

use std::time::Instant;

use anyhow::Result;
use portent::processors::query::EncodedQuery;
use portent::runtime::{EmbeddedLog, Log};

/// The median time of a query on each of two logs. They take turns, so that a machine that slows
/// down favours neither.
pub fn median_micros(
    logs: [&EmbeddedLog; 2],
    query: &EncodedQuery,
    tries: usize,
) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..tries {
        for (log, times) in logs.iter().zip(&mut times) {
            let began = Instant::now();
            log.query(query)?;
            times.push(began.elapsed());
        }
    }
    Ok(times.map(|mut it| it.select_nth_unstable(tries / 2).1.as_secs_f64() * 1e6))
}
