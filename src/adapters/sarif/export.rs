//! Findings as a SARIF log, which reads back as the same findings.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::OWN_FINGERPRINT;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Takes the rows of the findings view, and gives a run for each agent. Findings that are resolved or
/// superseded are left out, since readers take every result for a present fault.
pub fn export(findings: &[Value]) -> Value {
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for finding in
        findings.iter().filter(|it| it["status"] != "resolved" && it["status"] != "superseded")
    {
        runs.entry(finding["agent"].as_str().unwrap_or("Portent")).or_default().push(finding);
    }
    if runs.is_empty() {
        runs.insert("Portent", Vec::new());
    }
    let run = |(name, findings): (_, Vec<&Value>)| {
        let rules = BTreeSet::from_iter(findings.iter().filter_map(|it| it["category"].as_str()));
        json!({
            "tool": { "driver": { "name": name, "rules": Value::from_iter(rules.iter().map(|id| json!({ "id": id }))) } },
            "results": Value::from_iter(findings.into_iter().map(result)),
            "properties": { "exportedByPortent": true },
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": Value::from_iter(runs.into_iter().map(run)),
    })
}

fn result(finding: &Value) -> Value {
    let level = match finding["severity"].as_str() {
        Some("critical" | "high") => "error",
        Some("medium") => "warning",
        Some("low") => "note",
        _ => "none",
    };
    let own = ["severity", "title", "issueId", "recommendation", "blocksProgress", "scanner"];
    let own = own
        .into_iter()
        .map(|key| (key, finding[key].clone()))
        .filter(|(_, value)| !value.is_null());
    let mut result = json!({
        "level": level,
        "message": { "text": finding["description"].as_str().or(finding["title"].as_str()) },
        "fingerprints": { OWN_FINGERPRINT: finding["findingId"] },
        "properties": { "portent": Value::from_iter(own) },
    });
    if let Some(rule) = finding["category"].as_str() {
        result["ruleId"] = rule.into();
    }
    if let Some(path) = finding["filePath"].as_str() {
        let mut place = json!({ "artifactLocation": { "uri": utf8_percent_encode(path, ESCAPED).to_string() } });
        if let Some(line @ 1..) = finding["line"].as_u64() {
            place["region"] = json!({ "startLine": line });
        }
        result["locations"] = json!([{ "physicalLocation": place }]);
    }
    if finding["status"] == "dismissed" {
        result["suppressions"] = json!([{ "kind": "external", "status": "accepted", "justification": finding["dismissedReason"] }]);
    }
    result
}
