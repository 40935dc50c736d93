//! Grades the advice that was really given, as each result comes.

mod tallies;

use serde::{Deserialize, Serialize};

pub use tallies::{Comparison, Grades, Reliability};

use super::attempt::{Attempt, AttemptAdded, AttemptRemoved};
use super::contract::{self, Processor, Result, processor, queries};
use super::issues::Issue;
use super::upgrades::PastAdvice;
use super::{forecast, track_record};
use crate::events::{Action, Advice, Assessment, NO_REPO, RetryAdvice};
use crate::statistics::Change;
use tallies::{Decision, GradedAttempt, Reward};

processor!(Grader "grades" {
    Grades: (RepoName) "grades" Aggregates 33,
    Advised: (RepoName, IssueId) "advised-issues" Aggregates 34,
});

pub fn declare() -> Processor {
    declaration().on(on_assessment).on(on_retry_advice).on(on_removed).on(on_added).build()
}

queries! {
    /// The sums from which `portent evaluate` works out its verdict.
    GetGrades { repo: Option<String> } -> Grades =
        |repo, query| Ok(vec![repo.state.get(query.repo.as_deref().unwrap_or(NO_REPO))?.unwrap_or_default()]);
}

/// An issue's attempts beyond this many go ungraded.
const ATTEMPTS_GRADED: usize = 64;

/// What was said of an issue, and what that has added to the [`Grades`].
#[derive(Clone, Default, Serialize, Deserialize)]
struct Advised {
    /// The chances last given. They hold only until the next verdict, which would have changed them.
    chances: Vec<(String, f64)>,
    /// The last assessment before any verdict.
    decision: Option<Decision>,
    attempts: Vec<GradedAttempt>,
    reward: Option<Reward>,
}

fn on_assessment(cx: &mut Context, said: &Assessment) -> Result<()> {
    if cx.was_taken { Ok(()) } else { note(cx, &Advice::of_assessment(said)) }
}

fn on_retry_advice(cx: &mut Context, said: &RetryAdvice) -> Result<()> {
    if cx.was_taken { Ok(()) } else { note(cx, &Advice::of_retry(said)) }
}

/// For an event that an earlier version processed: notes what that version said, and not what this one would.
pub(super) fn recall(cx: &mut contract::Context<()>, PastAdvice(all): &PastAdvice) -> Result<()> {
    cx.lend_to(Grader(()), |cx| all.iter().try_for_each(|it| note(cx, it)))
}

fn note(cx: &mut Context, advice: &Advice) -> Result<()> {
    let key = (cx.repo, &advice.issue_id);
    let untried = |it: &Issue| {
        it.summary
            .as_ref()
            .filter(|_| it.attempts.counts.total() == 0)
            .map(|it| it.constraints.value_usd)
    };
    let decision = match (advice.action, cx.state.read(key, untried)?.flatten()) {
        (
            Some(action @ (Action::NeedsHuman | Action::DispatchLocal | Action::DispatchPrimary)),
            Some(value_usd),
        ) => Some(Decision {
            was_held: action == Action::NeedsHuman,
            first: advice.first_persona.clone().zip(advice.choice_probability),
            by_rules: [cheapest(cx, &advice.personas)?, advice.personas.first().cloned()],
            value_usd: value_usd.unwrap_or(cx.settings.plan.value_usd),
        }),
        _ => None,
    };
    cx.state.update(key, |it: &mut Advised| {
        it.chances = advice.personas.iter().cloned().zip(advice.chances.iter().copied()).collect();
        if let Some(mut decision) = decision {
            // A person's ruling dispatches an issue whose concerns still stand.
            decision.was_held |=
                advice.has_concerns && it.decision.as_ref().is_some_and(|it| it.was_held);
            it.decision = Some(decision);
        }
    })
}

