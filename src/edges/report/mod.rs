//! An evaluation as one HTML file, with no script and nothing to fetch.

use indicatif::HumanCount;
use quick_xml::escape::escape;

use crate::hindsight::{Bin, Evaluation, Scorecard};
use crate::text::percent;

/// The side of a diagram's square, and the room for its labels.
const SIDE: f64 = 260.0;
const MARGIN: f64 = 48.0;

type Measure = (&'static str, fn(&Scorecard) -> String);

const MEASURES: [Measure; 9] = [
    ("Brier score", |it| format!("{:.3}", it.brier)),
    ("Log loss", |it| format!("{:.3}", it.log_loss)),
    ("Calibration error", |it| format!("{:.3}", it.ece)),
    ("Accuracy", |it| percent(it.accuracy)),
    ("Precision", |it| percent(it.precision)),
    ("Recall", |it| percent(it.recall)),
    ("F1", |it| percent(it.f1)),
    ("Coverage", |it| percent(it.coverage)),
    ("Accuracy when it answers", |it| it.answered_accuracy.map_or("–".into(), percent)),
];

/// `source` says what was graded.
pub fn page(source: &str, verdict: &[String], evaluations: &[Evaluation]) -> String {
    let sections: String =
        evaluations.chunk_by(|a, b| a.subject == b.subject).map(section).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Portent: evaluation of {source}</title>
<style>{style}</style>
<main>
<h1>Evaluation of {source}</h1>
{verdict}
<p>In each diagram, answers of about the same probability make one dot, which is larger for more of them. A well calibrated
model lies on the diagonal. For the first three measures, lower is better.</p>
{sections}
</main>
</html>
"#,
        source = escape(source),
        verdict = String::from_iter(
            verdict.iter().map(|it| format!("<p><strong>{}</strong></p>", escape(it)))
        ),
        style = include_str!("report.css"),
        sections = if sections.is_empty() {
            "<p>There are no outcomes and no labelled decisions to grade yet.</p>"
        } else {
            &sections
        },
    )
}

fn words(name: &str) -> String {
    escape(name.replace('_', " ")).into_owned()
}

fn section(models: &[Evaluation]) -> String {
    let Evaluation { subject, note, scores, .. } = &models[0];
    let row = |name: &str, cell: &dyn Fn(&Scorecard) -> String| {
        let cells: String =
            models.iter().map(|it| format!("<td>{}</td>", cell(&it.scores))).collect();
        format!("<tr><th scope=\"row\">{name}</th>{cells}</tr>\n")
    };
    let by_band = scores.bands.iter().enumerate().map(|(place, own)| {
        let cell = |scores: &Scorecard| {
            let band = &scores.bands[place];
            band.accuracy.map_or("–".into(), |it| {
                format!("{} <small>of {}</small>", percent(it), HumanCount(band.cases as u64))
            })
        };
        row(&format!("Right in band {}", own.band), &cell)
    });
    let rows: String = MEASURES.iter().map(|(name, cell)| row(name, cell)).chain(by_band).collect();
    let heads: String = models
        .iter()
        .map(|it| format!("<th scope=\"col\" class=\"{}\">{}</th>", it.model, words(it.model)))
        .collect();
    format!(
        "<section>\n<h2>{}</h2>\n<p>{} cases. {}</p>\n<div>{}\n<table><tr><td></td>{heads}</tr>\n{rows}</table></div>\n</section>\n",
        words(subject),
        HumanCount(scores.cases as u64),
        escape(note),
        diagram(models),
    )
}

fn diagram(models: &[Evaluation]) -> String {
    let (x, y) = (|said: f64| MARGIN + said * SIDE, |observed: f64| 12.0 + (1.0 - observed) * SIDE);
    let tick = |share: f64| {
        let (across, up, label) = (x(share), y(share), percent(share));
        let (left, right, top, bottom) = (x(0.0), x(1.0), y(1.0), y(0.0));
        format!(
            r#"<path class="grid" d="M{left} {up}H{right}M{across} {top}V{bottom}"/><text x="{across}" y="{}">{label}</text><text x="{}" y="{}">{label}</text>"#,
            bottom + 16.0,
            left - 17.0,
            up + 4.0,
        )
    };
    let curve = |Evaluation { model, scores, .. }: &Evaluation| {
        let points: String = scores
            .reliability
            .iter()
            .map(|it| format!("{:.1},{:.1} ", x(it.said), y(it.observed)))
            .collect();
        let dot = |&Bin { cases, said, observed }: &Bin| {
            let (radius, title) =
                (2.0 + 8.0 * (cases as f64 / scores.cases as f64).sqrt(), words(model));
            format!(
                r#"<circle cx="{:.1}" cy="{:.1}" r="{radius:.1}"><title>{title}: said {}, true in {} of {cases}</title></circle>"#,
                x(said),
                y(observed),
                percent(said),
                percent(observed)
            )
        };
        format!(
            "<g class=\"{model}\"><polyline points=\"{points}\"/>{}</g>\n",
            scores.reliability.iter().map(dot).collect::<String>()
        )
    };
    format!(
        r#"<svg viewBox="0 0 {width} {width}" role="img" aria-label="Reliability diagram">{ticks}
<path class="ideal" d="M{MARGIN} {bottom}l{SIDE} -{SIDE}"/>
<text x="{middle}" y="{foot}">Probability given</text><text transform="translate(10 {centre}) rotate(-90)">How often it was true</text>
{curves}</svg>"#,
        width = SIDE + MARGIN + 18.0,
        ticks = [0.0, 0.25, 0.5, 0.75, 1.0].map(tick).concat(),
        bottom = y(0.0),
        middle = x(0.5),
        foot = y(0.0) + 36.0,
        centre = y(0.5),
        curves = models.iter().rev().map(curve).collect::<String>(),
    )
}
