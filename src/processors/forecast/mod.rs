//! Each persona's chance on an issue: an item-response model, learned online.
//!
//! An attempt succeeds when ability + ease + noise is above zero. A persona has one ability in the
//! whole workspace. An issue's ease is what its repository and traits suggest, plus a part of its
//! own that only attempts reveal. The variances of that part and of the noise add up to 1, so
//! abilities keep their scale when a recalibration changes the split between the two.

mod ability;
mod ease;
mod rerun;

use serde::{Deserialize, Serialize};

pub use ability::Ability;
pub use rerun::{Attempted, foresee, rerun};

use super::attempt::Attempt;
use super::attempt::{AttemptAdded, AttemptRemoved};
use super::contract::{Processor, Repository, Result, processor};
use super::issues::{Assessed, Traits};
use crate::events::ConcernSignal;
use crate::statistics::{Belief, Change, Likelihood, normal_cdf};
use ability::SiteParameters;
use ease::{PooledUpdate, Prior};

processor!(Forecasts "forecast" {
    Ability: (PersonaName) "abilities" Aggregates 15,
    IssueEase: (RepoName, IssueId) "issue-ease" Aggregates 16,
    ease::RepositoryEase: (RepoName) "repository-ease" Aggregates 17,
    ease::TraitWeights: () "trait-weights" Aggregates 18,
});

pub fn declare() -> Processor {
    declaration().on(on_assessed).on(on_removed).on(on_added).emits::<ConcernSignal>().build()
}

/// The forecast ignores an issue's attempts beyond this many, though other processors count them.
const TRIALS_KEPT: usize = 256;
/// How much each of a persona's own failures on an issue lowers its ability on that issue.
const REPEAT_PENALTY: f64 = 0.3;
/// Half the width of a 90% interval, in deviations.
const INTERVAL: f64 = 1.645;

/// The evidence on how easy one issue is.
#[derive(Clone, Default, Serialize, Deserialize)]
struct IssueEase {
    traits: Traits,
    /// Fixed at the first attempt, after which the pooled models have learned from this very issue.
    prior: Option<Prior>,
    trials: Vec<Trial>,
    /// The sum of the trials' `on_ease`.
    seen: Likelihood,
    pooled_update: Option<PooledUpdate>,
}

/// One attempt, with all that is needed to take it back.
#[derive(Clone, Serialize, Deserialize)]
struct Trial {
    tie_break: u64,
    /// Empty if the outcome names no persona.
    persona: String,
    succeeded: bool,
    error: Option<u64>,
    on_ease: Likelihood,
    site: SiteParameters,
}

/// Stores an issue's traits, so that its attempts can train the trait weights.
fn on_assessed(cx: &mut Context, assessed: &Assessed) -> Result<()> {
    set_traits(cx, &assessed.issue_id, &assessed.summary.traits)
}

fn set_traits(cx: &mut Context, issue_id: &str, traits: &Traits) -> Result<()> {
    let mut ease: IssueEase = cx.state.take((cx.repo, issue_id))?.unwrap_or_default();
    if ease.traits != *traits {
        ease.traits = traits.clone();
        ease.update_pooled_models(cx)?;
    }
    cx.state.put((cx.repo, issue_id), ease)
}

fn on_removed(cx: &mut Context, removed: &AttemptRemoved) -> Result<()> {
    count(cx, Change::Remove, &removed.attempt)
}

fn on_added(cx: &mut Context, added: &AttemptAdded) -> Result<()> {
    count(cx, Change::Add, &added.attempt)
}

fn count(cx: &mut Context, change: Change, attempt: &Attempt) -> Result<()> {
    if attempt.verdict().is_none() {
        return Ok(());
    }
    let key = (cx.repo, &attempt.issue_id);
    let persona = attempt.persona.as_deref().unwrap_or_default();
    cx.state.update(persona, |ability: &mut Ability| ability.count_cost(change, attempt))?;
    let mut ease: IssueEase = cx.state.take(key)?.unwrap_or_default();
    match change {
        Change::Add if ease.trials.len() < TRIALS_KEPT => ease.add(cx, persona, attempt)?,
        Change::Add => {}
        Change::Remove => ease.remove(cx, persona, attempt)?,
    }
    cx.state.put(key, ease)
}

impl IssueEase {
    fn add(&mut self, cx: &mut Context, persona: &str, attempt: &Attempt) -> Result<()> {
        let prior = self.prior.map_or_else(|| Prior::of(&mut cx.repository(), &self.traits), Ok)?;
        let (rules, ease) = (&cx.settings.forecast, prior.ease.given(self.seen));
        let (site, on_ease, change_point) = cx.state.update(persona, |ability: &mut Ability| {
            ability.update([prior.ease, ease], attempt.succeeded(), rules)
        })?;
        if let Some(change_point) = change_point.filter(|_| !persona.is_empty()) {
            cx.emit(change_point.signal(persona));
        }
        let (&Attempt { tie_break, error, .. }, succeeded) = (attempt, attempt.succeeded());
        self.trials.push(Trial {
            tie_break,
            persona: persona.to_owned(),
            succeeded,
            error,
            on_ease,
            site,
        });
        (self.prior, self.seen) = (Some(prior), self.seen + on_ease);
        // Only when the count doubles, so that the amortized work per attempt is constant.
        if self.trials.len() < 4 || self.trials.len().is_power_of_two() {
            self.reconsider(cx)?;
        }
        Ok(())
    }

