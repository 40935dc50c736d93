//! Baselines per repository, stage and metric, and one signal for each episode of abnormal values.

pub(super) mod episodes;
pub(super) mod points;
mod series;

use serde::Serialize;

use super::attempt::Measure;
use super::attempt::OutcomeReported;
use super::contract::{Processor, Projections, Result, allows, index, processor, queries};
use crate::events::settings::Anomalies;
use crate::events::{AttemptResult, ConcernSignal, Metric, StageResult, Timestamp};
use crate::statistics::{Scale, is_outdated};
use crate::text::{count, number};
use series::{Bands, Episode};
pub use series::{Series, Turn};

processor!(Baselines "anomalies" {
    Series: (RepoName, Name, Name) "baselines" Aggregates 19,
    points::Point: (RepoName, Name, Name, Number) "series-points" History 25,
    episodes::StoredEpisode: (RepoName, Name, Name, Number) "episodes" History 51,
    index::Entry<episodes::Filter>: (RepoName, Number, Number, Number, Segments) "listed-episodes" History 61,
    index::List<episodes::Filter>: (RepoName, Number) "episode-lists" Aggregates 48,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_metric)
        .on(on_stage)
        .on(on_outcome)
        .on(episodes::on_false_alarm)
        .forwards::<ValueMeasured>()
        .emits::<ConcernSignal>()
        .for_statistics()
        .build()
}

/// A value was judged. Only a replay that learns consumes this, so only then is it forwarded.
pub struct ValueMeasured {
    pub stage: String,
    pub metric: String,
    pub value: f64,
    pub scale: Scale,
    pub raised: bool,
    /// How many episodes its series had had by then.
    pub episodes: u64,
}

struct Measurement<'a> {
    stage: &'a str,
    metric: &'a str,
    value: f64,
    /// Used only if this is the first value of its series.
    scale: Scale,
    issue_id: Option<&'a str>,
}

const DURATION: (&str, Scale) = ("duration_ms", Scale::Ratio { negligible: 100.0 });

/// A stage that fails stops early, so only the durations of those that pass are compared.
fn on_stage(cx: &mut Context, ended: &StageResult) -> Result<()> {
    let (Some(value), AttemptResult::Success) = (ended.duration_ms, ended.result) else {
        return Ok(());
    };
    let ((metric, scale), issue_id) = (DURATION, Some(&*ended.issue_id));
    observe(cx, Measurement { stage: &ended.stage.to_lowercase(), metric, value, scale, issue_id })
}

fn on_metric(cx: &mut Context, event: &Metric) -> Result<()> {
    let Metric { stage, metric, value, .. } = event;
    observe(cx, Measurement { stage, metric, value: *value, scale: Scale::Linear, issue_id: None })
}

fn on_outcome(
    cx: &mut Context,
    OutcomeReported { outcome, new_measures }: &OutcomeReported,
) -> Result<()> {
    for &(measure, value) in new_measures {
        // Personas differ in cost and speed by design, so each is compared with itself.
        let stage = &match (&outcome.stage, &outcome.persona) {
            (Some(stage), _) => stage.clone(),
            (None, Some(persona)) => format!("attempt/{persona}"),
            (None, None) => "attempt".to_owned(),
        };
        let (metric, scale) = match measure {
            Measure::Duration => DURATION,
            Measure::Cost => ("cost_usd", Scale::Ratio { negligible: 0.01 }),
            Measure::Tokens => ("tokens", Scale::Ratio { negligible: 1000.0 }),
            Measure::Retries => ("retry_count", Scale::Whole),
        };
        observe(
            cx,
            Measurement { stage, metric, value, scale, issue_id: Some(&outcome.issue_id) },
        )?;
    }
    Ok(())
}

fn observe(cx: &mut Context, measurement: Measurement) -> Result<()> {
    let Measurement { stage, metric, value, scale, issue_id } = measurement;
    let (rules, time) = (&cx.settings.anomalies, cx.time);
    // Old values that are imported late say nothing of what is normal now.
    let is_too_late = |it: &Series| it.bands(rules).is_some() && is_outdated(time, it.last_time);
    if cx.state.read((cx.repo, stage, metric), is_too_late)? == Some(true) {
        return Ok(());
    }
    let (usual, earlier, bands, turn, (episodes, open, alarm)) =
        cx.state.update((cx.repo, stage, metric), |series: &mut Series| {
            if series.baseline.count == 0 {
                *series = Series::new(scale);
            }
            (
                series.usual(rules),
                series.baseline.count,
                series.bands(rules),
                series.observe(value, time, rules),
                (series.episodes, series.episode, series.alarm),
            )
        })?;
    points::keep(cx, (stage, metric), earlier, value, bands)?;
    if let Some((open, bands)) = open.zip(bands.filter(|it| it.severity(value).is_some())) {
        episodes::extend(cx, &measurement, (episodes, open, alarm), bands.limit_passed(value))?;
    }
    if matches!(turn, Some(Turn::Ended(_))) {
        episodes::end(cx, (stage, metric, episodes))?;
    }
    if cx.outbox.observations.is_some() {
        let raised = matches!(turn, Some(Turn::Raised(..)));
        cx.forward(ValueMeasured {
            stage: stage.into(),
            metric: metric.into(),
            value,
            scale,
            raised,
            episodes,
        });
    }
    let (severity, reason, cleared) = match turn {
        None => return Ok(()),
        Some(Turn::Ended(episode)) => (episode.severity, ending(&measurement, &episode), true),
        Some(Turn::Raised(severity, bands)) => {
            let advice = issue_id.map_or(format!("what changed in {stage}"), |issue| {
                format!("what made the attempt at {issue} different")
            });
            let evidence = compare(value, usual, &bands, earlier);
            (
                severity,
                format!("{metric} in {stage} is {}. {evidence} Check {advice}.", number(value)),
                false,
            )
        }
    };
    let issue_id = issue_id.map(str::to_owned);
    cx.emit(ConcernSignal {
        severity,
        reason,
        cleared,
        issue_id,
        value: Some(value),
        ..signal(stage, metric)
    });
    Ok(())
}

