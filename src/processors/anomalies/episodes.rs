//! Every episode that a series has had, and the word that one was a false alarm.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::series::{Alarm, Episode, Series};
use super::{Context, Measurement, signal};
use crate::events::{ConcernSignal, FalseAlarm, Severity, Timestamp};
use crate::processors::contract::{Projections, Result, Verdict, allows, queries, refuse};

/// Keyed by its series and its number there, which starts at 1.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredEpisode {
    summary: EpisodeSummary,
    /// Absent once it is called false.
    alarm: Option<Alarm>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct EpisodeSummary {
    severity: Severity,
    started: Timestamp,
    /// How many of its values were abnormal.
    values: u64,
    /// The usual value before it.
    usual: f64,
    /// The one that lay furthest from that, with its time, the limit that it passed, and its issue if it had one.
    value: f64,
    time: Timestamp,
    limit: f64,
    issue_id: Option<String>,
}

/// Counts an abnormal value for the episode that is open.
pub(super) fn extend(
    cx: &mut Context,
    &Measurement { stage, metric, value, issue_id, .. }: &Measurement,
    (number, Episode { severity, values, usual, .. }, alarm): (u64, Episode, Option<Alarm>),
    limit: f64,
) -> Result<()> {
    let (key, time, issue_id) =
        ((cx.repo, stage, metric, number), cx.time, issue_id.map(Into::into));
    let own =
        EpisodeSummary { severity, started: time, values, usual, value, time, limit, issue_id };
    let summary = match cx.state.get::<StoredEpisode>(key)?.map(|it| it.summary) {
        Some(earlier) if (earlier.value - usual).abs() >= (value - usual).abs() => {
            EpisodeSummary { severity, values, ..earlier }
        }
        Some(earlier) => EpisodeSummary { started: earlier.started, ..own },
        None => own,
    };
    cx.state.put(key, StoredEpisode { summary, alarm })
}

pub(super) fn on_false_alarm(
    cx: &mut Context,
    FalseAlarm { stage, metric, episode, .. }: &FalseAlarm,
) -> Result<Verdict> {
    let mut series: Series = cx.state.get((cx.repo, stage, metric))?.unwrap_or_default();
    let number = episode.map_or(series.episodes, u64::from);
    let key = (cx.repo, stage, metric, number);
    let Some(StoredEpisode { summary, alarm: Some(alarm) }) = cx.state.get(key)? else {
        let which = episode.map_or("no alarm".into(), |it| format!("no episode {it}"));
        return refuse("metric", format!("{metric} in {stage} has {which} left to call false"));
    };
    if number < series.episodes {
        series.widen(alarm);
    } else {
        if let Some(Episode { severity, .. }) = series.episode {
            let reason = format!("The alarm on {metric} in {stage} was called false.");
            cx.emit(ConcernSignal { severity, reason, cleared: true, ..signal(stage, metric) });
        }
        series.excuse();
    }
    cx.state.put(key, StoredEpisode { summary, alarm: None })?;
    cx.state.put((cx.repo, stage, metric), series).map(|()| Verdict::Applied)
}

queries! {
    /// Those that are open first, and then the newest.
    ListEpisodes { repo: Option<String>, stage: Option<String>, metric: Option<String> } -> EpisodeReport =
        |repo, query| report(&mut repo.state, query);
}

/// A stretch of abnormal values in one series.
#[derive(Serialize, JsonSchema)]
pub struct EpisodeReport {
    repo: String,
    stage: String,
    metric: String,
    /// Its number in the series, for a false alarm to name.
    episode: u64,
    /// open, ended or false-alarm.
    state: &'static str,
    #[serde(flatten)]
    summary: EpisodeSummary,
}

fn report(state: &mut Projections, filter: &ListEpisodes) -> Result<Vec<EpisodeReport>> {
    let mut reports = Vec::new();
    for found in state.scan::<StoredEpisode>(&filter.repo)? {
        let ((repo, stage, metric, episode), StoredEpisode { summary, alarm }) =
            (found.key, found.row);
        if allows(&filter.stage, &stage) && allows(&filter.metric, &metric) {
            let is_open = |it: &Series| it.episode.is_some() && it.episodes == episode;
            let state = match state.read((&repo, &stage, &metric), is_open)? {
                Some(true) => "open",
                _ if alarm.is_some() => "ended",
                _ => "false-alarm",
            };
            reports.push(EpisodeReport { repo, stage, metric, episode, state, summary });
        }
    }
    reports
        .sort_by_key(|it| std::cmp::Reverse((it.state == "open", it.summary.started, it.episode)));
    Ok(reports)
}
