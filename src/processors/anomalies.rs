//! Baselines per repository, stage and metric, and one signal for each episode of abnormal values.

use serde::{Deserialize, Serialize};

use super::outcomes::Measure;
use super::projections::{Projections, Result, Row};
use super::query::Filter;
use super::step::Step;
use crate::events::settings::Anomalies;
use crate::events::{ConcernSignal, Metric, Outcome, Severity, Timestamp};
use crate::statistics::{Baseline, Scale};
use crate::text::{count, number};

/// By repository, stage and metric.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Series {
    baseline: Baseline,
    last_value: f64,
    last_time: Timestamp,
    episode: Option<Episode>,
}

impl Row for Series {
    const TABLE: &str = "baselines";
}

/// From the first abnormal value to the next that is clearly normal.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Episode {
    severity: Severity,
    values: u64,
    before: Baseline,
}

struct Measurement<'a> {
    stage: &'a str,
    metric: &'a str,
    value: f64,
    /// For a series that this measurement starts.
    scale: Scale,
    issue_id: Option<&'a str>,
}

pub fn on_metric(step: &mut Step, event: &Metric) -> Result<()> {
    let Metric { stage, metric, value, .. } = event;
    observe(
        step,
        Measurement { stage, metric, value: *value, scale: Scale::Linear, issue_id: None },
    )
}

pub fn on_outcome(step: &mut Step, outcome: &Outcome, measures: &[(Measure, f64)]) -> Result<()> {
    for &(measure, value) in measures {
        // Personas differ in cost and speed by design, so each is compared with itself.
        let stage = &match (&outcome.stage, &outcome.persona) {
            (Some(stage), _) => stage.clone(),
            (None, Some(persona)) => format!("attempt/{persona}"),
            (None, None) => "attempt".to_owned(),
        };
        let (metric, scale) = match measure {
            Measure::Duration => ("duration_ms", Scale::Ratio { negligible: 100.0 }),
            Measure::Cost => ("cost_usd", Scale::Ratio { negligible: 0.01 }),
            Measure::Retries => ("retry_count", Scale::Whole),
        };
        observe(
            step,
            Measurement { stage, metric, value, scale, issue_id: Some(&outcome.issue_id) },
        )?;
    }
    Ok(())
}

fn observe(step: &mut Step, measurement: Measurement) -> Result<()> {
    let Measurement { stage, metric, value, scale, issue_id } = measurement;
    let rules = &step.settings.anomalies;
    let signal = step.state.update((step.repo, stage, metric), |series: &mut Series| {
        if series.baseline.count == 0 {
            series.baseline.scale = scale;
        }
        let signal = series.judge(&measurement, rules);
        series.learn(value, step.time, rules);
        signal
    })?;
    if let Some(signal) = signal {
        step.emit(ConcernSignal {
            name: "anomaly".to_owned(),
            issue_id: issue_id.map(str::to_owned),
            stage: Some(stage.to_owned()),
            metric: Some(metric.to_owned()),
            value: Some(value),
            ..signal
        });
    }
    Ok(())
}

impl Series {
    fn is_warm(&self, rules: &Anomalies) -> bool {
        self.baseline.count >= rules.warm_up.into()
    }

    /// Opens, worsens or ends an episode, and says so.
    fn judge(&mut self, measurement: &Measurement, rules: &Anomalies) -> Option<ConcernSignal> {
        if !self.is_warm(rules) {
            return None;
        }
        let distance = self.baseline.distance(measurement.value);
        // Ending only well inside the band keeps a value on its edge from flapping.
        if let Some(ended) = self.episode.take_if(|_| distance <= rules.warning_deviations / 2.0) {
            let (severity, reason) = (ended.severity, ended.ending(measurement, rules));
            return Some(ConcernSignal { severity, reason, cleared: true, ..Default::default() });
        }
        let severity = if distance > rules.critical_deviations {
            Some(Severity::Critical)
        } else {
            (distance > rules.warning_deviations).then_some(Severity::Warning)
        };
        let raised = severity.filter(|_| severity > self.episode.map(|episode| episode.severity));
        if let Some(severity) = raised {
            let opened = Episode { severity, values: 0, before: self.baseline };
            self.episode.get_or_insert(opened).severity = severity;
        }
        if let Some(episode) = &mut self.episode {
            episode.values += 1;
        }
        let (severity, reason) = (raised?, self.alarm(measurement, rules));
        Some(ConcernSignal { severity, reason, ..Default::default() })
    }

