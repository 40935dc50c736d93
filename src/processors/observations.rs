//! What a replay notes for recalibration and erasure. This processor runs in such a replay alone, after the others.

pub use super::anomalies::{Series, Turn};
pub use super::forecast::{Attempted, rerun as forecasts};
pub use super::triage::overall;

use super::anomalies::ValueMeasured;
use super::attempt::{AttemptAdded, AttemptRemoved};
use super::contract::{Processor, Result, processor};
use super::issues::{Assessed, Issue};
use super::track_record::{self, Request};
use crate::events::{Dimensions, FalseAlarm};
use crate::statistics::Scale;

processor!(Observations "observations" {
});

pub fn declare() -> Processor {
    declaration()
        .on(on_assessed)
        .on(on_measured)
        .on(on_false_alarm)
        .on(on_removed)
        .before(on_added)
        .for_statistics()
        .build()
}

#[derive(Debug)]
pub enum Observation {
    /// `issue` is a repository and an issue.
    Assessed {
        issue: [String; 2],
        dimensions: Dimensions,
    },
    Attempted(Box<Attempted>),
    /// The systems that an outcome counts for, though it names none.
    Assumed(Vec<String>),
    /// An attempt was replaced or reverted.
    Withdrawn {
        repo: String,
        tie_break: u64,
    },
    /// `series` is a repository, a stage and a metric.
    Measured {
        series: [String; 3],
        value: f64,
        scale: Scale,
        raised: bool,
        episodes: u64,
    },
    FalseAlarm {
        series: [String; 3],
        episode: Option<u32>,
    },
}

fn note(cx: &mut Context, observation: Observation) -> Result<()> {
    cx.outbox.observations.get_or_insert_default().push(Box::new(observation));
    Ok(())
}

fn on_assessed(cx: &mut Context, assessed: &Assessed) -> Result<()> {
    let issue = [cx.repo, &assessed.issue_id].map(str::to_owned);
    note(cx, Observation::Assessed { issue, dimensions: assessed.dimensions })
}

fn on_measured(cx: &mut Context, measured: &ValueMeasured) -> Result<()> {
    let ValueMeasured { ref stage, ref metric, value, scale, raised, episodes } = *measured;
    let series = [cx.repo, stage, metric].map(str::to_owned);
    note(cx, Observation::Measured { series, value, scale, raised, episodes })
}

fn on_false_alarm(
    cx: &mut Context,
    FalseAlarm { stage, metric, episode, .. }: &FalseAlarm,
) -> Result<()> {
    note(
        cx,
        Observation::FalseAlarm {
            series: [cx.repo, stage, metric].map(str::to_owned),
            episode: *episode,
        },
    )
}

fn on_removed(cx: &mut Context, AttemptRemoved { attempt, .. }: &AttemptRemoved) -> Result<()> {
    note(cx, Observation::Withdrawn { repo: cx.repo.to_owned(), tie_break: attempt.tie_break })
}

fn on_added(cx: &mut Context, AttemptAdded { attempt, outcome, .. }: &AttemptAdded) -> Result<()> {
    if outcome.files.is_empty() && outcome.affected_system_node_ids.is_empty() {
        note(cx, Observation::Assumed(attempt.systems.clone()))?;
    }
    if cx.settings.outcomes.statistics_only || attempt.verdict().is_none() {
        return Ok(());
    }
    let repo = &mut cx.repository();
    let systems = |it: &Issue| it.summary.as_ref().map(|it| it.constraints.systems.clone());
    let systems =
        &repo.state.read((repo.name, &attempt.issue_id), systems)?.flatten().unwrap_or_default();
    let candidates = Some(attempt.persona.as_slice());
    let ranking = track_record::rank(repo, &Request { systems, candidates, ..Request::default() })?;
    let attempted = Attempted::of(repo, attempt, ranking.first().map_or(0.0, |it| it.familiarity))?;
    note(cx, Observation::Attempted(Box::new(attempted)))
}