fn signal(stage: &str, metric: &str) -> ConcernSignal {
    ConcernSignal {
        name: "anomaly".to_owned(),
        stage: Some(stage.to_owned()),
        metric: Some(metric.to_owned()),
        ..ConcernSignal::default()
    }
}

/// A sentence giving the usual value, and the limit on the same side of it as `value`.
fn compare(
    value: f64,
    usual: f64,
    Bands { normal: (low, high), .. }: &Bands,
    earlier: u64,
) -> String {
    let is_low = value < *low || (value < usual && value <= *high && *low > f64::MIN);
    let (side, limit) = if is_low { ("below", low) } else { ("above", high) };
    format!(
        "It is usually {}, and {side} {} is abnormal, going by {}.",
        number(usual),
        number(*limit),
        count(earlier, "earlier value")
    )
}

fn ending(Measurement { stage, metric, value, .. }: &Measurement, episode: &Episode) -> String {
    let (now, before, length) =
        (number(*value), number(episode.usual), count(episode.values, "abnormal value"));
    if (episode.band.0..=episode.band.1).contains(value) {
        return format!(
            "{metric} in {stage} is back to normal at {now} (usually {before}), after {length}."
        );
    }
    format!(
        "{metric} in {stage} is {now} and has not returned to its earlier {before} after {length}, so the new level now counts as normal."
    )
}

queries! {
    /// What is normal for each metric. The series that are abnormal now come first.
    ListBaselines {
        repo: Option<String>,
        stage: Option<String>,
        metric: Option<String>,
        /// A value to judge against each baseline, without recording it.
        value: Option<f64>,
    } -> BaselineReport = |repo, query| report(&mut repo.state, query, &repo.settings.anomalies);
}

/// One row of `portent baselines`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BaselineReport {
    repo: String,
    stage: String,
    metric: String,
    state: &'static str,
    count: u64,
    usual: f64,
    /// A value outside `low` to `high` is abnormal. Each is absent if there is no such limit yet.
    low: Option<f64>,
    high: Option<f64>,
    last_value: f64,
    last_time: Timestamp,
    false_alarms: u32,
    #[serde(flatten)]
    check: Option<Check>,
}

/// What the filter's value would be, if it came next.
#[derive(Serialize, schemars::JsonSchema)]
struct Check {
    value: f64,
    verdict: &'static str,
    reason: String,
}

fn report(
    state: &mut Projections,
    filter: &ListBaselines,
    rules: &Anomalies,
) -> Result<Vec<BaselineReport>> {
    let mut all = state.scan::<Series>(&filter.repo)?;
    all.sort_by_key(|found| std::cmp::Reverse(found.row.episode.map(|episode| episode.severity)));
    let reports = all.into_iter().map(|found| {
        let ((repo, stage, metric), series) = (found.key, &found.row);
        let (bands, usual) = (series.bands(rules), series.usual(rules));
        let check = |value| Check {
            value,
            verdict: bands.and_then(|it| it.severity(value)).map_or("normal", |it| it.as_str()),
            reason: bands.map_or("It is still warming up.".into(), |it| {
                compare(value, usual, &it, series.baseline.count)
            }),
        };
        BaselineReport {
            repo,
            stage,
            metric,
            state: match series.episode {
                Some(episode) => episode.severity.as_str(),
                None if bands.is_some() => "normal",
                None => "warming-up",
            },
            count: series.baseline.count,
            usual,
            low: bands.and_then(|it| it.low()),
            high: bands.map(|it| it.normal.1),
            last_value: series.last_value,
            last_time: series.last_time,
            false_alarms: series.false_alarms,
            check: filter.value.map(check),
        }
    });
    let wanted = |it: &BaselineReport| {
        allows(&filter.stage, &it.stage) && allows(&filter.metric, &it.metric)
    };
    Ok(reports.filter(wanted).collect())
}
