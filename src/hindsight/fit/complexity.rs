//! The complexity score's weights and thresholds, by how well they single out the issues that failed.

use indexmap::IndexMap;

use super::{Grid, Tunable, earlier_and_later, require};
use crate::events::Dimensions;
use crate::events::settings::Settings;
use crate::hindsight::History;
use crate::hindsight::comparison::{Comparison, log_loss};
use crate::processors::observations::overall;
use crate::statistics::{Change, Counts};

/// The precision of the prior on the curve's slope and intercept, which keeps them finite.
const RIDGE: f64 = 0.01;
const WEIGHTS: &[f64] = &[0.0, 0.05, 0.15, 0.35, 0.5, 0.75, 1.0];
const THRESHOLDS: &[f64] =
    &[0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9, 1.0];

/// An issue before its first attempt, and the share of its attempts that failed.
type Issue = (Dimensions, f64);

/// In the order of their first attempts.
fn issues(history: &History) -> Result<Vec<Issue>, String> {
    let mut results = IndexMap::<_, Counts>::new();
    for it in &history.attempts {
        results
            .entry([it.repo.clone(), it.attempt.issue_id.clone()])
            .or_default()
            .change(Change::Add, it.attempt.succeeded());
    }
    let issues: Vec<_> = results
        .iter()
        .filter_map(|(issue, counts)| {
            Some((*history.dimensions.get(issue)?, counts.failure_share()))
        })
        .collect();
    require(90, issues.len(), "issues that were assessed and then attempted").map(|()| issues)
}

fn compare(issues: &[Issue], losses: [&dyn Fn(&Issue) -> f64; 2]) -> Comparison {
    Comparison::of(
        earlier_and_later(issues)
            .1
            .iter()
            .enumerate()
            .map(|(place, issue)| (place, 1.0, losses.map(|loss| loss(issue)))),
    )
}

struct Weights(Vec<Issue>);

pub(super) fn prepare_weights<'a>(
    history: &'a History,
    _: &Settings,
) -> Result<Box<dyn Tunable + 'a>, String> {
    Ok(Box::new(Weights(issues(history)?)))
}

impl Weights {
    /// The score is no probability, so it is graded through a rising logistic curve, fitted by
    /// Newton's method to the earlier issues.
    fn loss(&self, settings: &Settings) -> impl Fn(&Issue) -> f64 {
        let chance = |[intercept, slope]: [f64; 2], score: f64| {
            1.0 / (1.0 + libm::exp(-intercept - slope * score))
        };
        let scored: Vec<_> = earlier_and_later(&self.0)
            .0
            .iter()
            .map(|&(dimensions, failed)| (overall(dimensions, settings), failed))
            .collect();
        let mut curve = [0.0; 2];
        for _ in 0..12 {
            let ([mut pull, mut tilt], [mut a, mut b, mut c]) =
                (curve.map(|it| -RIDGE * it), [RIDGE, 0.0, RIDGE]);
            for &(score, failed) in &scored {
                let said = chance(curve, score);
                let spread = said * (1.0 - said);
                (pull, tilt) = (pull + failed - said, tilt + (failed - said) * score);
                (a, b, c) = (a + spread, b + spread * score, c + spread * score * score);
            }
            let slope = (curve[1] + (a * tilt - b * pull) / (a * c - b * b)).max(0.0);
            curve = [curve[0] + (pull - b * (slope - curve[1])) / a, slope];
        }
        move |&(dimensions, failed)| log_loss(chance(curve, overall(dimensions, settings)), failed)
    }
}

impl Tunable for Weights {
    fn grid(&self) -> Grid {
        &[
            ("complexity.structural_weight", WEIGHTS),
            ("complexity.semantic_weight", WEIGHTS),
            ("complexity.historical_weight", WEIGHTS),
        ]
    }

    fn fitting_loss(&self, candidate: &Settings) -> f64 {
        earlier_and_later(&self.0).0.iter().map(self.loss(candidate)).sum()
    }

    fn compare(&self, current: &Settings, candidate: &Settings) -> Comparison {
        compare(&self.0, [&self.loss(current), &self.loss(candidate)])
    }
}

struct Thresholds {
    issues: Vec<Issue>,
    /// The failure rate above which an issue is better sent to a person.
    break_even: f64,
}

pub(super) fn prepare_thresholds<'a>(
    history: &'a History,
    settings: &Settings,
) -> Result<Box<dyn Tunable + 'a>, String> {
    let issues = issues(history)?;
    let earlier = earlier_and_later(&issues).0;
    // Where agents mostly fail, flagging everything would say nothing of any one issue.
    let usual = earlier.iter().map(|(_, failed)| failed).sum::<f64>() / earlier.len() as f64;
    Ok(Box::new(Thresholds {
        break_even: settings.signals.high_failure_rate.max((1.0 + 3.0 * usual) / 4.0),
        issues,
    }))
}

impl Thresholds {
    fn loss(&self, settings: &Settings) -> impl Fn(&Issue) -> f64 {
        move |&(dimensions, failed)| {
            let is_flagged = overall(dimensions, settings) >= settings.signals.high_complexity
                || dimensions.semantic > Some(settings.signals.high_ambiguity);
            if is_flagged {
                (1.0 - failed) * self.break_even
            } else {
                failed * (1.0 - self.break_even)
            }
        }
    }
}

impl Tunable for Thresholds {
    fn grid(&self) -> Grid {
        &[("signals.high_complexity", THRESHOLDS), ("signals.high_ambiguity", THRESHOLDS)]
    }

    fn fitting_loss(&self, candidate: &Settings) -> f64 {
        earlier_and_later(&self.issues).0.iter().map(self.loss(candidate)).sum()
    }

    fn compare(&self, current: &Settings, candidate: &Settings) -> Comparison {
        compare(&self.issues, [&self.loss(current), &self.loss(candidate)])
    }
}
