//! The most valuable set of things whose costs fit a budget.

use std::rc::Rc;

/// The budget is cut into this many cells, each of which keeps only its most valuable set. Costs
/// stay exact, so no set is ever over the budget.
const CELLS: u128 = 4000;

struct Set {
    cost: u128,
    value: f64,
    /// Its last member, and the set before that was added.
    last: Option<(usize, Rc<Set>)>,
}

/// The indexes of the chosen, in order. Each thing has a cost and a value.
pub fn best_set(things: &[(u128, f64)], budget: u128) -> Vec<usize> {
    let cell = |cost: u128| (cost * CELLS / budget.max(1)) as usize;
    // In order of cost, and each more valuable than all that are cheaper.
    let mut sets = vec![Rc::new(Set { cost: 0, value: 0.0, last: None })];
    for (index, &(cost, value)) in things.iter().enumerate().filter(|(_, it)| it.1 > 0.0) {
        let with = |set: &Rc<Set>| {
            Rc::new(Set {
                cost: set.cost + cost,
                value: set.value + value,
                last: Some((index, set.clone())),
            })
        };
        let mut all = Vec::from_iter(sets.iter().filter(|it| it.cost + cost <= budget).map(with));
        all.splice(..0, sets.drain(..));
        all.sort_by_key(|it| it.cost);
        for set in all {
            if sets.last().is_none_or(|last| set.value > last.value) {
                // The cheapest always stays, or a cheap thing could shut out one that needs the whole budget.
                let is_cheapest = sets.len() == 1;
                sets.pop_if(|last| !is_cheapest && cell(last.cost) == cell(set.cost));
                sets.push(set);
            }
        }
    }
    let members =
        std::iter::successors(sets.last().and_then(|it| it.last.as_ref()), |it| it.1.last.as_ref());
    let mut chosen = Vec::from_iter(members.map(|it| it.0));
    chosen.reverse();
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_is_as_valuable_as_the_best_of_all_that_fit() {
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let things = Vec::from_iter(
                (0..10).map(|_| (random.u128(0..40) * 100_000, f64::from(random.i8(-5..50)))),
            );
            let budget = random.u128(0..100) * 100_000;
            let sums = |set: &[usize]| {
                set.iter().fold((0, 0.0), |sum, &it| (sum.0 + things[it].0, sum.1 + things[it].1))
            };
            let all = (0..1 << 10)
                .map(|bits| sums(&Vec::from_iter((0..10).filter(|it| bits >> it & 1 == 1))));
            let best = all.filter(|it| it.0 <= budget).map(|it| it.1).fold(0.0, f64::max);
            let (cost, value) = sums(&best_set(&things, budget));
            assert!(cost <= budget && value == best, "the seed {seed} gives {value} of {best}");
        }
    }
}
