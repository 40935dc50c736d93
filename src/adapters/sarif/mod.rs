//! SARIF 2.1.0: results as findings, and findings as results.

mod export;
mod messages;
mod paths;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

pub use export::export;

use super::collector::Collector;
use super::fields::Fields;
use crate::events::{Finding, FindingSeverity, Refusal, ScanCompleted, derived_id};
use crate::text::shorten;
use paths::Paths;

/// The fingerprint that holds an exported finding's id.
const OWN_FINGERPRINT: &str = "portent/v1";
/// What Semgrep writes in place of every fingerprint and snippet unless it is logged in.
const WITHHELD: &str = "requires login";
/// How many of one result's locations become findings.
const PLACES_READ: usize = 20;

pub(super) fn read(log: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    if !log.is("version", &["2.1.0"]) {
        return Err(Refusal::field("version", "only SARIF 2.1.0 is read"));
    }
    let scan = json!([log, collector.options.root]).to_string();
    let scan_id = derived_id(&[scan.as_bytes()])[..16].to_owned();
    let (mut is_whole, mut occurrences) = (BTreeMap::new(), HashMap::new());
    for run in log.list("runs") {
        let run = Run::new(run, collector);
        let mut has_ended_well = run.has_ended_well();
        let results = run.json.list("results");
        let mut ids = run.ids(&results, &mut occurrences).into_iter();
        collector.each(results, |result, collector| {
            let own_ids = ids.next().unwrap_or_default();
            if result.is("kind", &["pass", "notApplicable"]) || result.is("baselineState", &["absent"]) {
                return Ok(());
            }
            for (place, finding_id) in places(result).into_iter().zip(own_ids) {
                let finding = run.finding(result, place).inspect_err(|_| has_ended_well = false)?;
                if finding.file_path.as_deref().is_some_and(paths::is_absolute) {
                    collector.warn("some paths are absolute, so they match no file of the repository; give the scanned directory with --root");
                }
                let issue_id = finding.issue_id.or(collector.options.issue.clone());
                collector.add(Finding { finding_id: Some(finding_id), issue_id, scan_id: Some(scan_id.clone()), ..finding });
            }
            Ok(())
        });
        if !run.is_an_export() {
            *is_whole.entry(run.scanner).or_insert(true) &= has_ended_well;
        }
    }
    for (scanner, is_whole) in is_whole {
        if is_whole {
            collector.add(ScanCompleted {
                scanner,
                scan_id: scan_id.clone(),
                ..ScanCompleted::default()
            });
        } else {
            collector.warn(format!(
                "the scan by {scanner} failed or is not whole, so no earlier finding is resolved"
            ));
        }
    }
    Ok(())
}

struct Run<'a> {
    json: &'a Value,
    tool: String,
    /// The tool, and the category that tells its scans of different parts apart.
    scanner: String,
    rules: HashMap<String, &'a Value>,
    paths: Paths<'a>,
}

impl<'a> Run<'a> {
    fn new(json: &'a Value, collector: &Collector) -> Self {
        let tool = shorten(json.first(&["tool.driver.name"]).as_deref().unwrap_or("SARIF"), 100)
            .into_owned();
        // What follows the last slash names one run, not its category.
        let own = || Some(json.first(&["automationDetails.id"])?.rsplit_once('/')?.0.to_owned());
        let category = collector.options.stage.clone().or_else(own).filter(|it| !it.is_empty());
        let drivers = json.list("tool.extensions").into_iter().chain([json.at("tool.driver")]);
        Self {
            json,
            scanner: category.map_or(tool.clone(), |it| format!("{tool}/{}", shorten(&it, 100))),
            tool,
            rules: drivers
                .flat_map(|it| it.list("rules"))
                .filter_map(|it| Some((it.text("id")?, it)))
                .collect(),
            paths: Paths::new(json, collector.options.root.as_deref()),
        }
    }

    fn is_an_export(&self) -> bool {
        self.json.at("properties.exportedByPortent") == true
    }

