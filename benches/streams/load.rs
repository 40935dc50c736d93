//! A seeded stream of outcomes: each workspace goes round the same issues, at its own pace.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use fastrand::Rng;
use portent::events::{AttemptResult, Outcome, Timestamp};
use serde::Deserialize;

const START_MICROS: i64 = 1_600_000_000_000_000;
const MICROS_APART: i64 = 5_000_000;

/// The attempts that every workspace repeats.
#[derive(Clone)]
pub struct Attempts(Arc<[Outcome]>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issue {
    id: String,
    repo: String,
    changed_files: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    issue_id: String,
    persona: String,
    result: AttemptResult,
    cost_usd: Option<f64>,
}

impl Attempts {
    /// From a directory with SWE-bench's `issues.jsonl` and `outcomes.jsonl`.
    pub fn read(directory: &Path) -> Result<Self> {
        let text = |name| {
            let path = directory.join(name);
            std::fs::read_to_string(&path).with_context(|| path.display().to_string())
        };
        let mut issues = HashMap::new();
        for line in text("issues.jsonl")?.lines() {
            let issue: Issue = serde_json::from_str(line)?;
            issues.insert(issue.id.clone(), issue);
        }
        let outcome = |line| {
            let attempt: Attempt = serde_json::from_str(line)?;
            let issue = issues.get(&attempt.issue_id).context("an outcome has no issue")?;
            Ok(outcome(issue, attempt))
        };
        text("outcomes.jsonl")?.lines().map(outcome).collect::<Result<_>>().map(Self)
    }

    /// Of the same size and shape as the real ones.
    pub fn invent() -> Self {
        let (mut random, mut all) = (Rng::with_seed(0), Vec::new());
        for number in 0..325 {
            let mut skewed = |most: f64| (most * random.f64().powi(3)) as u32;
            let (repo, module, file) = (skewed(12.0), skewed(10.0), skewed(20.0));
            let issue = Issue {
                id: number.to_string(),
                repo: format!("acme/repo{repo}"),
                changed_files: vec![format!("src/module{module}/file{file}.py")],
            };
            for persona in 0..158 {
                let attempt = Attempt {
                    issue_id: issue.id.clone(),
                    persona: format!("agent{persona}"),
                    result: [AttemptResult::Success, AttemptResult::Failure][random.usize(..2)],
                    cost_usd: (persona < 24).then(|| 0.2 / (random.f64() + 0.02)),
                };
                all.push(outcome(&issue, attempt));
            }
        }
        Self(all.into())
    }

    pub fn first(&self) -> &Outcome {
        &self.0[0]
    }
}

fn outcome(issue: &Issue, Attempt { issue_id, persona, result, cost_usd }: Attempt) -> Outcome {
    Outcome {
        repo: issue.repo.clone(),
        files: issue.changed_files.clone(),
        persona: Some(persona),
        issue_id,
        result,
        cost_usd,
        ..Outcome::default()
    }
}

pub struct Load {
    attempts: Attempts,
    random: Rng,
    /// Zipf's law: the nth workspace has 1/n of the first one's events.
    cumulative_weights: Vec<f64>,
    places: Vec<usize>,
    events: i64,
}

pub fn workspace(number: usize) -> String {
    format!("team{number}")
}

impl Load {
    pub fn new(attempts: &Attempts, workspaces: usize) -> Self {
        let weights = (1..=workspaces).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self {
            attempts: attempts.clone(),
            random: Rng::with_seed(1),
            cumulative_weights: weights.collect(),
            places: (0..workspaces).map(|it| it * attempts.0.len() / workspaces).collect(),
            events: 0,
        }
    }
}

impl Iterator for Load {
    type Item = Outcome;

    fn next(&mut self) -> Option<Outcome> {
        let draw = self.random.f64() * self.cumulative_weights.last()?;
        let number = self.cumulative_weights.partition_point(|&it| it <= draw);
        let (place, length) = (self.places[number], self.attempts.0.len());
        let attempt = &self.attempts.0[place % length];
        self.places[number] += 1;
        self.events += 1;
        Some(Outcome {
            id: Some(format!("{:032x}", self.random.u128(..))),
            workspace: workspace(number),
            time: Some(Timestamp(START_MICROS + self.events * MICROS_APART)),
            issue_id: format!("{}/{}", attempt.issue_id, place / length),
            ..attempt.clone()
        })
    }
}
