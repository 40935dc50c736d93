//! The JSON Schema of each view that the API shows.

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::answer::{RepositoryReport, WorkspaceReport};
use super::{Page, View};
use crate::events::{Pack, Pipeline};
use crate::processors::track_record::{heat_map, report};
use crate::processors::triage::attention;
use crate::processors::{
    ArchitectureVersion, Hotspot, anomalies, decisions, failure_rates, failures, findings,
    knowledge, pipelines, retrospectives, signals, triage, workspace::calibration,
};

fn of<T: JsonSchema>(is_paged: bool, generator: &mut SchemaGenerator) -> Schema {
    if is_paged { generator.subschema_for::<Page<T>>() } else { generator.subschema_for::<T>() }
}

impl View {
    /// The schema of a row, or of a page of rows.
    pub(crate) fn schema(self, is_paged: bool, generator: &mut SchemaGenerator) -> Schema {
        let schema = match self {
            Self::Workspaces => of::<WorkspaceReport>,
            Self::Repositories => of::<RepositoryReport>,
            Self::Issues => of::<triage::IssueReport>,
            Self::Assessments | Self::Attention => of::<attention::AssessedIssue>,
            Self::IssueDetails => of::<attention::IssueDetail>,
            Self::Retrospective => of::<retrospectives::Review>,
            Self::Findings | Self::NewestFindings => of::<findings::FindingReport>,
            Self::FindingQueue => of::<decisions::finding_queue::QueuedFinding>,
            Self::Items | Self::Item => of::<knowledge::report::ItemReport>,
            Self::ItemSearch => of::<knowledge::search::Hit>,
            Self::Briefing => of::<knowledge::briefing::Briefing>,
            Self::Signals => of::<signals::NumberedSignal>,
            Self::Personas => of::<report::PersonaReport>,
            Self::Effectiveness | Self::BlindSpots => of::<report::EffectivenessReport>,
            Self::FailureRates => of::<failure_rates::FailureRateReport>,
            Self::HeatMap => of::<heat_map::HeatMap>,
            Self::Baselines => of::<anomalies::BaselineReport>,
            Self::Points => of::<anomalies::points::Point>,
            Self::Calibrations => of::<calibration::CalibrationReport>,
            Self::Packs => of::<Pack>,
            Self::Analysis => of::<pipelines::analysis::IssueAnalysis>,
            Self::Risk => of::<pipelines::risk::Risk>,
            Self::Prediction => of::<pipelines::prediction::Prediction>,
            Self::Composition => of::<pipelines::compose::Composition>,
            Self::Prevention => of::<pipelines::prevention::Prevention>,
            Self::Model => of::<pipelines::models::ModelChoice>,
            Self::Templates => of::<Pipeline>,
            Self::Memory => of::<failures::patterns::PatternReport>,
            Self::Week => of::<pipelines::report::WeekReport>,
            Self::Architectures => of::<ArchitectureVersion>,
            Self::Hotspots => of::<Hotspot>,
            _ => of::<serde_json::Map<String, serde_json::Value>>,
        };
        schema(is_paged, generator)
    }
}
