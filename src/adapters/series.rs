//! A table of `timestamp,value`, as metrics.

use super::collector::Collector;
use super::table::Table;
use crate::events::{Failure, Metric, Refusal};
use crate::text::shorten;

pub const TIME: [&str; 4] = ["timestamp", "time", "datetime", "date"];
pub const VALUE: &str = "value";
/// What CI servers call a run that did not pass.
const FAILED: [&str; 4] = ["failure", "failed", "error", "unstable"];

pub fn read(table: &Table, collector: &mut Collector) {
    let (dates, options) = (table.dates(&TIME, collector.options), collector.options);
    let mark = table.column(VALUE).iter().find_map(|cell| evident_decimal_mark(cell));
    table.each_row(collector, |row, collector| {
        let stage = row.get("stage").or(options.stage.as_deref()).or(table.stem());
        let stage = stage.ok_or_else(|| {
            Refusal::field("stage", "is required; give it in a column or with --stage")
        })?;
        let metric = row.get("metric").or(options.metric.as_deref()).unwrap_or(VALUE).to_owned();
        let time =
            Some(dates.of_row(row, collector)?.ok_or_else(|| Refusal::field(TIME[0], "is empty"))?);
        let value =
            number(row.required(VALUE)?, mark).map_err(|fault| Refusal::field(VALUE, fault))?;
        let repo = row.get("repo").unwrap_or_default();
        collector.measure(Metric {
            repo: repo.into(),
            time,
            stage: stage.into(),
            metric,
            value,
            ..Metric::default()
        });

        if let Some(result) =
            row.get("result").map(str::to_lowercase).filter(|it| FAILED.contains(&it.as_str()))
        {
            let message = Some(format!("The run's result was {result}."));
            collector.measure(Failure {
                repo: repo.into(),
                time,
                stage: stage.into(),
                name: stage.into(),
                message,
                ..Failure::default()
            });
        }
        Ok(())
    });
}

/// The decimal mark, if the number cannot be read with the other.
fn evident_decimal_mark(cell: &str) -> Option<char> {
    let mut fitting = ['.', ','].into_iter().filter(|&mark| with_mark(cell, mark).is_some());
    fitting.next().filter(|_| fitting.next().is_none())
}

fn with_mark(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
    let groups: Vec<_> = whole.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|it| it.len() == 3);
    let plain = if fraction.is_empty() {
        groups.concat()
    } else {
        format!("{}.{fraction}", groups.concat())
    };
    plain.parse().ok().filter(|value: &f64| value.is_finite() && (groups.len() == 1 || is_grouped))
}

fn number(cell: &str, mark: Option<char>) -> Result<f64, String> {
    let shown = shorten(cell, 40);
    if mark.is_none() && cell.contains(',') && with_mark(cell, ',').is_some() {
        return Err(format!(
            "{shown:?} could have a decimal comma or a thousands comma; write it with a point or with none"
        ));
    }
    with_mark(cell, mark.unwrap_or('.')).ok_or_else(|| match mark {
        Some(',') => format!("{shown:?} is not a number with a decimal comma, as the others are"),
        _ => format!("{shown:?} is not a number"),
    })
}
