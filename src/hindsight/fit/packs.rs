//! A family's pack, checked on other repositories or later cases than it was fitted to.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{LOG_LOSS, Part, Split, require, softmax};
use crate::events::{Family, FeatureWeights, Pack, digest};
use crate::hindsight::Example;
use crate::hindsight::comparison::Comparison;
use crate::hindsight::scorecard::Graded;
use crate::processors::decisions::{decide, seed_pack};

const LEAST_CASES: usize = 50;
const FOLDS: usize = 5;
/// The cases that make a repository count towards a split, and a caller's own feature worth a weight.
const ENOUGH: usize = 10;
const OWN_FEATURES: usize = 50;

/// Answers to examples, each from packs that never saw it.
pub struct CrossValidation<'a> {
    pub examples: Vec<&'a Example>,
    pub fitted: Vec<Graded>,
    pub base_rate: Vec<Graded>,
    by_repository: bool,
}

fn tally<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, usize> {
    names.fold(BTreeMap::new(), |mut counts, name| {
        *counts.entry(name).or_default() += 1;
        counts
    })
}

impl<'a> CrossValidation<'a> {
    /// `examples` are of one family, the oldest first.
    pub fn of(examples: &[&'a Example], split: Split) -> Result<Self, String> {
        require(LEAST_CASES, examples.len(), "labelled cases")?;
        let sizes = tally(examples.iter().map(|it| it.repo.as_str()));
        let by_repository = match split {
            Split::Auto => sizes.values().filter(|&&size| size >= ENOUGH).count() >= FOLDS,
            Split::Repository => {
                require(3, sizes.len(), "repositories with labels").map(|()| true)?
            }
            Split::Time => false,
        };
        let mut repos: Vec<_> = sizes.into_keys().collect();
        repos.sort_by_key(|repo| digest(&[repo.as_bytes()]));
        let folds_of_repos: BTreeMap<_, _> = repos.into_iter().zip((0..FOLDS).cycle()).collect();
        let fold_of = |place: usize| {
            if by_repository {
                folds_of_repos[examples[place].repo.as_str()]
            } else {
                place * FOLDS / examples.len()
            }
        };
        let of_folds = |holds: &dyn Fn(usize) -> bool| {
            Vec::from_iter(
                (0..examples.len())
                    .filter(|&place| holds(fold_of(place)))
                    .map(|place| examples[place]),
            )
        };

        let family = examples[0].request.decision;
        let answers = |fold: usize| {
            let seen = of_folds(&|other| if by_repository { other != fold } else { other < fold });
            let packs = [fitted(family, &seen), base_rate(family, &seen)];
            Vec::from_iter(
                of_folds(&|other| other == fold)
                    .into_iter()
                    .map(|it| (it, packs.each_ref().map(|pack| grade(pack, it)).into())),
            )
        };
        let all: Vec<(_, (_, _))> =
            (usize::from(!by_repository)..FOLDS).into_par_iter().flat_map_iter(answers).collect();
        let (examples, (fitted, base_rate)) = all.into_iter().unzip();
        Ok(Self { examples, fitted, base_rate, by_repository })
    }

    pub fn held_out(&self) -> &'static str {
        if self.by_repository { "by repository" } else { "by time" }
    }

    pub fn has_signal(&self) -> bool {
        self.compare(&self.base_rate, &self.fitted).is_better
    }

    fn compare(&self, before: &[Graded], after: &[Graded]) -> Comparison {
        let group = |place: usize| {
            if self.by_repository { (self.examples[place].repo.as_str(), 0) } else { ("", place) }
        };
        Comparison::of(before.iter().zip(after).enumerate().map(|(place, (before, after))| {
            (group(place), 1.0, [before.log_loss(), after.log_loss()])
        }))
    }
}

fn grade(pack: &Pack, example: &Example) -> Graded {
    Graded::of(&decide(pack, &example.request).result, example.label)
}

/// The seed's features, and the commonest of any others that callers send.
fn fitted(family: Family, examples: &[&Example]) -> Pack {
    let mut start = seed_pack(family).clone();
    let sent = tally(
        examples
            .iter()
            .flat_map(|it| &it.request.evidence)
            .filter(|it| it.value > 0.0)
            .map(|it| it.feature.as_str()),
    );
    let mut own: Vec<_> = sent
        .into_iter()
        .filter(|&(name, cases)| cases >= ENOUGH && start.features.iter().all(|it| it.name != name))
        .collect();
    own.sort_by_key(|&(_, cases)| std::cmp::Reverse(cases));
    let unweighted = |(name, _): (&str, _)| FeatureWeights {
        name: name.to_owned(),
        weights: vec![0.0; family.options().len()],
    };
    start.features.extend(own.into_iter().take(OWN_FEATURES).map(unweighted));
    softmax::fit(&start, examples)
}

/// A pack that gives each option its share of the labels, whatever the evidence.
pub fn base_rate(family: Family, examples: &[&Example]) -> Pack {
    let mut pack = Pack { cases: examples.len() as u32, ..seed_pack(family).clone() };
    pack.features.iter_mut().for_each(|feature| feature.weights.fill(0.0));
    for (option, bias) in pack.bias.iter_mut().enumerate() {
        *bias = libm::log(examples.iter().filter(|it| it.label == option).count() as f64 + 0.5);
    }
    pack
}

/// The pack is fitted to all the examples, and has no id yet.
pub(super) fn fit(active: &Pack, examples: &[&Example], split: Split) -> (Part, Option<Pack>) {
    let family = active.decision;
    let checked = match CrossValidation::of(examples, split) {
        Ok(checked) => checked,
        Err(lack) => return (Part::lacking(family.as_str(), LOG_LOSS, &lack), None),
    };
    let has_signal = checked.has_signal();
    let before: Vec<_> = checked.examples.iter().map(|it| grade(active, it)).collect();
    let mut comparison =
        checked.compare(&before, if has_signal { &checked.fitted } else { &checked.base_rate });
    // A pack that speaks must earn it: where nothing beats the base rate, falling silent needs only to be no worse.
    comparison.is_better |= !has_signal && !active.abstains && comparison.after < comparison.before;
    let verdict = match (comparison.is_better, has_signal) {
        (true, true) => "It beats the active pack and the base rate.",
        (true, false) => {
            "No weights reliably beat the base rate, so the new pack gives that rate and abstains."
        }
        (false, _) => "Refused: it is not reliably better than the active pack.",
    };
    let pack = comparison.is_better.then(|| {
        let pack = if has_signal { fitted(family, examples) } else { base_rate(family, examples) };
        Pack { calibration_id: String::new(), abstains: !has_signal, ..pack }
    });
    (
        Part::compared(
            family.as_str(),
            LOG_LOSS,
            comparison,
            format!("Held out {}. {verdict}", checked.held_out()),
        ),
        pack,
    )
}
