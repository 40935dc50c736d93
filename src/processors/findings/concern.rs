//! When a finding is a concern, and in what words.

use super::StoredFinding;
use crate::events::{ConcernSignal, FindingSeverity, FindingStatus, Severity};
use crate::text::shorten;

impl StoredFinding {
    /// The concern that the finding raises now. An accepted finding is unfixed, so it still counts.
    pub(super) fn concern(&self) -> Option<ConcernSignal> {
        let finding = &self.finding;
        let (name, severity, advice) = match finding.severity {
            _ if !self.is_live() => return None,
            FindingSeverity::Critical => {
                ("severeFinding", Severity::Critical, "A person should look now.")
            }
            FindingSeverity::High => {
                ("severeFinding", Severity::Warning, "Resolve or dismiss it before merging.")
            }
            _ if finding.blocks_progress => {
                ("blockingFinding", Severity::Warning, "Resolve or dismiss it.")
            }
            _ => return None,
        };
        let reporter = finding.agent.as_deref().unwrap_or("An agent");
        let category = finding.category.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        let location = match (&finding.file_path, finding.line) {
            (Some(path), Some(line)) => format!(" at {path}:{line}"),
            (Some(path), None) => format!(" in {path}"),
            (None, _) => String::new(),
        };
        let blocks = if finding.blocks_progress { " that blocks progress" } else { "" };
        let (level, title) = (finding.severity, shorten(&finding.title, 200));
        Some(ConcernSignal {
            name: name.to_owned(),
            severity,
            reason: format!(
                "{reporter} reported a {level}-severity{category} finding{location}{blocks}: \"{title}\". {advice}"
            ),
            issue_id: finding.issue_id.clone(),
            finding_id: finding.finding_id.clone(),
            ..ConcernSignal::default()
        })
    }

    pub(super) fn clearing(&self) -> String {
        let detail = shorten(self.detail.as_deref().unwrap_or_default(), 200);
        let fate = match self.status {
            FindingStatus::Resolved if self.is_by_scan => "is not in the latest scan".to_owned(),
            FindingStatus::Resolved => format!("was resolved by {detail}"),
            FindingStatus::Dismissed => format!("was dismissed: \"{detail}\""),
            FindingStatus::Superseded => format!("was superseded by {detail}"),
            _ => format!("was edited; its severity is {}", self.finding.severity),
        };
        format!("The finding \"{}\" {fate}.", shorten(&self.finding.title, 200))
    }
}