    /// A tool that could not run leaves `results` out. One that found nothing has an empty list.
    fn has_ended_well(&self) -> bool {
        let has_failed = |invocation: &&Value| {
            let notes = ["toolExecutionNotifications", "toolConfigurationNotifications"]
                .map(|it| invocation.list(it));
            invocation.at("executionSuccessful") == false
                || notes.concat().iter().any(|it| it.is("level", &["error"]))
        };
        self.json.at("results").is_array() && !self.json.list("invocations").iter().any(has_failed)
    }

    fn rule(&self, result: &Value) -> (Option<String>, &Value) {
        let id = result.first(&["ruleId", "rule.id"]);
        let indexed = || {
            let extension = result
                .at("rule.toolComponent.index")
                .as_u64()
                .and_then(|it| self.json.at("tool.extensions").get(it as usize));
            let index = result.at("ruleIndex").as_u64().or(result.at("rule.index").as_u64())?;
            extension.unwrap_or(self.json.at("tool.driver")).at("rules").get(index as usize)
        };
        let rule = id
            .as_ref()
            .and_then(|id| self.rules.get(id).copied())
            .or_else(indexed)
            .unwrap_or(&Value::Null);
        (id.or(rule.text("id")), rule)
    }

    fn message(&self, result: &Value) -> Option<String> {
        let (rule_id, rule) = self.rule(result);
        let components =
            [vec![self.json.at("tool.driver")], self.json.list("tool.extensions")].concat();
        let message = messages::filled(result.at("message"), rule, &components);
        message.or(rule.first(&["shortDescription.text"]).filter(|_| rule_id.is_none())).or(rule_id)
    }

    /// For each result, the id at each of its places. No line number is part of it, so a finding stays
    /// itself when its code moves. Those that are alike in all else are told apart by their order in the file.
    fn ids(&self, results: &[&Value], occurrences: &mut HashMap<String, u32>) -> Vec<Vec<String>> {
        let each = |(index, &result)| {
            (0..).zip(places(result)).map(move |(nth, place)| (nth, index, place))
        };
        let mut order = Vec::from_iter(results.iter().enumerate().flat_map(each));
        order.sort_by_cached_key(|&(nth, _, place): &(usize, _, _)| {
            (nth, ["startLine", "startColumn"].map(|key| number(place.at("region"), key)))
        });
        let mut ids = vec![Vec::new(); results.len()];
        for (_, index, place) in order {
            let result = results[index];
            let identity = json!([
                self.scanner,
                self.rule(result).0,
                self.paths.of(place),
                self.mark(result, place)
            ])
            .to_string();
            let nth = occurrences.entry(identity.clone()).and_modify(|it| *it += 1).or_default();
            let derived =
                || derived_id(&[identity.as_bytes(), &nth.to_le_bytes()])[..16].to_owned();
            ids[index]
                .push(result.at("fingerprints")[OWN_FINGERPRINT].text("").unwrap_or_else(derived));
        }
        ids
    }

    /// The tool's own fingerprint, or else the code and the message without their digits and spaces.
    fn mark(&self, result: &Value, place: &Value) -> String {
        let prints = ["fingerprints", "partialFingerprints"]
            .into_iter()
            .filter_map(|key| result.at(key).as_object())
            .flatten();
        let stable = prints.filter(|(name, print)| {
            *print != WITHHELD && !name.contains("Column") && !name.starts_with("commit")
        });
        if let Some(print) = result
            .first(&["partialFingerprints.primaryLocationLineHash"])
            .or_else(|| stable.min_by_key(|it| it.0)?.1.text(""))
        {
            return print;
        }
        let mut text = [place.text("region.snippet.text"), self.message(result)]
            .map(Option::unwrap_or_default)
            .concat();
        text.retain(|it| !it.is_ascii_digit() && !it.is_whitespace());
        text
    }

