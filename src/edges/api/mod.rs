//! The operations that people and agents call. Each is declared once, and from that come its HTTP
//! route, its entry in the OpenAPI document and, for some, an MCP tool.

mod architecture;
pub mod attempts;
mod body;
mod calibration;
mod cursor;
mod failure;
mod features;
mod graph;
pub mod parameters;
mod pipelines;
mod reads;
mod reviews;
mod workspace;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use body::{Body, json_schema, schema_of};
pub use failure::Failure;
pub use parameters::{Arguments, Parameter};

use super::analysts::Analyst;
use super::analysts::timers::TimerService;
use super::embeddings::Embedder;
use crate::events::{Credential, Event, Timestamp};
use crate::processors::query::{EncodedQuery, Query};
use crate::runtime::config::Config;
use crate::runtime::server::Role;
use crate::runtime::{Log, Receipt, Record, Sender, Submission};

pub static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let groups = [
        reads::all,
        calibration::all,
        writes::all,
        attempts::all,
        pipelines::all,
        reviews::all,
        architecture::all,
        graph::all,
        workspace::all,
    ];
    groups.into_iter().flat_map(|all| all()).collect()
});

/// What the operations work on.
pub struct Api {
    pub log: Arc<dyn Log>,
    pub config: Config,
    pub embedder: Option<Arc<Embedder>>,
    /// For reviews.
    pub analyst: Option<Arc<Analyst>>,
    /// Present where no server has the analysts answer.
    pub timers: Option<Mutex<TimerService>>,
    /// The directory that the caller works in, where it is on this machine.
    pub worktree: Option<PathBuf>,
    grades: calibration::Grades,
    /// Claims through one process take turns, since a race costs a trip to the journal.
    claiming: Mutex<()>,
}

impl Api {
    pub fn new(log: Arc<dyn Log>, config: Config, embedder: Option<Arc<Embedder>>) -> Self {
        let (analyst, timers, worktree, grades, claiming) = Default::default();
        Self { log, config, embedder, analyst, timers, worktree, grades, claiming }
    }
}

/// Who is calling, and what they may do.
#[derive(Clone, serde::Serialize, JsonSchema)]
pub struct Caller {
    /// Null where the server asks for no credentials.
    pub name: Option<String>,
    pub role: Role,
    /// Null means every workspace.
    pub workspaces: Option<Vec<String>>,
    /// The only persona that it may act as, if it is tied to one.
    pub persona: Option<String>,
    /// Whether it is a coding agent, which cannot lower a hold.
    #[serde(rename = "isAgent")]
    pub is_agent: bool,
}

impl Caller {
    /// Whoever can reach a server with no credentials, or run a command.
    pub const LOCAL: Self =
        Self { name: None, role: Role::Write, workspaces: None, persona: None, is_agent: false };

    fn credential(&self) -> Option<Credential> {
        let Self { name, persona, is_agent, .. } = self.clone();
        Some(Credential { name: name?, is_agent, persona })
    }

    pub fn may_see(&self, workspace: &str) -> bool {
        self.workspaces.as_ref().is_none_or(|own| own.iter().any(|it| it == workspace))
    }
}

/// One use of an operation. The caller is known to be allowed the workspace.
pub struct Call<'a> {
    pub api: &'a Api,
    pub caller: &'a Caller,
    pub workspace: &'a str,
    pub arguments: Arguments,
    pub body: Map<String, Value>,
}

impl Call<'_> {
    /// The rows of a query, as lines of JSON.
    pub fn query(&self, query: &impl Query) -> Result<Vec<String>, Failure> {
        Ok(self.api.log.query(&query.of(self.workspace))?)
    }

    /// The page of a query that the arguments ask for.
    fn page(&self, query: &impl Query) -> Answer {
        let window = Some(self.arguments.window());
        Ok(self.api.log.query(&EncodedQuery { window, ..query.of(self.workspace) })?.concat())
    }

    fn rows<T: DeserializeOwned>(&self, query: &impl Query) -> Result<Vec<T>, Failure> {
        self.query(query)?.iter().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// An event of this workspace, unless it breaks a limit. That is the caller's to mend, and
    /// leaves no dead letter.
    fn checked(&self, mut event: Event) -> Result<Event, Failure> {
        self.workspace.clone_into(event.header_mut().workspace);
        event.validate(Timestamp::now()).map(|()| event).map_err(Failure::body)
    }

    /// Journals some events. It fails if any is refused.
    fn submit(&self, events: impl IntoIterator<Item = Event>) -> Result<Receipt, Failure> {
        let sender =
            if self.caller.role == Role::Write { Sender::Operator } else { Sender::Producer };
        let records = events.into_iter().map(|event| Record::of("request", event)).collect();
        let receipt = self.api.log.submit(&Submission { records, sender, ..self.submission() })?;
        match receipt.refused.first() {
            Some(refused) => Err(Failure::conflict(&refused.reason)),
            None => Ok(receipt),
        }
    }

    /// The checkout of a repository that this workspace may read.
    fn checkout(&self, repo: &str) -> Result<&Path, Failure> {
        let mut checkouts = self.api.config.server.checkouts.iter();
        let own = checkouts
            .find(|it| it.workspace == self.workspace && it.repo.eq_ignore_ascii_case(repo));
        own.map(|it| &*it.path).ok_or_else(|| {
            Failure::off(
                "the server has no checkout of the repository; add one to [[server.checkouts]]",
            )
        })
    }

    /// The first row, where `what` is the thing that is missing if there is none.
    fn first(&self, query: &impl Query, what: &str) -> Answer {
        let missing =
            || Failure::not_found(format!("the workspace {:?} has no such {what}", self.workspace));
        self.query(query)?.into_iter().next().ok_or_else(missing)
    }

    /// An empty submission from a producer, within the caller's limits.
    pub fn submission(&self) -> Submission {
        Submission {
            workspace: Some(self.workspace.to_owned()),
            seed: self.api.config.settings.clone(),
            allowed: self.caller.workspaces.clone(),
            credential: self.caller.credential(),
            ..Submission::default()
        }
    }
}

/// JSON, or else [`NOTHING`].
pub type Answer = Result<String, Failure>;
/// The answer to a claim when no issue is ready.
pub const NOTHING: &str = "";
pub type Shape = Box<dyn Fn(&mut SchemaGenerator) -> Schema + Send + Sync>;

pub fn shape<T: JsonSchema>() -> Shape {
    Box::new(|generator| generator.subschema_for::<T>())
}

/// How an operation is called and what it answers.
pub struct Signature {
    pub name: &'static str,
    /// The method and the path, as in `GET /api/intelligence/{id}`.
    pub route: &'static str,
    pub summary: &'static str,
    /// `None` if it is open to all.
    pub role: Option<Role>,
    pub parameters: Vec<Parameter>,
    pub answer: Shape,
}

pub struct Operation {
    pub signature: Signature,
    pub body: Option<Body>,
    pub run: Box<dyn Fn(&Call) -> Answer + Send + Sync>,
    /// Whether agents get it as an MCP tool too.
    pub is_a_tool: bool,
}

impl Operation {
    /// Only for an operation that is no operator's, so that an agent cannot approve its own claims.
    fn tool(self) -> Self {
        assert!(
            self.signature.role < Some(Role::Write),
            "{} is an operator's",
            self.signature.name
        );
        Self { is_a_tool: true, ..self }
    }
}
