//! The pure core: `(projections, event) -> (changes, outputs)`.
//!
//! Nothing here reads a clock, a random source or a hash map's order, and nothing does I/O except
//! through [`projections::Source`]. Live, embedded and replay modes all call [`process`].

mod analysis_requests;
mod anomalies;
mod architecture;
mod attempt;
mod contract;
mod dead_letters;
mod deadlines;
pub mod decisions;
#[cfg(test)]
pub(crate) mod driver;
mod escalations;
mod failure_rates;
mod failures;
mod findings;
mod forecast;
pub(crate) mod grades;
mod graph;
mod issues;
mod knowledge;
mod ledger;
pub(crate) mod observations;
mod outcomes;
mod paths;
mod pipelines;
pub mod projections;
pub mod query;
mod renames;
mod retrospectives;
mod run;
mod sandbox;
mod signals;
pub mod systems;
pub mod task_type;
mod timeline;
pub(crate) mod topology;
mod track_record;
mod triage;
pub(crate) mod upgrades;
mod words;
mod workspace;

pub use analysis_requests::{Waiting, waiting};
pub use architecture::ArchitectureVersion;
pub use contract::{Repository, Verdict};
pub(crate) use dead_letters::ResolvedLetter;
pub use deadlines::{Deadline, due};
pub(crate) use escalations::Escalation;
pub use failure_rates::hotspots::Hotspot;
pub use graph::{Cascade, CascadeLayer, CascadeOptions, CascadeSummary, Categories, Reached};
pub use knowledge::Vector;
pub use knowledge::search::Unembedded;
pub(crate) use knowledge::{item_title, items_citing, witnesses};
pub use ledger::report::{SpendBy, SpendTotals};
pub use outcomes::KeptOutcome;
pub use pipelines::Estimate;
pub(crate) use renames::{issue_named, present_issue};
pub use run::{Effect, process};
pub(crate) use run::{process_as_decided, process_entry};
pub use sandbox::Sandbox;
pub use signals::{NewSignals, NumberedSignal};
pub use track_record::{
    Profile, Recommendation, Request, Specialization, SpecializationReport, level,
    temporal_success_rate,
};
pub use triage::queue::{Claims, QueuedIssue};
pub use triage::{routing, simulation_tier};
pub use upgrades::PROJECTION_VERSION;
pub(crate) use workspace::prefetch_ids;
pub use workspace::{SettingsReport, stored_settings};