    fn finding(&self, result: &Value, place: &Value) -> Result<Finding, Refusal> {
        let (category, rule) = self.rule(result);
        let message =
            self.message(result).ok_or_else(|| Refusal::field("message", "is required"))?;
        let message =
            if self.is_an_export() { message } else { messages::without_link_markup(&message) };
        // An export makes up what GitHub insists on.
        let is_real = |field: &str| {
            !result.names("properties.portent.unset", "").iter().any(|it| it == field)
        };
        let place = if is_real("filePath") { place } else { &Value::Null };
        let own = |key: &str| result.at("properties.portent").first(&[key]);
        let suppressions = result.list("suppressions");
        let suppression = suppressions
            .iter()
            .find(|it| !it.is("status", &["rejected", "underReview"]))
            .map(|it| {
                let place = if it.is("kind", &["inSource"]) {
                    "in the source"
                } else {
                    "in the scanner's configuration"
                };
                it.first(&["justification"])
                    .map_or(format!("Suppressed {place}"), |why| shorten(&why, 250).into_owned())
            });
        let is_scanned = !self.is_an_export() || suppression.is_some();
        let mut finding = Finding {
            severity: own("severity")
                .and_then(|it| it.parse().ok())
                .unwrap_or_else(|| severity(result, rule)),
            title: own("title").unwrap_or_else(|| {
                shorten(message.trim().lines().next().unwrap_or_default(), 200).into_owned()
            }),
            description: Some(message),
            agent: own("agent").or(Some(self.tool.clone())),
            category: category.filter(|_| is_real("category")),
            file_path: self.paths.of(place),
            line: number(place.at("region"), "startLine").filter(|_| is_real("line")),
            issue_id: own("issueId"),
            recommendation: own("recommendation"),
            blocks_progress: result.at("properties.portent.blocksProgress") == true,
            scanner: own("scanner").or(is_scanned.then(|| self.scanner.clone())),
            suppression,
            ..Finding::default()
        };
        // Refused later, it would count as gone from the scan.
        crate::events::check_finding(&mut finding).map(|()| finding)
    }
}

/// The different places of a result. One with none has a single place, which is null.
fn places(result: &Value) -> Vec<&Value> {
    let mut places = Vec::new();
    for place in result.list("locations").into_iter().map(|it| it.at("physicalLocation")) {
        if places.len() < PLACES_READ && !place.is_null() && !places.contains(&place) {
            places.push(place);
        }
    }
    if places.is_empty() { vec![&Value::Null] } else { places }
}

fn number(object: &Value, key: &str) -> Option<u32> {
    object.text(key)?.trim().parse().ok()
}

fn severity(result: &Value, rule: &Value) -> FindingSeverity {
    // A result without a level has its rule's, and a warning's if that has none either. One that is
    // not a failure has none.
    let is_a_remark = result.is("kind", &["informational", "review", "open"]);
    let level = result
        .first(&["level"])
        .or(is_a_remark.then(|| "none".into()))
        .or(rule.first(&["defaultConfiguration.level"]));
    let by_level = match level.map(|it| it.to_lowercase()).as_deref() {
        Some("error") => FindingSeverity::High,
        Some("note") => FindingSeverity::Low,
        Some("none") => FindingSeverity::Info,
        word => word.and_then(|it| it.parse().ok()).unwrap_or(FindingSeverity::Medium),
    };
    // It should be a CVSS score, and some tools write a word.
    let score = [result, rule]
        .map(|it| it.at("properties.security-severity"))
        .into_iter()
        .find(|it| !it.is_null());
    let score = score.unwrap_or(&Value::Null);
    let by_score = match score.as_f64().or_else(|| score.as_str()?.trim().parse().ok()) {
        Some(9.0..) => FindingSeverity::Critical,
        Some(7.0..) => FindingSeverity::High,
        _ => score.as_str().and_then(|it| it.trim().parse().ok()).unwrap_or(FindingSeverity::Info),
    };
    by_level.max(by_score)
}
