//! The attempts at one issue, and what they teach of it, of its personas and of other issues.

use serde::{Deserialize, Serialize};

use super::ability::{Ability, Site};
use super::dependence::Dependence;
use super::ease::Prior;
use super::traits::Traits;
use super::trials::Trials;
use super::{Context, Forecast};
use crate::events::Timestamp;
use crate::processors::attempt::Attempt;
use crate::processors::contract::Result;
use crate::statistics::{Belief, GridEvidence, Likelihood};

/// The forecast ignores an issue's attempts beyond this many, though other processors count them.
const TRIALS_KEPT: usize = 256;
/// How many of an issue's first attempts teach how much attempts have in common. Plans are no longer.
const TRIALS_COMPARED: usize = 4;
/// A persona's further failures at one issue tell against it no more.
const MOST_REPEATS: usize = 3;

/// The evidence on how easy one issue is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct IssueEase {
    /// Absent until a work item arrives.
    pub traits: Option<Traits>,
    /// Fixed at the first attempt, after which the pooled models have learned from this very issue.
    pub prior: Option<(Prior, Timestamp)>,
    pub trials: Trials,
    /// The sum of the trials' `on_ease`.
    pub seen: Likelihood,
    /// What the pooled models have been taught of it.
    taught: Likelihood,
    on_share: Option<GridEvidence>,
}

/// One attempt, with all that is needed to take it back.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    tie_break: u64,
    /// Empty if the outcome names no persona.
    pub persona: String,
    pub succeeded: bool,
    pub error: Option<u64>,
    /// How often its persona had failed here before.
    repeats: u8,
    /// Its persona's ability, as believed before it.
    ability: Belief,
    /// Its persona's chance on a usual issue less its chance here, in thousandths.
    pub handicap: i16,
    on_ease: Likelihood,
    on_repeats: Likelihood,
    site: Site,
}

impl Trial {
    pub fn is(&self, attempt: &Attempt) -> bool {
        (self.tie_break, &*self.persona, self.succeeded)
            == (
                attempt.tie_break,
                attempt.persona.as_deref().unwrap_or_default(),
                attempt.succeeded(),
            )
    }

    /// Works out what it says of its persona and of repeats, given what the other trials say of the ease.
    fn weigh(&mut self, cx: &mut Context, ease: Belief, noise_variance: f64) -> Result<()> {
        let rules = &cx.settings.forecast;
        let repeat = self.set_on_repeats(cx, Likelihood::default())?;
        let [_, on_ease, on_repeat] = cx.state.update(&self.persona, |ability: &mut Ability| {
            ability.replace(&mut self.site, Likelihood::default(), rules);
            let all = Belief::observe_sum(
                [ability.belief(rules), ease, repeat],
                noise_variance,
                self.succeeded,
            );
            ability.replace(&mut self.site, all[0], rules);
            all
        })?;
        self.on_ease = on_ease;
        self.set_on_repeats(cx, on_repeat.per(self.repeats.into())).map(drop)
    }

    /// Gives the effect of its own repeats as it is then believed.
    fn set_on_repeats(&mut self, cx: &mut Context, seen: Likelihood) -> Result<Belief> {
        if self.repeats == 0 {
            return Ok(Belief::default());
        }
        let change = seen - std::mem::replace(&mut self.on_repeats, seen);
        cx.state.update((), |it: &mut Dependence| {
            it.on_repeats = it.on_repeats + change;
            it.repeat_effect(self.repeats)
        })
    }
}

/// How many of some failures by one persona at one issue count against its next attempt.
pub(super) fn repeats(own_failures: usize) -> u8 {
    own_failures.min(MOST_REPEATS) as u8
}

impl IssueEase {
    /// Once an issue has been attempted its traits stay, since a later label or edit may tell how it ended.
    pub fn describe(&mut self, cx: &mut Context, traits: &Traits) -> Result<()> {
        if self.traits.is_some() && self.prior.is_some() {
            return Ok(());
        }
        self.traits = Some(traits.clone());
        let Some(&(_, time)) = self.prior.as_ref() else { return Ok(()) };
        self.teach(cx, Likelihood::default())?;
        self.prior = Some((Prior::fix(cx, Some(traits), time)?, time));
        let all = self.trials.all(&mut cx.state)?;
        self.reconsider(cx, all)
    }

