//! The rules that an event must meet whatever form it came in.

use super::checks::*;
use super::settings::Settings;
use super::*;

impl Event {
    /// Checks the limits, and trims the spaces around names so that they match.
    pub fn validate(&mut self, arrival: Timestamp) -> Checked {
        let is_workspace_wide = matches!(
            self,
            Self::Settings(_)
                | Self::Roster(_)
                | Self::Calibration(_)
                | Self::Rollback(_)
                | Self::DecisionLabel(_)
                | Self::ItemStatus(_)
                | Self::Embedding(_)
                | Self::Template(_)
                | Self::DeadLetterResolved(_)
        ) || matches!(self, Self::DecisionRequest(request) if request.repo.trim().is_empty());
        let header = self.header_mut();
        if header.workspace.trim().is_empty() {
            *header.workspace = DEFAULT_WORKSPACE.to_owned();
        }
        if is_workspace_wide {
            *header.repo = NO_REPO.to_owned();
        }
        optional_name("id", header.id)?;
        name("workspace", header.workspace)?;
        name("repo", header.repo)?;
        header.time.map_or(Ok(()), |it| time(it, arrival))?;
        match self {
            Self::WorkItem(item) => work_item(item),
            Self::IssueClosed(closed) => name("issueId", &mut closed.issue_id),
            Self::Outcome(it) => outcome(it),
            Self::Finding(it) => finding(it),
            Self::FindingStatus(change) => finding_status(change),
            Self::Metric(it) => metric(it),
            Self::Revert(it) => name("changeId", &mut it.change_id).and(names(
                "by",
                &mut it.by,
                limits::LIST_ENTRIES,
            )),
            Self::Rename(it) => rename(it),
            Self::Reassess(again) => name("issueId", &mut again.issue_id),
            Self::AttemptStarted(it) => attempt_started(it),
            Self::Tick(tick) => name("issueId", &mut tick.issue_id),
            Self::FalseAlarm(it) => {
                name("stage", &mut it.stage).and(name("metric", &mut it.metric))
            }
            Self::Roster(it) => {
                name("persona", &mut it.persona).and(amount("costUsd", it.cost_usd, limits::USD))
            }
            Self::DecisionRequest(it) => decision_request(it),
            Self::DecisionLabel(it) => {
                not_blank("requestId", &it.request_id).and(name("label", &mut it.label))
            }
            Self::Calibration(it) => calibration(it),
            Self::Rollback(it) => optional_name("calibrationId", &mut it.calibration_id),
            Self::Failure(it) => failure(it),
            Self::GraphChange(change) => graph_change(change),
            Self::Profile(it) => profile(it),
            Self::Analysis(it) => analysis(it),
            Self::ScanCompleted(it) => {
                name("scanner", &mut it.scanner).and(name("scanId", &mut it.scan_id))
            }
            Self::IntelligenceItem(it) => validate_knowledge::item(it),
            Self::ItemStatus(it) => validate_knowledge::item_status(it),
            Self::Embedding(it) => validate_knowledge::embedding(it),
            Self::Retrospective(it) => validate_knowledge::retrospective(it),
            Self::Ruling(it) => name("issueId", &mut it.issue_id)
                .and(optional_name("by", &mut it.by))
                .and(optional_name("reason", &mut it.reason))
                .and(optional_name("revision", &mut it.revision)),
            Self::StageResult(it) => it.check(),
            Self::Usage(it) => it.check(),
            Self::Template(it) => it.check(),
            Self::Architecture(it) => it.check(),
            Self::DeadLetterResolved(it) => name("letterId", &mut it.letter_id),
            Self::Upgrade(_) | Self::SetAside(_) => Ok(()),
            Self::Settings(change) => match Settings::from_toml(&change.toml) {
                Ok(_) => Ok(()),
                Err(reason) => Err(Refusal::field("toml", reason)),
            },
        }
    }
}

fn work_item(item: &mut WorkItem) -> Checked {
    name("issueId", &mut item.issue_id)?;
    not_blank("title", &item.title)?;
    paths("labels", &mut item.labels)?;
    paths("files", &mut item.files)?;
    paths("systems", &mut item.systems)?;
    names("candidatePersonas", &mut item.candidate_personas, limits::PERSONAS)?;
    optional_name("taskType", &mut item.task_type)?;
    list_length("comments", &item.comments, limits::LIST_ENTRIES)?;
    names("linkedItems", &mut item.linked_items, limits::LIST_ENTRIES)?;
    optional_name("author", &mut item.author)?;
    names("assignees", &mut item.assignees, limits::ITEM_LINKS)?;
    names("blockedBy", &mut item.blocked_by, limits::ITEM_LINKS)?;
    optional_name("stableId", &mut item.stable_id)?;
    optional_name("movedFrom", &mut item.moved_from)?;
    names("removedLabels", &mut item.removed_labels, limits::ITEM_LINKS)?;
    list_length("ratings", &Vec::from_iter(&item.ratings), limits::RATINGS)?;
    for (rating, &value) in &item.ratings {
        length("ratings", rating)?;
        if rating.trim().is_empty() {
            return Err(Refusal::field("ratings", "each needs a name"));
        }
        in_range(&format!("ratings.{}", crate::text::shorten(rating, 60)), value, 0.0, 1.0)?;
    }
    amount("valueUsd", item.value_usd, limits::USD)?;
    amount("budgetUsd", item.budget_usd, limits::USD)
}

