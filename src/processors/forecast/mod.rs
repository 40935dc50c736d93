//! Each persona's chance on an issue: an item-response model, learned online.
//!
//! An attempt succeeds when ability + ease + luck is above zero. A persona has one ability in the
//! whole workspace. An issue's ease is what its repository and its traits suggest, plus a part of its
//! own that only attempts reveal. The variances of that part and of luck add up to 1, so abilities
//! keep their meaning when a recalibration moves the line between them.

mod ability;
mod ease;

use serde::{Deserialize, Serialize};

pub use ability::Ability;
pub use ease::Traits;

use super::Repository;
use super::outcomes::Attempt;
use super::projections::{Result, Row};
use super::step::Step;
use crate::statistics::{Belief, Change, Likelihood, normal_cdf};
use ability::Mark;
use ease::{Lesson, Prior};

/// More attempts than this at one issue are counted elsewhere, and teach the forecast nothing.
const TRIALS_KEPT: usize = 256;
/// What each of a persona's own failures on an issue takes from its ability there.
const REPEAT_PENALTY: f64 = 0.3;
/// Half the width of a 90% interval, in deviations.
const INTERVAL: f64 = 1.645;

/// By repository and issue.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Evidence {
    traits: Traits,
    /// Fixed at the first attempt, after which the pooled models have learned from this very issue.
    prior: Option<Prior>,
    trials: Vec<Trial>,
    /// The sum of the trials' `on_ease`.
    seen: Likelihood,
    taught: Option<Lesson>,
}

impl Row for Evidence {
    const TABLE: &str = "issue-ease";
}

/// One attempt, with all that is needed to take it back.
#[derive(Clone, Serialize, Deserialize)]
struct Trial {
    tie_break: u64,
    /// Empty for an outcome that names none.
    persona: String,
    succeeded: bool,
    error: Option<u64>,
    on_ease: Likelihood,
    mark: Mark,
}

/// Keeps an issue's traits, for learning what they say once it has been attempted.
pub fn on_assessed(step: &mut Step, issue_id: &str, traits: &Traits) -> Result<()> {
    let mut evidence: Evidence = step.state.take((step.repo, issue_id))?.unwrap_or_default();
    if evidence.traits != *traits {
        evidence.traits = traits.clone();
        evidence.teach(step)?;
    }
    step.state.put((step.repo, issue_id), evidence)
}

pub fn on_attempt(step: &mut Step, change: Change, attempt: &Attempt) -> Result<()> {
    let key = (step.repo, &attempt.issue_id);
    let persona = attempt.persona.as_deref().unwrap_or_default();
    step.state.update(persona, |ability: &mut Ability| ability.count_cost(change, attempt))?;
    let mut evidence: Evidence = step.state.take(key)?.unwrap_or_default();
    match change {
        Change::Add if evidence.trials.len() < TRIALS_KEPT => {
            evidence.add(step, persona, attempt)?
        }
        Change::Add => {}
        Change::Remove => evidence.remove(step, persona, attempt)?,
    }
    step.state.put(key, evidence)
}

impl Evidence {
    fn add(&mut self, step: &mut Step, persona: &str, attempt: &Attempt) -> Result<()> {
        let prior =
            self.prior.map_or_else(|| Prior::of(&mut step.repository(), &self.traits), Ok)?;
        let (rules, ease) = (&step.settings.forecast, prior.ease.given(self.seen));
        let (mark, on_ease, news) = step.state.update(persona, |ability: &mut Ability| {
            ability.learn([prior.ease, ease], attempt.succeeded, rules)
        })?;
        if let Some(news) = news.filter(|_| !persona.is_empty()) {
            step.emit(news.signal(persona));
        }
        let Attempt { tie_break, succeeded, error, .. } = *attempt;
        self.trials.push(Trial {
            tie_break,
            persona: persona.to_owned(),
            succeeded,
            error,
            on_ease,
            mark,
        });
        (self.prior, self.seen) = (Some(prior), self.seen + on_ease);
        // As the number doubles, so that the work for each attempt stays constant.
        if self.trials.len() < 4 || self.trials.len().is_power_of_two() {
            self.reconsider(step)?;
        }
        Ok(())
    }

    fn remove(&mut self, step: &mut Step, persona: &str, attempt: &Attempt) -> Result<()> {
        let is_it = |it: &Trial| {
            (it.tie_break, &*it.persona, it.succeeded)
                == (attempt.tie_break, persona, attempt.succeeded)
        };
        let Some(trial) = self.trials.iter().position(is_it).map(|place| self.trials.remove(place))
        else {
            return Ok(());
        };
        step.state.update(persona, |ability: &mut Ability| ability.unlearn(&trial.mark))?;
        self.seen = self.seen - trial.on_ease;
        if self.trials.is_empty() {
            (self.prior, self.seen) = (None, Likelihood::default());
        }
        self.reconsider(step)
    }

    /// Weighs each attempt again: a failure says less of its persona once others have failed too.
    fn reconsider(&mut self, step: &mut Step) -> Result<()> {
        let (rules, prior) = (&step.settings.forecast, self.prior.unwrap_or_default());
        for trial in &mut self.trials {
            let others = self.seen - trial.on_ease;
            let relearn = |ability: &mut Ability| {
                ability.relearn(&mut trial.mark, prior.ease.given(others), trial.succeeded, rules)
            };
            trial.on_ease = step.state.update(&trial.persona, relearn)?;
            self.seen = others + trial.on_ease;
        }
        self.teach(step)
    }

    fn teach(&mut self, step: &mut Step) -> Result<()> {
        let lesson = self
            .prior
            .and_then(|prior| Lesson::of(&prior, &self.traits, self.seen, &step.settings.forecast));
        self.taught.iter().try_for_each(|old| old.apply(step, -1.0))?;
        lesson.iter().try_for_each(|new| new.apply(step, 1.0))?;
        self.taught = lesson;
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

/// One persona on one issue.
#[derive(Clone, Copy)]
pub struct Odds {
    /// Its ability there.
    pub ability: Belief,
    pub chance: f64,
    /// The 90% interval that comes of not knowing the persona and such issues better.
    pub interval: (f64, f64),
}

impl Forecast {
    pub fn of(repo: &mut Repository, issue_id: &str, traits: &Traits) -> Result<Self> {
        let known = repo.state.read((repo.name, issue_id), |it: &Evidence| {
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
        let scale = (repo.settings.forecast.luck() + ability.variance + self.ease.variance).sqrt();
        // What was expected of the issue matters less as its attempts speak for it.
        let unrevealed = self.ease.variance / self.prior.ease.variance;
        let own_failures = self.failures.iter().filter(|(own, _)| own == persona).count();
        ability.mean +=
            record.bias() * scale * unrevealed + familiarity - REPEAT_PENALTY * own_failures as f64;

        let doubt = ability.variance + self.prior.doubt() * unrevealed * unrevealed;
        let bound = |side: f64| {
            normal_cdf((ability.mean + self.ease.mean + side * INTERVAL * doubt.sqrt()) / scale)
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
            .any(|(place, error)| errors().take(place).any(|earlier| earlier == error))
    }

    /// Whether a persona other than this one has failed here with the same error.
    pub fn is_shared(&self, persona: &str, error: u64) -> bool {
        self.failures.iter().any(|(other, own)| other != persona && *own == Some(error))
    }
}