    pub fn add(&mut self, cx: &mut Context, attempt: &Attempt) -> Result<()> {
        if self.trials.len() == TRIALS_KEPT {
            return Ok(());
        }
        let (&Attempt { time, tie_break, error, .. }, succeeded) = (attempt, attempt.succeeded());
        let (persona, rules) = (attempt.persona.clone().unwrap_or_default(), &cx.settings.forecast);
        let prior = match &self.prior {
            Some((prior, _)) => prior.ease,
            None => self.prior.insert((Prior::fix(cx, self.traits.as_ref(), time)?, time)).0.ease,
        };
        let usual = Forecast::usual(&mut cx.repository())?;
        let (noise_variance, ease) = (usual.noise_variance, usual.fresh(prior).given(self.seen));
        let own = cx.state.name_id(&persona)?;
        let repeats = repeats(self.trials.failures.iter().filter(|it| Some(it.0) == own).count());
        let (site, ability, change) = cx.state.update(&persona, |ability: &mut Ability| {
            let is_news = repeats == 0 && !ability.is_long_after(time);
            let change = is_news
                .then(|| ability.watch([usual.ease, ease], (noise_variance, succeeded), rules));
            (ability.admit(time, rules), ability.belief(rules), change.flatten())
        })?;
        if let Some(change) = change.filter(|_| !persona.is_empty()) {
            cx.emit(change.signal(&persona));
        }
        let [on_a_usual_issue, here] = [usual.ease, ease + usual.dependence.repeat_effect(repeats)]
            .map(|it| (ability + it).chance(noise_variance));
        let handicap = ((on_a_usual_issue - here) * 1000.0).round() as i16;
        let (on_ease, on_repeats) = Default::default();
        let mut trial = Trial {
            tie_break,
            persona,
            succeeded,
            error,
            repeats,
            ability,
            handicap,
            on_ease,
            on_repeats,
            site,
        };
        trial.weigh(cx, ease, noise_variance)?;
        self.seen = self.seen + trial.on_ease;
        self.trials.push(cx, trial)?;
        // Only when the count doubles, so that the amortized work per attempt is constant.
        match self.trials.len() {
            1 => self.teach(cx, self.seen.less(Belief::centred(1.0 - noise_variance))),
            count if count <= TRIALS_COMPARED || count.is_power_of_two() => {
                let all = self.trials.all(&mut cx.state)?;
                self.reconsider(cx, all)
            }
            _ => Ok(()),
        }
    }

    pub fn remove(&mut self, cx: &mut Context, attempt: &Attempt) -> Result<()> {
        let mut all = self.trials.all(&mut cx.state)?;
        let Some(index) = all.iter().position(|it| it.is(attempt)) else { return Ok(()) };
        let (mut trial, rules) = (all.remove(index), &cx.settings.forecast);
        cx.state.update(&trial.persona, |ability: &mut Ability| {
            ability.replace(&mut trial.site, Likelihood::default(), rules);
        })?;
        trial.set_on_repeats(cx, Likelihood::default())?;
        self.seen = if all.is_empty() { Likelihood::default() } else { self.seen - trial.on_ease };
        self.reconsider(cx, all)?;
        self.prior.take_if(|_| self.trials.is_empty());
        Ok(())
    }

    /// Weighs each attempt again: a failure says less of its persona once others have failed too.
    fn reconsider(&mut self, cx: &mut Context, mut all: Vec<Trial>) -> Result<()> {
        let prior = self.prior.as_ref().map(|it| it.0.ease).unwrap_or_default();
        let first_tries = all.iter().take(TRIALS_COMPARED).filter(|it| it.repeats == 0);
        let results = Vec::from_iter(first_tries.map(|it| (it.ability, it.succeeded)));
        let new = (results.len() > 1).then(|| Dependence::evidence(prior, &results));
        let old = std::mem::replace(&mut self.on_share, new);
        let rules = &cx.settings.forecast;
        let share = cx.state.update((), |it: &mut Dependence| {
            it.on_share.replace(&old.unwrap_or_default(), &new.unwrap_or_default());
            it.issue_share(rules)
        })?;
        for trial in &mut all {
            let others = self.seen - trial.on_ease;
            trial.weigh(cx, (prior + Belief::centred(share)).given(others), 1.0 - share)?;
            self.seen = others + trial.on_ease;
        }
        self.trials.replace(cx, all)?;
        self.teach(cx, self.seen.less(Belief::centred(share)))
    }

    fn teach(&mut self, cx: &mut Context, new: Likelihood) -> Result<()> {
        let old = std::mem::replace(&mut self.taught, new);
        self.prior.iter_mut().try_for_each(|(prior, time)| prior.teach(cx, [old, new], *time))
    }
}
