//! One repository of a workspace, for reading. Each processor adds its own methods.

use super::Projections;
use crate::events::Timestamp;
use crate::events::settings::Settings;

/// What a workspace knows of one repository, with each stage of triage as a call.
///
/// An assessment runs these same stages. Get one from
/// [`Sandbox::repository`](crate::processors::Sandbox::repository).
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
    pub(crate) state: Projections<'a>,
    /// In lower case.
    pub(crate) name: &'a str,
    pub(crate) settings: &'a Settings,
    /// The time from which ages are measured.
    pub(crate) now: Timestamp,
    /// The time of day, for what goes by the calendar.
    pub(crate) clock: Timestamp,
    memo: Option<Box<dyn std::any::Any>>,
}

impl<'a> Repository<'a> {
    pub(crate) fn new(
        state: Projections<'a>,
        name: &'a str,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        Self { state, name, settings, now, clock: now, memo: None }
    }

    /// Measures ages from `now`, in place of the workspace's latest work item or outcome.
    pub fn as_of(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    /// The workspace's settings.
    pub fn settings(&self) -> &'a Settings {
        self.settings
    }

    /// A cache that lasts as long as this value does. The code graph keeps what it has read in it.
    pub(crate) fn memo<T: Default + 'static>(&mut self) -> &mut T {
        let memo = self.memo.get_or_insert_with(|| Box::new(T::default()));
        memo.downcast_mut().expect("only one type of memo is used")
    }
}