    fn remove(&mut self, cx: &mut Context, persona: &str, attempt: &Attempt) -> Result<()> {
        let is_it = |it: &Trial| {
            (it.tie_break, &*it.persona, it.succeeded)
                == (attempt.tie_break, persona, attempt.succeeded())
        };
        let Some(trial) = self.trials.iter().position(is_it).map(|index| self.trials.remove(index))
        else {
            return Ok(());
        };
        cx.state.update(persona, |ability: &mut Ability| ability.retract(&trial.site))?;
        self.seen = self.seen - trial.on_ease;
        if self.trials.is_empty() {
            (self.prior, self.seen) = (None, Likelihood::default());
        }
        self.reconsider(cx)
    }

    /// Weighs each attempt again: a failure says less of its persona once others have failed too.
    fn reconsider(&mut self, cx: &mut Context) -> Result<()> {
        let (rules, prior) = (&cx.settings.forecast, self.prior.unwrap_or_default());
        for trial in &mut self.trials {
            let others = self.seen - trial.on_ease;
            let revise = |ability: &mut Ability| {
                ability.revise(&mut trial.site, prior.ease.given(others), trial.succeeded, rules)
            };
            trial.on_ease = cx.state.update(&trial.persona, revise)?;
            self.seen = others + trial.on_ease;
        }
        self.update_pooled_models(cx)
    }

    fn update_pooled_models(&mut self, cx: &mut Context) -> Result<()> {
        let update = self.prior.and_then(|prior| {
            PooledUpdate::of(&prior, &self.traits, self.seen, &cx.settings.forecast)
        });
        self.pooled_update.iter().try_for_each(|old| old.apply(cx, -1.0))?;
        update.iter().try_for_each(|new| new.apply(cx, 1.0))?;
        self.pooled_update = update;
        Ok(())
    }
}

/// What is believed of one issue now.
pub struct Forecast {
    pub ease: Belief,
    prior: Prior,
    attempts: usize,
    /// Each failure's persona and error.
    failures: Vec<(String, Option<u64>)>,
}

/// The forecast for one persona on one issue.
#[derive(Clone, Copy)]
pub struct Odds {
    /// The persona's ability, adjusted for this issue.
    pub ability: Belief,
    pub chance: f64,
    /// The 90% interval from uncertainty about the persona's ability and the pooled models.
    pub interval: (f64, f64),
}

impl Forecast {
    pub fn of(repo: &mut Repository, issue_id: &str, traits: &Traits) -> Result<Self> {
        let known = repo.state.read((repo.name, issue_id), |it: &IssueEase| {
            let failed = it.trials.iter().filter(|trial| !trial.succeeded);
            (
                it.prior,
                it.seen,
                it.trials.len(),
                failed.map(|trial| (trial.persona.clone(), trial.error)).collect(),
            )
        })?;
        let (prior, seen, attempts, failures) = known.unwrap_or_default();
        let prior = prior.map_or_else(|| Prior::of(repo, traits), Ok)?;
        Ok(Self { ease: prior.ease.given(seen), prior, attempts, failures })
    }

    /// `familiarity` is how much better than usual the persona does on the issue's systems.
    pub fn odds(
        &self,
        persona: &str,
        record: &Ability,
        familiarity: f64,
        repo: &Repository,
    ) -> Odds {
        let mut ability = record.belief(&repo.settings.forecast);
        let scale =
            (repo.settings.forecast.noise_variance() + ability.variance + self.ease.variance)
                .sqrt();
        // The issue's prior matters less as its own attempts accumulate.
        let unrevealed = self.ease.variance / self.prior.ease.variance;
        let own_failures = self.failures.iter().filter(|(own, _)| own == persona).count();
        ability.mean +=
            record.bias() * scale * unrevealed + familiarity - REPEAT_PENALTY * own_failures as f64;

        let model_variance =
            ability.variance + self.prior.model_variance() * unrevealed * unrevealed;
        let bound = |side: f64| {
            normal_cdf(
                (ability.mean + self.ease.mean + side * INTERVAL * model_variance.sqrt()) / scale,
            )
        };
        Odds { ability, chance: bound(0.0), interval: (bound(-1.0), bound(1.0)) }
    }

    /// How many attempts at the issue it has seen.
    pub fn attempts(&self) -> usize {
        self.attempts
    }

    /// Whether the persona has failed here twice with one error.
    pub fn is_stuck(&self, persona: &str) -> bool {
        let errors = || {
            self.failures.iter().filter(|(own, _)| own == persona).filter_map(|&(_, error)| error)
        };
        errors()
            .enumerate()
            .any(|(index, error)| errors().take(index).any(|earlier| earlier == error))
    }

    /// Whether a persona other than this one has failed here with the same error.
    pub fn is_shared(&self, persona: &str, error: u64) -> bool {
        self.failures.iter().any(|(other, own)| other != persona && *own == Some(error))
    }
}