fn outcome(outcome: &mut Outcome) -> Checked {
    name("issueId", &mut outcome.issue_id)?;
    optional_name("outcomeId", &mut outcome.outcome_id)?;
    optional_name("persona", &mut outcome.persona)?;
    optional_name("taskType", &mut outcome.task_type)?;
    optional_name("stage", &mut outcome.stage)?;
    optional_name("model", &mut outcome.model)?;
    list_length("failureReasons", &outcome.failure_reasons, limits::LIST_ENTRIES)?;
    paths("affectedSystemNodeIds", &mut outcome.affected_system_node_ids)?;
    paths("files", &mut outcome.files)?;
    names("changeIds", &mut outcome.change_ids, limits::LIST_ENTRIES)?;
    if !outcome.change_ids.is_empty() && outcome.outcome_id.is_none() {
        return Err(Refusal::field("outcomeId", "is required when there are changeIds"));
    }
    let is_object = |text: &String| serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok();
    if !outcome.metadata.as_ref().is_none_or(is_object) {
        return Err(Refusal::field("metadata", "must be a JSON object"));
    }
    optional_name("template", &mut outcome.template)?;
    optional_name("importedFrom", &mut outcome.imported_from)?;
    names("labels", &mut outcome.labels, limits::ITEM_LINKS)?;
    outcome.complexity.map_or(Ok(()), |it| in_range("complexity", it.into(), 1.0, 10.0))?;
    amount("iterations", outcome.iterations.map(Into::into), limits::ITERATIONS.into())?;
    amount("tokens", outcome.tokens, limits::MAGNITUDE)?;
    amount("durationMs", outcome.duration_ms, limits::MAGNITUDE)?;
    amount("costUsd", outcome.cost_usd, limits::USD)
}

pub(crate) fn finding(finding: &mut Finding) -> Checked {
    not_blank("title", &finding.title)?;
    optional_name("findingId", &mut finding.finding_id)?;
    optional_name("issueId", &mut finding.issue_id)?;
    optional_name("agent", &mut finding.agent)?;
    optional_name("category", &mut finding.category)?;
    optional_name("scanner", &mut finding.scanner)?;
    optional_name("scanId", &mut finding.scan_id)?;
    optional_name("suppression", &mut finding.suppression)?;
    if finding.scanner.is_none() && finding.suppression.is_some() {
        return Err(Refusal::field("scanner", "is required when there is a suppression"));
    }
    optional_name("filePath", &mut finding.file_path)
}

fn finding_status(change: &mut FindingStatusChange) -> Checked {
    name("findingId", &mut change.finding_id)?;
    optional_name("resolvedByIssueId", &mut change.resolved_by_issue_id)?;
    optional_name("supersededBy", &mut change.superseded_by)?;
    let (field, value) = match change.status {
        FindingStatus::Open => {
            return Err(Refusal::field("status", "a finding starts open and cannot return to it"));
        }
        FindingStatus::Accepted => return Ok(()),
        FindingStatus::Resolved => ("resolvedByIssueId", &change.resolved_by_issue_id),
        FindingStatus::Dismissed => ("dismissedReason", &change.dismissed_reason),
        FindingStatus::Superseded => ("supersededBy", &change.superseded_by),
    };
    match value {
        Some(text) if !text.trim().is_empty() => Ok(()),
        _ => Err(Refusal::field(field, format!("is required when status is {}", change.status))),
    }
}

fn rename(Rename { repo, from, stable_id, .. }: &mut Rename) -> Checked {
    optional_name("from", from).and(optional_name("stableId", stable_id))?;
    match (from.as_deref(), stable_id) {
        (None, None) => Err(Refusal::field("from", "is required, unless there is a stableId")),
        (from, _) if from == Some(NO_REPO) || repo == NO_REPO => {
            Err(Refusal::record(format!("{NO_REPO} is no repository's name")))
        }
        _ => Ok(()),
    }
}

fn metric(metric: &mut Metric) -> Checked {
    name("stage", &mut metric.stage)?;
    optional_name("stageId", &mut metric.stage_id)?;
    name("metric", &mut metric.metric)?;
    in_range("value", metric.value, -limits::MAGNITUDE, limits::MAGNITUDE)
}

