//! Issues written by hand: a line of title and the rest, or JSON with a title.

use serde_json::{Value, json};

use super::fields::Fields;
use super::harvest::Harvest;
use super::item::RawWorkItem;
use crate::events::{Refusal, derived_id};

/// Reads `title`, `description` and `labels`. The id is a UUID made from the text, so that the same
/// text is the same issue.
pub fn item(issue: &Value) -> Result<RawWorkItem, Refusal> {
    let title = issue.prose("title")?.unwrap_or_default();
    let description = issue.prose("description")?.or(issue.prose("body")?);
    let hex =
        derived_id(&[title.as_bytes(), description.as_deref().unwrap_or_default().as_bytes()]);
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
        labels: issue.names("labels", "name"),
        metadata: json!({}),
        source: "manual",
        ..RawWorkItem::default()
    })
}

pub(super) fn read(issue: &Value, harvest: &mut Harvest) -> Result<(), Refusal> {
    let item = item(issue)?;
    let id = harvest.options.issue.clone().unwrap_or_else(|| item.id.clone());
    harvest.add(item.into_event(id, None, false));
    Ok(())
}

/// The first line is the title. A line like `Labels: a, b` right under it gives labels.
pub(super) fn read_text(text: &str, harvest: &mut Harvest) -> Result<(), Refusal> {
    let mut lines = text.lines().skip_while(|line| line.trim().is_empty()).peekable();
    let title = lines.next().unwrap_or_default().trim();
    let title = title.trim_start_matches('#').strip_prefix(' ').unwrap_or(title).trim();
    while lines.next_if(|line| line.trim().chars().all(|it| it == '=')).is_some() {}
    let listed = lines
        .next_if(|line| line.to_lowercase().starts_with("labels:"))
        .and_then(|line| line.split_once(':'));
    let labels: Vec<_> =
        listed.into_iter().flat_map(|(_, labels)| labels.split(',')).map(str::trim).collect();
    let description = lines.collect::<Vec<_>>().join("\n");
    read(&json!({ "title": title, "description": description.trim(), "labels": labels }), harvest)
}
