//! Issues written by hand: a line of title and the rest, or JSON with a title.

use serde_json::{Value, json};

use super::collector::Collector;
use super::fields::Fields;
use super::item::RawWorkItem;
use crate::events::{Refusal, derived_id};

/// Reads `title`, `description` and `labels`. The id is a UUID made from the text, so that the same
/// text is the same issue.
pub fn item(issue: &Value) -> Result<RawWorkItem, Refusal> {
    let title = issue.prose("title")?.unwrap_or_default();
    let description = issue.prose("description")?.or(issue.prose("body")?);
    // Saving a file again may change its white space.
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let hex = derived_id(&[
        words(&title).as_bytes(),
        words(description.as_deref().unwrap_or_default()).as_bytes(),
    ]);
    Ok(RawWorkItem {
        id: format!(
            "manual-{}-{}-4{}-8{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[13..16],
            &hex[17..20],
            &hex[20..]
        ),
        title,
        description,
        labels: issue.labels("labels"),
        metadata: json!({}),
        source: "manual",
        ..RawWorkItem::default()
    })
}

pub(super) fn read(issue: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let item = item(issue)?;
    let id = collector.options.issue.clone().unwrap_or_else(|| item.id.clone());
    collector.add(item.into_event(id, None, false));
    Ok(())
}

/// The title and the labels are in the front matter, or else the first line and a `Labels: a, b` under it.
pub(super) fn read_text(text: &str, collector: &mut Collector) -> Result<(), Refusal> {
    let mut text = text.trim_start();
    let mut stated = Value::Null;
    if let Some((front_matter, rest)) = text
        .split_once('\n')
        .filter(|it| it.0.trim_end() == "---")
        .and_then(|it| it.1.split_once("\n---"))
    {
        stated = serde_saphyr::from_str(front_matter)
            .map_err(|_| Refusal::record("its front matter is not valid YAML"))?;
        text = rest.trim_start();
    }
    while let Some((_, rest)) = text.strip_prefix("<!--").and_then(|it| it.split_once("-->")) {
        text = rest.trim_start();
    }
    let stated_title = stated.first(&["title"]);
    let mut lines = stated_title.as_deref().into_iter().chain(text.lines()).peekable();
    let title = lines.next().unwrap_or_default().trim();
    let title = title.trim_start_matches('#').strip_prefix(' ').unwrap_or(title).trim();
    while lines.next_if(|line| line.trim().chars().all(|it| it == '=')).is_some() {}
    let listed = lines
        .next_if(|line| line.to_lowercase().replace('*', "").starts_with("labels:"))
        .and_then(|line| line.split_once(':'));
    let stated_labels = stated.text("labels").unwrap_or(stated.names("labels", "").join(","));
    let labels = listed.map_or("", |(_, labels)| labels).split(',').chain(stated_labels.split(','));
    let labels: Vec<_> =
        labels.map(|it| it.trim_matches([' ', '*'])).filter(|it| !it.is_empty()).collect();
    let description = lines.collect::<Vec<_>>().join("\n");
    read(&json!({ "title": title, "description": description.trim(), "labels": labels }), collector)
}
