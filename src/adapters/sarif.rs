//! SARIF 2.1.0 results, as findings.

use serde_json::Value;

use super::fields::Fields;
use super::harvest::Harvest;
use crate::events::{Finding, FindingSeverity, Refusal, derived_id};
use crate::text::shorten;

pub fn read(log: &Value, harvest: &mut Harvest) -> Result<(), Refusal> {
    if !log.is("version", &["2.1.0"]) {
        return Err(Refusal::field("version", "only SARIF 2.1.0 is read"));
    }
    for run in log.list("runs") {
        let drivers = run.list("tool.extensions").into_iter().chain([run.at("tool.driver")]);
        let rules: Vec<_> = drivers.flat_map(|driver| driver.list("rules")).collect();
        harvest.each(run.list("results"), |result, harvest| {
            let is_suppressed = result
                .list("suppressions")
                .iter()
                .any(|it| !it.is("status", &["rejected", "underReview"]));
            if is_suppressed
                || result.is("kind", &["pass", "notApplicable"])
                || result.is("baselineState", &["absent"])
            {
                harvest.warn("results that are suppressed, passed or gone are ignored");
                return Ok(());
            }
            finding(result, run, &rules).map(|finding| harvest.add(finding))
        });
    }
    Ok(())
}

fn finding(result: &Value, run: &Value, rules: &[&Value]) -> Result<Finding, Refusal> {
    let rule_id = result.first(&["ruleId", "rule.id"]);
    let indexed = || run.at("tool.driver.rules").get(result.at("ruleIndex").as_u64()? as usize);
    let by_id = rules.iter().copied().find(|rule| rule_id.is_some() && rule.text("id") == rule_id);
    let rule = by_id.or_else(indexed).unwrap_or(&Value::Null);
    let rule_id = rule_id.or(rule.text("id"));

    let template = || rule.at("messageStrings").get(result.text("message.id")?)?.text("text");
    let message = result.first(&["message.text"]).or_else(template).or(rule_id.clone());
    let mut message = message.ok_or_else(|| Refusal::field("message", "is required"))?;
    for (place, argument) in result.names("message.arguments", "").iter().enumerate() {
        message = message.replace(&format!("{{{place}}}"), argument);
    }
    let place =
        result.list("locations").first().map_or(&Value::Null, |it| it.at("physicalLocation"));
    let listed = || {
        run.at("artifacts")
            .get(place.at("artifactLocation.index").as_u64()? as usize)?
            .text("location.uri")
    };
    let file_path = place
        .first(&["artifactLocation.uri"])
        .or_else(listed)
        .map(|uri| uri.trim_start_matches("file://").replace("%20", " "));
    let line = place.at("region.startLine").as_u64().map(|line| line as u32);

    let tool = run.first(&["tool.driver.name"]);
    let identity = serde_json::json!([
        tool,
        rule_id,
        file_path,
        line,
        place.at("region.startColumn"),
        message
    ]);
    Ok(Finding {
        finding_id: Some(derived_id(&[identity.to_string().as_bytes()])[..16].to_owned()),
        severity: severity(result, rule),
        title: shorten(message.trim().lines().next().unwrap_or_default(), 200).into_owned(),
        description: Some(message),
        agent: tool,
        category: rule_id,
        file_path,
        line,
        ..Finding::default()
    })
}

fn severity(result: &Value, rule: &Value) -> FindingSeverity {
    // A result without a level has its rule's, and a warning's if that has none either.
    let level = result.first(&["level"]).or(rule.first(&["defaultConfiguration.level"]));
    let by_level = match level.map(|it| it.to_lowercase()).as_deref() {
        Some("error") => FindingSeverity::High,
        Some("note") => FindingSeverity::Low,
        Some("none") => FindingSeverity::Info,
        _ => FindingSeverity::Medium,
    };
    let score = rule.at("properties.security-severity");
    let by_score = match score.as_f64().or_else(|| score.as_str()?.parse().ok()) {
        Some(9.0..) => FindingSeverity::Critical,
        Some(7.0..) => FindingSeverity::High,
        _ => FindingSeverity::Info,
    };
    by_level.max(by_score)
}
