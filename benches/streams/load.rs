//! A seeded stream of outcomes, interleaved as real traffic is: each workspace has many issues open,
//! and each event is the attempt of a random persona at a random one of them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use fastrand::Rng;
use indexmap::IndexMap;
use portent::events::{AttemptResult, Outcome, Timestamp};
use serde::Deserialize;

const START_MICROS: i64 = 1_600_000_000_000_000;
const MICROS_APART: i64 = 5_000_000;
const OPEN_ISSUES: usize = 100;

/// The attempts that every workspace repeats, by issue.
#[derive(Clone)]
pub struct Attempts(Arc<[Vec<Outcome>]>);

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
        text("outcomes.jsonl")?.lines().map(outcome).collect::<Result<_>>().map(Self::by_issue)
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
        Self::by_issue(all)
    }

    fn by_issue(all: Vec<Outcome>) -> Self {
        let mut issues = IndexMap::<_, Vec<_>>::new();
        all.into_iter().for_each(|it| issues.entry(it.issue_id.clone()).or_default().push(it));
        Self(issues.into_values().collect())
    }

    pub fn first(&self) -> &Outcome {
        &self.0[0][0]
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
    workspaces: Vec<Backlog>,
    events: i64,
}

struct Backlog {
    /// Issues are numbered without end, and go round those of [`Attempts`].
    next_issue: usize,
    /// Each issue's number, and the indices of the attempts that it has yet to get.
    open: Vec<(usize, Vec<usize>)>,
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
            workspaces: (0..workspaces)
                .map(|it| Backlog { next_issue: it * attempts.0.len() / workspaces, open: vec![] })
                .collect(),
            events: 0,
        }
    }
}

impl Iterator for Load {
    type Item = Outcome;

    fn next(&mut self) -> Option<Outcome> {
        let draw = self.random.f64() * self.cumulative_weights.last()?;
        let number = self.cumulative_weights.partition_point(|&it| it <= draw);
        let (Backlog { next_issue, open }, issues) =
            (&mut self.workspaces[number], &self.attempts.0);
        while open.len() < OPEN_ISSUES {
            open.push((*next_issue, (0..issues[*next_issue % issues.len()].len()).collect()));
            *next_issue += 1;
        }
        let chosen = self.random.usize(..open.len());
        let (issue, waiting) = &mut open[chosen];
        let index = waiting.swap_remove(self.random.usize(..waiting.len()));
        let (attempt, round) = (&issues[*issue % issues.len()][index], *issue / issues.len());
        if waiting.is_empty() {
            open.swap_remove(chosen);
        }
        self.events += 1;
        Some(Outcome {
            id: Some(format!("{:032x}", self.random.u128(..))),
            workspace: workspace(number),
            time: Some(Timestamp(START_MICROS + self.events * MICROS_APART)),
            issue_id: format!("{}/{round}", attempt.issue_id),
            ..attempt.clone()
        })
    }
}
