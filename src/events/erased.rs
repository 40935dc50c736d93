//! What is left of an event or an output once an issue's text is erased: ids, names of personas and
//! models, paths, times and numbers.

use super::*;

/// Stands where there was text that a record cannot do without.
pub const ERASED: &str = "[erased]";

/// Sorts each field of a record into those that get [`ERASED`], those that are emptied, and those
/// that stay. A field that is added later does not compile until it has been sorted too.
macro_rules! erase {
    ($record:ident: $type:ident; marked $($marked:ident)*; emptied $($emptied:ident)*; kept $($kept:ident)*) => {{
        let $type {
            id: _, workspace: _, repo: _, time: _, $($marked,)* $($emptied,)* $($kept: _,)*
        } = &mut *$record;
        $($marked.mark();)*
        $(*$emptied = Default::default();)*
    }};
}

trait Text {
    fn mark(&mut self);
}

impl Text for String {
    fn mark(&mut self) {
        *self = ERASED.into();
    }
}

impl Text for Option<String> {
    fn mark(&mut self) {
        self.iter_mut().for_each(Text::mark);
    }
}

impl Event {
    /// The issue that it names as its own.
    pub(crate) fn issue_id(&self) -> Option<&str> {
        match self {
            Self::WorkItem(WorkItem { issue_id, .. })
            | Self::IssueClosed(IssueClosed { issue_id, .. })
            | Self::Outcome(Outcome { issue_id, .. })
            | Self::Reassess(Reassess { issue_id, .. })
            | Self::Analysis(Analysis { issue_id, .. })
            | Self::AttemptStarted(AttemptStarted { issue_id, .. })
            | Self::Tick(Tick { issue_id, .. })
            | Self::Ruling(Ruling { issue_id, .. })
            | Self::StageResult(StageResult { issue_id, .. })
            | Self::Usage(Usage { issue_id, .. })
            | Self::Retrospective(Retrospective { issue_id, .. }) => Some(issue_id),
            Self::Finding(Finding { issue_id, .. })
            | Self::IntelligenceItem(IntelligenceItem { issue_id, .. }) => issue_id.as_deref(),
            Self::DecisionRequest(it) => it.context.as_ref()?.issue_id.as_deref(),
            _ => None,
        }
    }

    /// The finding that it is about.
    pub(crate) fn finding_id(&self) -> Option<&str> {
        match self {
            Self::Finding(it) => it.finding_id.as_deref().or(it.id.as_deref()),
            Self::FindingStatus(it) => Some(&it.finding_id),
            Self::IntelligenceItem(it) => it.finding_id.as_deref(),
            Self::DecisionRequest(it) => it.context.as_ref()?.finding_id.as_deref(),
            _ => None,
        }
    }

    /// Removes its text. Counts are kept by label, so a label stays if `is_shared` with another issue.
    pub(crate) fn erase(&mut self, is_shared: impl Fn(&String) -> bool) {
        match self {
            Self::WorkItem(it) => {
                it.labels.retain(&is_shared);
                erase!(it: WorkItem; marked title;
                    emptied body comments linked_items url author assignees priority removed_labels;
                    kept issue_id labels files systems candidate_personas task_type value_usd budget_usd
                        source has_spec is_pull_request closed omitted change created_at ratings blocked_by
                        stable_id moved_from);
            }
            Self::Outcome(it) => {
                // These two texts are Portent's own, and decide how the outcome counts.
                it.failure_reasons.retain(|reason| reason == Outcome::CLOSED_UNMERGED);
                it.metadata.take_if(|metadata| metadata != Outcome::FROM_GIT_HISTORY);
                it.labels.retain(&is_shared);
                erase!(it: Outcome; marked; emptied;
                    kept issue_id result outcome_id persona task_type stage retry_count failure_reasons
                        duration_ms affected_system_node_ids files model cost_usd change_ids metadata
                        template arm labels complexity iterations tokens imported_from);
            }
            Self::Finding(it) => erase!(it: Finding; marked title suppression;
                emptied description recommendation;
                kept severity finding_id issue_id agent category file_path line blocks_progress scanner
                    scan_id),
            Self::FindingStatus(it) => erase!(it: FindingStatusChange; marked dismissed_reason;
                emptied; kept finding_id status resolved_by_issue_id superseded_by),
            Self::Analysis(it) => {
                // One with no answer must say why.
                it.failure.get_or_insert_default();
                erase!(it: Analysis; marked failure; emptied answer;
                    kept issue_id layer revision model input_tokens output_tokens cost_usd latency_ms
                        cached);
            }
            Self::Ruling(it) => {
                // The mark tells it from a ruling that is made after the erasure.
                it.reason.get_or_insert_default();
                erase!(it: Ruling; marked reason; emptied; kept issue_id choice by revision)
            }
            Self::StageResult(it) => erase!(it: StageResult; marked; emptied error fix;
                kept issue_id stage result model duration_ms),
            Self::Retrospective(it) => erase!(it: Retrospective; marked summary;
                emptied outcome_classification failures lessons candidate_intelligence;
                kept issue_id planned_files actual_files),
            Self::ItemStatus(it) => erase!(it: ItemStatusChange; marked dismissed_reason; emptied;
                kept item_id status approved_by superseded_by merge),
            Self::DecisionRequest(request) => {
                request.evidence.iter_mut().for_each(|it| it.id.mark());
                for it in request.context.iter_mut() {
                    (it.message, it.test, it.branch) = (None, None, None);
                }
            }
            Self::Failure(it) => erase!(it: Failure; marked name; emptied message branch url;
                kept stage file_path commit stage_id),
            Self::SetAside(it) => it.reason.mark(),
            // Nothing of these is worth keeping but their place, by which directives count entries.
            // A tick for no issue changes nothing.
            Self::IntelligenceItem(_) | Self::Embedding(_) => {
                let Header { id, workspace, repo, time } = self.header();
                let (id, workspace, repo) = (id.map(Into::into), workspace.into(), repo.into());
                *self = Tick { id, workspace, repo, time, issue_id: ERASED.into() }.into();
            }
            _ => {}
        }
    }
}

impl Output {
    pub(crate) fn erase(&mut self) {
        match self {
            Self::Assessment(it) => {
                it.score.reasoning.clear();
                it.signals.iter_mut().for_each(|signal| signal.reason.mark());
                erase!(it: Assessment; marked title reason; emptied systems spec simulation knowledge;
                    kept cause calibration_id issue_id action tier score signals personas plan
                        suggested_persona is_pull_request basis plan_success_probability plan_cost_usd
                        choice_probability);
            }
            Self::ConcernSignal(it) => erase!(it: ConcernSignal; marked reason; emptied;
                kept cause calibration_id name severity cleared issue_id finding_id stage metric value),
            Self::RetryAdvice(it) => erase!(it: RetryAdvice; marked reason; emptied;
                kept cause calibration_id issue_id action persona success_probability),
            Self::AnalysisRequest(it) => erase!(it: AnalysisRequest; marked input; emptied;
                kept cause calibration_id issue_id layer revision deadline_seconds is_retry),
            Self::DecisionResult(it) => {
                it.result.evidence_refs.iter_mut().for_each(Text::mark);
                it.contributions.iter_mut().for_each(|it| it.evidence_ref.mark());
            }
        }
    }
}
