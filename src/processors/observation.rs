//! What a replay notes for recalibration, and the forecast run again on those notes alone, which is
//! many times quicker than another replay.

use std::ops::Range;
use std::sync::Arc;

pub use super::anomalies::{Series, Turn};
pub use super::outcomes::Attempt;
pub use super::triage::overall;

use super::context::Context;
use super::forecast::{self, Ability, Forecast, Traits};
use super::projections::{Cache, Direction, Entries, Projections, Result, Source};
use super::track_record::{self, Request};
use super::triage::Issue;
use super::workspace::Admitted;
use crate::events::settings::Settings;
use crate::events::{Dimensions, Header, Timestamp};
use crate::statistics::{Change, Scale};

#[derive(Debug)]
pub enum Observation {
    /// `issue` is a repository and an issue.
    Assessed {
        issue: [String; 2],
        dimensions: Dimensions,
    },
    Attempted(Box<Attempted>),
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
    },
    FalseAlarm {
        series: [String; 3],
    },
}

/// An attempt, with what was believed just before its result was known.
#[derive(Debug)]
pub struct Attempted {
    pub repo: String,
    pub attempt: Attempt,
    pub chance: f64,
    /// The attempts at its issue before it.
    pub earlier: usize,
    traits: Traits,
    familiarity: f64,
}

/// Runs before any projection has counted the attempt.
pub(super) fn on_attempt(cx: &mut Context, change: Change, attempt: &Attempt) -> Result<()> {
    if change == Change::Remove {
        cx.observe(|repo| Observation::Withdrawn {
            repo: repo.to_owned(),
            tie_break: attempt.tie_break,
        });
    } else if cx.observations.is_some() {
        let (mut traits, mut familiarity) = (Traits::default(), 0.0);
        let known = |it: &Issue| {
            it.summary
                .as_ref()
                .map(|summary| (summary.traits.clone(), summary.constraints.systems.clone()))
        };
        if let Some((of_the_issue, systems)) =
            cx.state.read((cx.repo, &attempt.issue_id), known)?.flatten()
        {
            let request = Request {
                systems: &systems,
                candidates: Some(attempt.persona.as_slice()),
                ..Request::default()
            };
            familiarity = track_record::rank(&mut cx.repository(), &request)?
                .first()
                .map_or(0.0, |it| it.familiarity);
            traits = of_the_issue;
        }
        let (chance, earlier) = foresee(cx, attempt, &traits, familiarity)?;
        cx.observe(|repo| {
            Observation::Attempted(Box::new(Attempted {
                repo: repo.to_owned(),
                attempt: attempt.clone(),
                chance,
                earlier,
                traits,
                familiarity,
            }))
        });
    }
    Ok(())
}

fn foresee(
    cx: &mut Context,
    attempt: &Attempt,
    traits: &Traits,
    familiarity: f64,
) -> Result<(f64, usize)> {
    let (repo, persona) = (&mut cx.repository(), attempt.persona.as_deref().unwrap_or_default());
    let forecast = Forecast::of(repo, &attempt.issue_id, traits)?;
    let ability: Ability = repo.state.get(persona)?.unwrap_or_default();
    Ok((forecast.odds(persona, &ability, familiarity, repo).chance, forecast.attempts()))
}

struct Nothing;

impl Source for Nothing {
    fn get(&self, _: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn scan(&self, _: Range<Vec<u8>>, _: Direction) -> Entries<'_> {
        Box::new(std::iter::empty())
    }
}

/// The chance that the forecast would have given each attempt, under each stage's settings in turn.
pub fn forecasts(stages: &[(&[Attempted], &Settings)]) -> Vec<f64> {
    let (mut cache, mut chances) = (Cache::new(0), Vec::new());
    for &(attempts, settings) in stages {
        let admitted = Admitted { settings: Arc::new(settings.clone()), ..Admitted::default() };
        for Attempted { repo, attempt, traits, familiarity, .. } in attempts {
            let header = Header { id: None, workspace: "", repo, time: None };
            let cx = &mut Context::new(
                Projections::new(&mut cache, &Nothing, ""),
                &admitted,
                header,
                repo,
                "",
                attempt.time,
                Timestamp(0),
            );
            let mut learn = || -> Result<f64> {
                forecast::on_assessed(cx, &attempt.issue_id, traits)?;
                let (chance, _) = foresee(cx, attempt, traits, *familiarity)?;
                forecast::on_attempt(cx, Change::Add, attempt).map(|()| chance)
            };
            chances.push(learn().expect("rows in memory cannot fail to be read"));
        }
    }
    chances
}
