//! Multinomial logistic regression, drawn towards a pack's own weights.

use crate::events::Pack;
use crate::hindsight::Example;
use crate::processors::decisions::values;

/// How far a weight is expected to be from its seed. A feature that is never seen keeps its seed.
const PRIOR_VARIANCE: f64 = 2.0;
const SWEEPS: usize = 200;
const SETTLED: f64 = 1e-3;

/// By Newton steps on one weight at a time.
pub fn fit(start: &Pack, examples: &[&Example]) -> Pack {
    // Equal cases are one row with a count, which is most of them where features are flags.
    let mut counts = indexmap::IndexMap::<(Vec<u64>, usize), f64>::new();
    for Example { request, label, .. } in examples {
        let bits = [1.0].into_iter().chain(values(start, &request.evidence)).map(f64::to_bits);
        *counts.entry((bits.collect(), *label)).or_default() += 1.0;
    }
    let seeds: Vec<_> =
        [&start.bias].into_iter().chain(start.features.iter().map(|it| &it.weights)).collect();
    let mut weights: Vec<Vec<f64>> = seeds.iter().map(|it| it.to_vec()).collect();
    let options = start.bias.len();
    let column = |term: usize| {
        Vec::from_iter(
            counts
                .keys()
                .map(|(bits, _)| f64::from_bits(bits[term]))
                .enumerate()
                .filter(|&(_, value)| value > 0.0),
        )
    };
    let columns: Vec<_> = (0..seeds.len()).map(column).collect();
    let score = |bits: &[u64], option: usize| {
        bits.iter().zip(&seeds).map(|(&bits, seed)| f64::from_bits(bits) * seed[option]).sum()
    };
    let mut terms: Vec<Vec<f64>> = counts
        .keys()
        .map(|(bits, _)| (0..options).map(|option| libm::exp(score(bits, option))).collect())
        .collect();
    let rows: Vec<_> = counts.iter().map(|((_, label), count)| (*label, *count)).collect();

    for _ in 0..SWEEPS {
        let mut largest_step = 0f64;
        for (term, option) in
            (0..seeds.len()).flat_map(|term| (0..options).map(move |option| (term, option)))
        {
            let (mut slope, mut curvature) = (
                (seeds[term][option] - weights[term][option]) / PRIOR_VARIANCE,
                1.0 / PRIOR_VARIANCE,
            );
            for &(row, value) in &columns[term] {
                let (said, (label, count)) =
                    (terms[row][option] / terms[row].iter().sum::<f64>(), rows[row]);
                slope += count * value * (f64::from(label == option) - said);
                curvature += count * value * value * said * (1.0 - said);
            }
            let step = (slope / curvature).clamp(-1.0, 1.0);
            columns[term]
                .iter()
                .for_each(|&(row, value)| terms[row][option] *= libm::exp(step * value));
            weights[term][option] += step;
            largest_step = largest_step.max(step.abs());
        }
        if largest_step < SETTLED {
            break;
        }
    }
    let mut pack = Pack { cases: examples.len() as u32, ..start.clone() };
    for (own, fitted) in [&mut pack.bias]
        .into_iter()
        .chain(pack.features.iter_mut().map(|it| &mut it.weights))
        .zip(weights)
    {
        *own = fitted.into_iter().map(|weight| (weight * 1e4).round() / 1e4).collect();
    }
    pack
}
