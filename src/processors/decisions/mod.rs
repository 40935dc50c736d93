//! Six small questions, each answered with probabilities, a band and reasons. A decision advises;
//! it never establishes a fact.
//!
//! [`decide`] needs only a pack. [`Repository::decide`] uses a workspace's active pack and adds the
//! evidence that the workspace holds.
//!
//! ```
//! use portent::events::{Band, DecisionRequest, Evidence, Family};
//! use portent::processors::decisions::{decide, seed_pack};
//!
//! let feature = "failure_predates_edit".into();
//! let request = DecisionRequest {
//!     decision: Family::FailureRelated,
//!     evidence: vec![Evidence { id: "run:41".into(), kind: "test".into(), feature, value: 1.0 }],
//!     ..DecisionRequest::default()
//! };
//! let decision = decide(seed_pack(request.decision), &request).result;
//! assert_eq!((decision.selected.as_str(), decision.band), ("unrelated", Band::High));
//! assert_eq!(decision.evidence_refs, ["run:41"]);
//! ```

mod cases;
mod features;
mod finding_queue;
mod precedents;

use serde::{Deserialize, Serialize};

pub use crate::decisions::seed_pack;
pub(crate) use crate::decisions::{band, values};
pub use cases::Case;
pub use cases::ListDecisions;
pub use finding_queue::ListFindingQueue;

use super::attempt::Attempt;
use super::attempt::AttemptAdded;
use super::contract::{Processor, Projections, Repository, Result, index, processor, queries};
use super::findings::{FindingReported, FindingStatusSet};
use super::issues::Issue;
use super::workspace::calibration;
use crate::decisions::{self, Answer, ENGINE_VERSION, Question};
use crate::events::{
    Decision, DecisionContext, DecisionRequest, DecisionResult, Failure, Family, Finding,
    FindingStatus, Pack, Timestamp,
};
use features::Features;
use precedents::{Sighting, Subject};

processor!(Decisions "decisions" {
    cases::StoredCase: (Text) "decisions" History 35,
    index::Entry<Family>: (RepoName, Number, Number, Number, Segments) "listed-decisions" History 59,
    index::List<Family>: (RepoName, Number) "decision-lists" Aggregates 46,
    precedents::Precedent: (Number) "precedents" Aggregates 29,
    Claim: (RepoName, IssueId) "completion-claims" Aggregates 30,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_request)
        .on(cases::on_label)
        .on(on_failure)
        .on(on_attempt)
        .on(on_new_finding)
        .on(on_finding_status)
        .emits::<DecisionResult>()
        .build()
}

/// An issue's latest `completion_confidence` request, which a later outcome labels.
#[derive(Clone, Serialize, Deserialize)]
struct Claim {
    request_id: String,
    /// The persona and time of the attempt that labelled it. Replacing that attempt relabels it.
    attempt: Option<(Option<String>, Timestamp)>,
}

queries! {
    /// The active pack of each family.
    ListPacks {} -> Pack = |repo, _| Family::ALL.iter().map(|&it| pack(&mut repo.state, it)).collect();
    /// The answer to a request, which is not recorded.
    Decide(DecisionRequest) -> DecisionResult = |repo, Self(request)| {
        let calibration_id = calibration::active_id(&mut repo.state)?;
        Ok(vec![DecisionResult { calibration_id, ..repo.decide(request)? }])
    };
}

/// Answers a request from its own evidence alone, with a pack of its family.
pub fn decide(pack: &Pack, request: &DecisionRequest) -> DecisionResult {
    let (decision, context) = (request.decision, request.context.as_ref());
    let Answer { result, contributions, ignored_features } =
        decisions::answer(pack, Question { decision, context, evidence: &request.evidence });
    DecisionResult {
        result,
        is_fitted: pack.cases > 0,
        engine_version: ENGINE_VERSION,
        contributions,
        ignored_features,
        ..DecisionResult::default()
    }
}

/// The pack that answers a family now.
pub(super) fn pack(state: &mut Projections, family: Family) -> Result<Pack> {
    let active = calibration::active(state)?;
    Ok(active.packs.iter().find(|it| it.decision == family).unwrap_or(seed_pack(family)).clone())
}

impl Repository<'_> {
    /// Answers with the active pack, from the request's evidence and the workspace's own.
    pub fn decide(&mut self, request: &DecisionRequest) -> Result<DecisionResult> {
        let (request, _) = self.completed(request)?;
        Ok(decide(&pack(&mut self.state, request.decision)?, &request))
    }

    /// The request with the workspace's evidence added, and the subjects that a label would update.
    pub(crate) fn completed(
        &mut self,
        sent: &DecisionRequest,
    ) -> Result<(DecisionRequest, Vec<Subject>)> {
        let mut request = sent.clone();
        let Some(context) = &mut request.context else {
            return Ok((request, Vec::new()));
        };
        if let (Family::RepairAction, Some(id)) = (request.decision, &context.issue_id)
            && let Some(failures) =
                self.state.read((self.name, id), |it: &Issue| it.attempts.counts.failures)?
            && context.max_repair_rounds.is_none()
            && context.repair_rounds.is_none()
        {
            (context.repair_rounds, context.max_repair_rounds) =
                (u32::try_from(failures).ok(), Some(self.settings.plan.max_attempts));
        }
        let Features { clues, subjects } = Features::about(self, request.decision, context)?;
        clues.add_to(&mut request.evidence);
        Ok((request, subjects))
    }
}