fn attempt_started(start: &mut AttemptStarted) -> Checked {
    name("issueId", &mut start.issue_id)?;
    name("persona", &mut start.persona)?;
    optional_name("attemptId", &mut start.attempt_id)?;
    amount("expectedCostUsd", start.expected_cost_usd, limits::USD)?;
    start
        .lease_seconds
        .map_or(Ok(()), |it| in_range("leaseSeconds", it.into(), 1.0, limits::LEASE_SECONDS.into()))
}

fn decision_request(request: &mut DecisionRequest) -> Checked {
    each("evidence", &mut request.evidence, limits::LIST_ENTRIES, |evidence| {
        length("id", &evidence.id)?;
        length("kind", &evidence.kind)?;
        name("feature", &mut evidence.feature)?;
        in_range("value", evidence.value, f64::MIN, f64::MAX)
    })?;
    let Some(context) = &mut request.context else {
        return Ok(());
    };
    paths("context.files", &mut context.files)?;
    let DecisionContext {
        issue_id,
        file_path,
        stage,
        test,
        commit,
        branch,
        finding_id,
        rule,
        mode,
        ..
    } = context;
    let names = [
        ("issueId", issue_id),
        ("filePath", file_path),
        ("stage", stage),
        ("test", test),
        ("commit", commit),
        ("branch", branch),
        ("findingId", finding_id),
        ("rule", rule),
        ("mode", mode),
    ];
    names.into_iter().try_for_each(|(key, value)| optional_name(&format!("context.{key}"), value))
}

fn calibration(calibration: &mut Calibration) -> Checked {
    name("calibrationId", &mut calibration.calibration_id)?;
    if calibration.calibration_id == UNFITTED {
        return Err(Refusal::field(
            "calibrationId",
            format!("{UNFITTED} is the id of no calibration at all"),
        ));
    }
    each("settings", &mut calibration.settings, limits::FEATURES, |it| {
        Settings::default().with_numbers([(&*it.key, it.fitted)]).map(drop).map_err(Refusal::record)
    })?;
    each("packs", &mut calibration.packs, Family::ALL.len(), pack)
}

fn pack(pack: &mut Pack) -> Checked {
    name("calibrationId", &mut pack.calibration_id)?;
    each("features", &mut pack.features, limits::FEATURES, |feature| {
        name("name", &mut feature.name)
    })?;
    pack.check().map_err(|(field, reason)| Refusal::field(field, reason))
}

fn failure(failure: &mut Failure) -> Checked {
    name("stage", &mut failure.stage)?;
    optional_name("stageId", &mut failure.stage_id)?;
    name("name", &mut failure.name)?;
    optional_name("filePath", &mut failure.file_path)?;
    optional_name("commit", &mut failure.commit)?;
    optional_name("branch", &mut failure.branch)
}

fn graph_change(change: &mut GraphChange) -> Checked {
    names("removedNodes", &mut change.removed_nodes, limits::GRAPH_ENTRIES)?;
    each("nodes", &mut change.nodes, limits::GRAPH_ENTRIES, |node| {
        name("id", &mut node.id)?;
        name("kind", &mut node.kind)?;
        length("name", &node.name)?;
        optional_name("path", &mut node.path)?;
        optional_name("language", &mut node.language)?;
        node.owner.as_deref().map_or(Ok(()), |owner| length("owner", owner))
    })?;
    each("edges", &mut change.edges, limits::GRAPH_ENTRIES, |edge| {
        name("from", &mut edge.from)?;
        name("to", &mut edge.to)?;
        name("kind", &mut edge.kind)?;
        amount("strength", edge.strength, 1.0)
    })
}

fn profile(profile: &mut ImportedProfile) -> Checked {
    name("persona", &mut profile.persona)?;
    each("entries", &mut profile.entries, limits::GRAPH_ENTRIES, |entry| {
        name("systemNodeId", &mut entry.system_node_id)?;
        optional_name("taskType", &mut entry.task_type)?;
        in_range("temporalSuccessRate", entry.temporal_success_rate, 0.0, 1.0)?;
        in_range("consistencyScore", entry.consistency_score, 0.0, 1.0)?;
        in_range("volumeBonus", entry.volume_bonus, 0.0, 1.0)?;
        in_range("composite", entry.composite, 0.0, 1.0)
    })
}

fn analysis(analysis: &mut Analysis) -> Checked {
    name("issueId", &mut analysis.issue_id)?;
    name("revision", &mut analysis.revision)?;
    optional_name("model", &mut analysis.model)?;
    if analysis.layer.is_of_a_review() {
        return Err(Refusal::field("layer", "must be sel, pesl or retrospective"));
    }
    if analysis.answer.is_some() == analysis.failure.is_some() {
        return Err(Refusal::record("an analysis has either an answer or a failure"));
    }
    amount("latencyMs", analysis.latency_ms, limits::MAGNITUDE)?;
    amount("costUsd", analysis.cost_usd, limits::USD)
}
