use super::graph::{self, Cascade, CascadeOptions, Memo, Reach};
use super::outcomes::Measure;
use super::pipelines::spending::{self, Estimate, Work};
use super::projections::{Projections, Result};
use super::track_record::{self, Profile, Recommendation, Request};
use super::triage::{self, Reading};
use crate::events::settings::Settings;
use crate::events::{EnrichedSpec, PeslAnswer, Score, SelAnswer, Signal, Simulation, Timestamp};

/// What a workspace knows of one repository, with each stage of triage as a call.
///
/// An assessment runs these same stages. Get one from
/// [`Sandbox::repository`](super::Sandbox::repository).
///
/// ```
/// use portent::events::{NamedSystem, SelAnswer};
/// use portent::processors::Sandbox;
///
/// let mut sandbox = Sandbox::default();
/// sandbox.send_json(r#"{"type": "graph_change", "repo": "acme/shop",
///     "nodes": [{"id": "file:cart.py", "kind": "file", "name": "cart.py", "path": "cart.py"},
///               {"id": "file:till.py", "kind": "file", "name": "till.py", "path": "till.py"}],
///     "edges": [{"from": "file:till.py", "to": "file:cart.py", "kind": "imports"}]}"#)?;
///
/// let answer = SelAnswer {
///     affected_systems: vec![NamedSystem { name: "the Cart module".into() }],
///     unknowns: vec!["Which currency?".into()],
///     ..SelAnswer::default()
/// };
/// let mut shop = sandbox.repository("acme/shop");
/// let spec = shop.enrich("7", "Totals are wrong", &answer)?;
/// assert_eq!(spec.affected_systems[0].graph_node_id.as_deref(), Some("file:cart.py"));
/// assert_eq!(spec.affected_systems[0].transitive_deps, ["file:till.py"]);
///
/// let (score, signals) = shop.score(&spec)?;
/// assert_eq!((score.blast_radius.files_estimated, signals.len()), (1, 0));
/// assert!(!shop.simulate(&spec, &score, None)?.abort);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Repository<'a> {
    pub(super) state: Projections<'a>,
    /// In lower case.
    pub(super) name: &'a str,
    pub(super) settings: &'a Settings,
    /// The time from which ages are measured.
    pub(super) now: Timestamp,
    pub(super) memo: Memo,
}

impl<'a> Repository<'a> {
    pub(super) fn new(
        state: Projections<'a>,
        name: &'a str,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        Self { state, name, settings, now, memo: Memo::default() }
    }

    /// Measures ages from `now`, in place of the workspace's latest work item or outcome.
    pub fn as_of(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    /// The workspace's settings.
    pub fn settings(&self) -> &'a Settings {
        self.settings
    }

    /// What a change to one node could reach, or `None` if the graph has no such node.
    pub fn cascade(&mut self, source: &str, options: &CascadeOptions) -> Result<Option<Cascade>> {
        graph::cascade(self, source, options)
    }

    /// SEL: a model's answer, with each system that it names checked against the graph.
    pub fn enrich(&mut self, id: &str, title: &str, answer: &SelAnswer) -> Result<EnrichedSpec> {
        triage::enrich(self, id, title, answer)
    }

    /// CML: the complexity of a specification, and the concerns that it raises by itself.
    pub fn score(&mut self, spec: &EnrichedSpec) -> Result<(Score, Vec<Signal>)> {
        let reading = Reading::of_spec(self, spec.clone())?;
        let signals = triage::score_signals(&reading, self.settings);
        Ok((reading.score, signals))
    }

    /// PESL: a dry run on the graph alone, or with a model's answer too.
    pub fn simulate(
        &mut self,
        spec: &EnrichedSpec,
        score: &Score,
        answer: Option<&PeslAnswer>,
    ) -> Result<Simulation> {
        let reach = Reach::of(self, &spec.affected_systems)?;
        triage::simulate(self, spec, score, &reach, answer)
    }

    /// Personas ranked for some systems, the best first. With no systems there is no ranking.
    pub fn recommend(&mut self, request: &Request) -> Result<Vec<Recommendation>> {
        if request.systems.is_empty() {
            return Ok(Vec::new());
        }
        track_record::rank(self, request)
    }

    /// Each persona's strengths, weaknesses and level, from records of at least `min_samples`.
    pub fn profiles(&mut self, min_samples: u64) -> Result<Vec<Profile>> {
        let filter = super::query::Filter {
            repo: Some(self.name.to_owned()),
            min_samples,
            ..Default::default()
        };
        track_record::profiles(&mut self.state, &filter, self.now, self.settings)
    }

    /// What a persona's next attempt at an issue will cost, once any attempt has reported a cost.
    pub fn cost(&mut self, issue_id: &str, persona: &str) -> Result<Option<Estimate>> {
        spending::estimate(
            self,
            Measure::Cost,
            Work { issue_id, persona: Some(persona), template: None },
        )
    }

    /// Which of an outcome's system ids would count, as the settings and the graph are now.
    pub fn counted_systems(&mut self, ids: &[String]) -> Result<Vec<String>> {
        super::outcomes::known_systems(self, ids.iter().map(|id| super::systems::from_id(id)))
    }
}