fn on_request(cx: &mut Context, sent: &DecisionRequest) -> Result<()> {
    let (request, subjects) = cx.repository().completed(sent)?;
    let answer = decide(&pack(&mut cx.state, request.decision)?, &request);
    match (request.decision, &request.context) {
        (Family::FailureRelated, Some(DecisionContext { commit, branch, .. }))
            if commit.is_some() || branch.is_some() =>
        {
            let here = Sighting::on(commit.as_deref(), branch.as_deref());
            subjects.iter().try_for_each(|subject| subject.sight(&mut cx.state, here))?;
        }
        (Family::CompletionConfidence, Some(DecisionContext { issue_id: Some(issue_id), .. })) => {
            cx.state.put(
                (cx.repo, issue_id),
                Claim { request_id: cx.event_id.to_owned(), attempt: None },
            )?;
        }
        _ => {}
    }
    cases::keep(cx, cx.event_id, request, answer.result.clone(), subjects)?;
    cx.emit(answer);
    Ok(())
}

fn on_failure(cx: &mut Context, failure: &Failure) -> Result<()> {
    let here = Sighting::on(failure.commit.as_deref(), failure.branch.as_deref());
    let errors = Subject::errors(cx.repo, failure.message.as_deref().unwrap_or_default());
    errors
        .into_iter()
        .chain([Subject::test(cx.repo, &failure.name)])
        .try_for_each(|subject| subject.sight(&mut cx.state, here))
}

fn on_attempt(cx: &mut Context, added @ AttemptAdded { attempt, .. }: &AttemptAdded) -> Result<()> {
    let (key, identity) =
        ((cx.repo, &attempt.issue_id), |it: &Attempt| (it.persona.clone(), it.time));
    let mut replaces = added.replaces.as_deref();
    if let Some(moved) = added.moved_from() {
        let key = (cx.repo, &moved.issue_id);
        if let Some(claim) =
            cx.state.get::<Claim>(key)?.filter(|it| it.attempt == Some(identity(moved)))
        {
            cases::imply(cx, &claim.request_id, None)?;
            cx.state.put(key, Claim { attempt: None, ..claim })?;
        }
        replaces = None;
    }
    let is_its = |claim: &Claim| claim.attempt == replaces.map(identity);
    let Some(claim) = cx.state.get::<Claim>(key)?.filter(is_its) else {
        return Ok(());
    };
    let label = attempt.verdict().map(|it| if it { "complete" } else { "incomplete" });
    cases::imply(cx, &claim.request_id, label)?;
    cx.state.put(key, Claim { attempt: Some(identity(attempt)), ..claim })
}

fn case_of_finding(cx: &Context, finding_id: &str) -> String {
    format!("finding:{}#{finding_id}", cx.repo)
}

fn request_about(
    repo: &mut Repository,
    finding: &Finding,
) -> Result<(DecisionRequest, Vec<Subject>)> {
    let Features { clues, subjects } =
        Features::of_the_finding(repo, &DecisionContext::default(), Some(finding))?;
    let (decision, evidence) = (Family::FindingAttention, clues.0);
    Ok((DecisionRequest { decision, evidence, ..DecisionRequest::default() }, subjects))
}

/// What `pack` says of a finding, on the evidence as it is now.
pub(super) fn attention(repo: &mut Repository, pack: &Pack, finding: &Finding) -> Result<Decision> {
    Ok(decide(pack, &request_about(repo, finding)?.0).result)
}

/// Records a `finding_attention` decision on a new finding, for its later status to label.
fn on_new_finding(cx: &mut Context, FindingReported(finding): &FindingReported) -> Result<()> {
    let finding_id = finding.finding_id.as_deref().unwrap_or_default();
    let (request, subjects) = request_about(&mut cx.repository(), finding)?;
    let answer = decide(&pack(&mut cx.state, request.decision)?, &request);
    cases::keep(cx, &case_of_finding(cx, finding_id), request, answer.result, subjects)
}

fn on_finding_status(
    cx: &mut Context,
    FindingStatusSet { finding_id, status, reported_at }: &FindingStatusSet,
) -> Result<()> {
    let label = match status {
        FindingStatus::Resolved if cx.time.0 - reported_at.0 <= Timestamp::DAY => "immediate",
        FindingStatus::Resolved => "review",
        FindingStatus::Accepted => "normal",
        FindingStatus::Dismissed => "defer",
        FindingStatus::Open | FindingStatus::Superseded => return Ok(()),
    };
    cases::imply(cx, &case_of_finding(cx, finding_id), Some(label))
}