    fn learn(&mut self, value: f64, time: Timestamp, rules: &Anomalies) {
        // An episode longer than a warm-up is a lasting shift, and its values count in full.
        let is_shift = self.episode.is_some_and(|episode| episode.values > rules.warm_up.into());
        let reach = (self.is_warm(rules) && !is_shift).then_some(rules.warning_deviations);
        self.baseline.observe(value, rules.adaptation, reach);
        (self.last_value, self.last_time) = (value, time);
    }

    fn alarm(&self, measurement: &Measurement, rules: &Anomalies) -> String {
        let Measurement { stage, metric, value, issue_id, .. } = *measurement;
        let (low, high) = self.baseline.band(rules.warning_deviations);
        let (side, limit) = if value > high { ("above", high) } else { ("below", low) };
        let advice = match issue_id {
            Some(issue) => format!("Check what made the attempt at {issue} different."),
            None => format!("Check what changed in {stage}."),
        };
        let [value, usual, limit] = [value, self.baseline.usual(), limit].map(number);
        let history = count(self.baseline.count, "earlier value");
        format!(
            "{metric} in {stage} is {value}. It is usually {usual}, and {side} {limit} is abnormal, going by {history}. {advice}"
        )
    }
}

impl Episode {
    fn ending(&self, measurement: &Measurement, rules: &Anomalies) -> String {
        let Measurement { stage, metric, value, .. } = *measurement;
        let (now, before) = (number(value), number(self.before.usual()));
        let length = count(self.values, "abnormal value");
        if self.before.distance(value) > rules.warning_deviations {
            format!(
                "{metric} in {stage} is {now} and has not returned to its earlier {before} after \
                 {length}, so its baseline is moving to the new level."
            )
        } else {
            format!(
                "{metric} in {stage} is back to normal at {now} (usually {before}), after {length}."
            )
        }
    }
}

/// One row of `portent baselines`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    repo: String,
    stage: String,
    metric: String,
    state: &'static str,
    count: u64,
    usual: f64,
    /// A value outside `low` to `high` is abnormal.
    low: f64,
    high: f64,
    last_value: f64,
    last_time: Timestamp,
}

/// The series that are abnormal now come first.
pub fn report(state: &mut Projections, filter: &Filter, rules: &Anomalies) -> Result<Vec<Report>> {
    let mut all = state.scan::<Series>(&filter.repo, usize::MAX)?;
    all.sort_by_key(|found| std::cmp::Reverse(found.row.episode.map(|episode| episode.severity)));
    let reports = all.iter().map(|found| {
        let (mut key, series) = (found.key(), &found.row);
        let (low, high) = series.baseline.band(rules.warning_deviations);
        Report {
            repo: key.text(),
            stage: key.text(),
            metric: key.text(),
            state: match series.episode {
                Some(episode) => episode.severity.as_str(),
                None if series.is_warm(rules) => "normal",
                None => "warming-up",
            },
            count: series.baseline.count,
            usual: series.baseline.usual(),
            low,
            high,
            last_value: series.last_value,
            last_time: series.last_time,
        }
    });
    let wanted = |it: &Report| {
        Filter::allows(&filter.stage, &it.stage) && Filter::allows(&filter.metric, &it.metric)
    };
    Ok(reports.filter(wanted).collect())
}