fn cheapest(cx: &mut Context, personas: &[String]) -> Result<Option<String>> {
    let mut priced = Vec::new();
    for name in personas {
        let usd = forecast::expected_cost(&mut cx.state, name)?.map(|it| it.usd);
        priced.extend(
            usd.or(track_record::persona(&mut cx.state, name)?.mean_cost_usd())
                .map(|it| (it, name)),
        );
    }
    Ok(priced.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1.clone()))
}

fn on_removed(cx: &mut Context, AttemptRemoved { attempt, .. }: &AttemptRemoved) -> Result<()> {
    regrade(cx, &attempt.issue_id, |advised, _| {
        let graded = advised.attempts.iter_mut().find(|it| it.tie_break == attempt.tie_break);
        graded.into_iter().for_each(|it| it.succeeded = None);
    })
}

fn on_added(cx: &mut Context, added @ AttemptAdded { attempt, .. }: &AttemptAdded) -> Result<()> {
    let persona = attempt.persona.clone().unwrap_or_default();
    let mut record = track_record::persona(&mut cx.state, &persona)?.counts;
    if let (Some(succeeded), Some(_)) = (attempt.verdict(), &attempt.persona) {
        record.change(Change::Remove, succeeded);
    }
    regrade(cx, &attempt.issue_id, |advised, issue_verdicts| {
        advised.grade(
            attempt,
            added.replaces.as_deref(),
            record.success_rate(),
            issue_verdicts <= 1,
        );
    })
}

impl Advised {
    /// A corrected attempt keeps the chance that was given before its first version.
    fn grade(
        &mut self,
        attempt: &Attempt,
        replaces: Option<&Attempt>,
        by_record: f64,
        is_first: bool,
    ) {
        let (persona, succeeded) =
            (attempt.persona.as_deref().unwrap_or_default(), attempt.verdict());
        let is_replaced = |it: &&mut GradedAttempt| {
            replaces.is_some_and(|old| old.tie_break == it.tie_break) && it.persona == persona
        };
        if let Some(graded) = self.attempts.iter_mut().find(is_replaced) {
            (graded.tie_break, graded.succeeded) = (attempt.tie_break, succeeded);
        } else if succeeded.is_some() {
            let said = std::mem::take(&mut self.chances).into_iter().find(|it| it.0 == persona);
            let graded =
                said.filter(|_| self.attempts.len() < ATTEMPTS_GRADED).map(|(persona, chance)| {
                    GradedAttempt {
                        tie_break: attempt.tie_break,
                        persona,
                        chances: [chance, by_record],
                        is_first,
                        succeeded,
                    }
                });
            self.attempts.extend(graded);
        }
    }

    fn count(&self, grades: &mut Grades, change: Change) {
        self.attempts.iter().for_each(|it| grades.count_attempt(change, it));
        let first = self.attempts.iter().find(|it| it.is_first && it.succeeded.is_some());
        if let (Some(decision), Some(first), Some(reward)) = (&self.decision, first, self.reward) {
            grades.count_issue(change, decision, first, reward);
        }
    }
}

/// Changes an issue that has had advice, and keeps the grades in step. `change` is told how many
/// verdicts the issue has.
fn regrade(cx: &mut Context, issue_id: &str, change: impl FnOnce(&mut Advised, u64)) -> Result<()> {
    let key = (cx.repo, issue_id);
    let Some(mut advised) = cx.state.get::<Advised>(key)? else { return Ok(()) };
    let standing = |it: &Issue| (it.attempts.counts, it.attempts.spent_usd());
    let (counts, spent_usd) = cx.state.read(key, standing)?.unwrap_or_default();
    let before = advised.clone();
    change(&mut advised, counts.total());
    advised.reward = Some(Reward { is_solved: counts.successes > 0, spent_usd });
    for scope in [cx.repo, NO_REPO] {
        cx.state.update(scope, |grades: &mut Grades| {
            before.count(grades, Change::Remove);
            advised.count(grades, Change::Add);
        })?;
    }
    cx.state.put(key, advised)
}
