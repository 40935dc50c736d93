//! Baselines per repository, stage and metric, and one signal for each episode of abnormal values.

use serde::{Deserialize, Serialize};

use super::outcomes::Measure;
use super::projections::{Projections, Result, Row};
use super::query::Filter;
use super::step::Step;
use crate::events::settings::Anomalies;
use crate::events::{ConcernSignal, Metric, Outcome, Severity, Timestamp};
use crate::statistics::Baseline;
use crate::text::{count, number};

/// By repository, stage and metric.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Series {
    baseline: Baseline,
    /// What the next value is judged by.
    deviation: f64,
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
    mean_before: f64,
    deviation_before: f64,
}

struct Measurement<'a> {
    stage: &'a str,
    metric: &'a str,
    value: f64,
    /// The least deviation to assume, for a metric that moves in whole steps.
    deviation_floor: f64,
    issue_id: Option<&'a str>,
}

pub fn on_metric(step: &mut Step, event: &Metric) -> Result<()> {
    let Metric { stage, metric, value, .. } = event;
    observe(
        step,
        Measurement { stage, metric, value: *value, deviation_floor: 0.0, issue_id: None },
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
        let (metric, deviation_floor) = match measure {
            Measure::Duration => ("duration_ms", 0.0),
            Measure::Cost => ("cost_usd", 0.0),
            Measure::Retries => ("retry_count", 0.5),
        };
        let issue_id = Some(outcome.issue_id.as_str());
        observe(step, Measurement { stage, metric, value, deviation_floor, issue_id })?;
    }
    Ok(())
}

fn observe(step: &mut Step, measurement: Measurement) -> Result<()> {
    let Measurement { stage, metric, value, issue_id, .. } = measurement;
    let rules = &step.settings.anomalies;
    let signal = step.state.update((step.repo, stage, metric), |series: &mut Series| {
        let signal = series.judge(&measurement, rules);
        series.learn(&measurement, step.time, rules);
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
        let distance = (measurement.value - self.baseline.mean).abs();
        let beyond = |deviations: f64| distance > deviations * self.deviation;
        let severity = if beyond(rules.critical_deviations) {
            Some(Severity::Critical)
        } else {
            beyond(rules.warning_deviations).then_some(Severity::Warning)
        };

        // Ending only well inside the band keeps a value on its edge from flapping.
        if let Some(ended) = self.episode.take_if(|_| !beyond(rules.warning_deviations / 2.0)) {
            let reason = ended.ending(measurement, rules);
            return Some(ConcernSignal {
                severity: ended.severity,
                reason,
                cleared: true,
                ..Default::default()
            });
        }
        let is_news = severity > self.episode.map(|episode| episode.severity);
        let raised = severity.filter(|_| is_news);
        if let Some(severity) = raised {
            let (mean_before, deviation_before) = (self.baseline.mean, self.deviation);
            let opened = Episode { severity, values: 0, mean_before, deviation_before };
            self.episode.get_or_insert(opened).severity = severity;
        }
        if let Some(episode) = &mut self.episode {
            episode.values += 1;
        }
        raised.map(|severity| ConcernSignal {
            severity,
            reason: self.alarm(measurement),
            ..Default::default()
        })
    }

    fn learn(&mut self, measurement: &Measurement, time: Timestamp, rules: &Anomalies) {
        // An episode as long as a warm-up is a lasting shift, and its values count in full.
        let is_shift = self.episode.is_some_and(|episode| episode.values > rules.warm_up.into());
        let is_guarded = self.is_warm(rules) && !is_shift && self.deviation > 0.0;
        let reach = is_guarded.then_some(rules.warning_deviations * self.deviation);
        self.baseline.observe(measurement.value, rules.adaptation, reach);
        self.deviation = self.baseline.deviation(measurement.deviation_floor);
        (self.last_value, self.last_time) = (measurement.value, time);
    }

    fn alarm(&self, Measurement { stage, metric, value, issue_id, .. }: &Measurement) -> String {
        let Baseline { mean, count: values, .. } = self.baseline;
        let side = if *value > mean { "above" } else { "below" };
        let deviations = (value - mean).abs() / self.deviation;
        let distance = if deviations < 1000.0 {
            format!("{deviations:.1} deviations")
        } else {
            "far".to_owned()
        };
        let advice = match issue_id {
            Some(issue) => format!("Check what made the attempt at {issue} different."),
            None => format!("Check what changed in {stage}."),
        };
        format!(
            "{metric} in {stage} is {}, {distance} {side} its usual {} ± {} ({}). {advice}",
            number(*value),
            number(mean),
            number(self.deviation),
            count(values, "earlier value"),
        )
    }
}

impl Episode {
    fn ending(
        &self,
        Measurement { stage, metric, value, .. }: &Measurement,
        rules: &Anomalies,
    ) -> String {
        let (now, before) = (number(*value), number(self.mean_before));
        let length = count(self.values, "abnormal value");
        if (value - self.mean_before).abs() > rules.warning_deviations * self.deviation_before {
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
    #[serde(flatten)]
    baseline: Baseline,
    deviation: f64,
    last_value: f64,
    last_time: Timestamp,
}

/// The series that are abnormal now come first.
pub fn report(state: &mut Projections, filter: &Filter, rules: &Anomalies) -> Result<Vec<Report>> {
    let mut all = state.scan::<Series>(&filter.repo, usize::MAX)?;
    all.sort_by_key(|found| std::cmp::Reverse(found.row.episode.map(|episode| episode.severity)));
    let reports = all.iter().map(|found| {
        let (mut key, series) = (found.key(), &found.row);
        Report {
            repo: key.text(),
            stage: key.text(),
            metric: key.text(),
            state: match series.episode {
                Some(episode) => episode.severity.as_str(),
                None if series.is_warm(rules) => "normal",
                None => "warming-up",
            },
            baseline: series.baseline,
            deviation: series.deviation,
            last_value: series.last_value,
            last_time: series.last_time,
        }
    });
    let wanted = |it: &Report| {
        Filter::allows(&filter.stage, &it.stage) && Filter::allows(&filter.metric, &it.metric)
    };
    Ok(reports.filter(wanted).collect())
}
