//! Grades the forecast and the decisions, each beside a naive baseline.

use serde::Serialize;

use super::fit::packs::{CrossValidation, base_rate};
use super::scorecard::{Focus, Graded, Scorecard};
use super::{Example, Split, Verdict};
use crate::events::{Family, Pack, UNFITTED};
use crate::processors::decisions::{band, decide};
use crate::processors::grades::{Grades, Reliability};
use crate::processors::query::{GetGrades, ListPacks, Query};
use crate::runtime::{Log, Result, Rows};

/// A forecast has no bands of its own, so it is given those of a binary decision.
const FORECAST_BANDS: [f64; 3] = [0.9, 0.75, 0.6];

/// One way of answering one question, graded.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    /// `forecast_first_attempt`, `forecast_later_attempts`, or a family of decisions.
    pub subject: String,
    /// `portent`, `refitted`, or a baseline: `persona_rate` or `base_rate`.
    pub model: &'static str,
    /// What was graded and how, in a sentence or two. It is the same for a subject's models.
    pub note: String,
    #[serde(flatten)]
    pub scores: Scorecard,
}

/// Grades the advice that a workspace was given before each outcome, and the answer before each label.
pub fn evaluate(
    log: &dyn Log,
    (workspace, repo): (&str, Option<String>),
    split: Split,
) -> Result<(Verdict, Vec<Evaluation>)> {
    let grades: Grades =
        log.rows(&GetGrades { repo: repo.clone() }.of(workspace))?.pop().unwrap_or_default();
    let (mut rows, packs) = (forecasts(&grades), log.rows(&ListPacks {}.of(workspace))?);
    rows.extend(evaluate_corpus(&Example::all_in(log, workspace, repo)?, &packs, split));
    Ok((Verdict::of(&grades), rows))
}

fn rows<const N: usize>(
    subject: &str,
    note: &str,
    focus: Focus,
    models: [(&'static str, Vec<Graded>); N],
) -> Vec<Evaluation> {
    let row = |(model, answers): (_, Vec<_>)| {
        Some(Evaluation {
            subject: subject.to_owned(),
            model,
            note: note.to_owned(),
            scores: Scorecard::of(&answers, focus)?,
        })
    };
    models.into_iter().filter_map(row).collect()
}

fn forecasts(grades: &Grades) -> Vec<Evaluation> {
    let answers = |reliability: &Reliability| {
        let both = reliability.by_chance().flat_map(|(chance, counts)| {
            [counts.successes, counts.failures].into_iter().enumerate().map(
                move |(truth, cases)| Graded {
                    probabilities: vec![chance, 1.0 - chance],
                    selected: usize::from(chance < 0.5),
                    band: band(&FORECAST_BANDS, chance.max(1.0 - chance)),
                    truth,
                    cases: cases as usize,
                },
            )
        });
        both.filter(|it| it.cases > 0).collect()
    };
    let note = "Each chance is the last that an assessment or a retry advice gave before the outcome came.";
    let subjects =
        ["forecast_first_attempt", "forecast_later_attempts"].into_iter().zip(&grades.chances);
    subjects
        .flat_map(|(subject, [own, naive])| {
            rows(
                subject,
                note,
                Focus::FirstOption,
                [("portent", answers(own)), ("persona_rate", answers(naive))],
            )
        })
        .collect()
}

/// Grades `packs` on labelled examples, beside packs and base rates that were fitted to other
/// examples than those that they are graded on.
pub fn evaluate_corpus(examples: &[Example], packs: &[Pack], split: Split) -> Vec<Evaluation> {
    let of_the_family = |pack: &Pack| {
        let examples = of_family(examples, pack.decision);
        let own = |it: &Example| {
            Graded::of(
                &it.said.clone().unwrap_or_else(|| decide(pack, &it.request).result),
                it.label,
            )
        };
        let is_older = |it: &&Example| {
            it.said.as_ref().is_some_and(|said| said.calibration_id != pack.calibration_id)
        };
        let older = if examples.iter().any(is_older) {
            " Answers are graded as they were given, some by an earlier pack."
        } else {
            ""
        };
        let state = format!(
            "The active pack, {}, is {}.{older}",
            pack.calibration_id,
            if pack.cases > 0 { "fitted" } else { UNFITTED }
        );
        match CrossValidation::of(&examples, split) {
            Err(lack) => {
                let note = format!(
                    "{state} Nothing was refitted: {lack}. The base rate is that of these same cases."
                );
                let base_rate = base_rate(pack.decision, &examples);
                let naive = examples
                    .iter()
                    .map(|it| Graded::of(&decide(&base_rate, &it.request).result, it.label));
                rows(
                    pack.decision.as_str(),
                    &note,
                    Focus::Selected,
                    [
                        ("portent", examples.iter().map(|it| own(it)).collect()),
                        ("base_rate", naive.collect()),
                    ],
                )
            }
            Ok(checked) => {
                let verdict = if checked.has_signal() {
                    "Refitting beats the base rate."
                } else {
                    "Refitting does not reliably beat the base rate, so a pack fitted here abstains."
                };
                let note =
                    format!("{state} The cases are held out {}. {verdict}", checked.held_out());
                let own = checked.examples.iter().map(|it| own(it)).collect();
                rows(
                    pack.decision.as_str(),
                    &note,
                    Focus::Selected,
                    [
                        ("portent", own),
                        ("refitted", checked.fitted),
                        ("base_rate", checked.base_rate),
                    ],
                )
            }
        }
    };
    packs.iter().flat_map(of_the_family).collect()
}

pub(super) fn of_family(examples: &[Example], family: Family) -> Vec<&Example> {
    examples.iter().filter(|it| it.request.decision == family).collect()
}
