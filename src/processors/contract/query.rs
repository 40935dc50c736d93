//! What a query is: a type with its parameters, declared beside what it reads.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Page, Projections, Repository, Result, Window};
use crate::events::{Timestamp, json};

/// A question put to one workspace's projections. A field named `repo` is read in lower case, and
/// names the [`Repository`] that the question is answered from.
pub trait Query: Serialize + DeserializeOwned + Default + 'static {
    const NAME: &str;
    type Row: Serialize;

    /// The part of the answer that is in `window`.
    fn answer(&self, repo: &mut Repository, window: &Window) -> Result<Page<Self::Row>>;

    /// The question for a workspace, in the form in which a log takes it.
    fn of(&self, workspace: &str) -> EncodedQuery {
        let (workspace, name) = (workspace.to_owned(), Self::NAME.to_owned());
        EncodedQuery { workspace, name, parameters: json::line(self), now: None, window: None }
    }
}

/// A [`Query`] of any type, which can be sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EncodedQuery {
    pub workspace: String,
    pub name: String,
    /// As JSON.
    pub parameters: String,
    /// The time from which ages are measured, in place of the latest work item or outcome.
    pub now: Option<Timestamp>,
    /// With one, the answer is a single line: that [`Page`] of the rows. Without, a line for each row.
    pub window: Option<Window>,
}

/// The parameters of a query about one issue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueKey {
    pub repo: Option<String>,
    pub issue: String,
}

/// Whether a filter lets a value through, as one that is not set always does.
pub fn allows<T: PartialEq>(wanted: &Option<T>, value: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == value)
}

/// As [`allows`], for the repository in a row, which may have been renamed since.
pub fn is_of_repo(state: &mut Projections, wanted: &Option<String>, repo: &str) -> Result<bool> {
    let repo = repo.to_lowercase();
    Ok(allows(wanted, &repo) || state.present_name(&repo)? == *wanted)
}

/// Declares queries. Each has its parameters as a struct does, the type of its rows, and a function
/// of the repository and the query that gives all the rows. If `paged` follows, the function also takes
/// the window, and gives only that page.
macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident $fields:tt -> $row:ty = $answer:expr $(, $paged:ident)?;)*) => {$(
        $crate::processors::contract::queries!(@struct $(#[$doc])* $name $fields);

        impl $crate::processors::contract::Query for $name {
            const NAME: &str = stringify!($name);
            type Row = $row;

            fn answer(
                &self,
                repo: &mut $crate::processors::contract::Repository,
                window: &$crate::processors::contract::Window,
            ) -> $crate::processors::contract::Result<$crate::processors::contract::Page<$row>> {
                $crate::processors::contract::queries!(@answer $($paged)? ($answer) self repo window)
            }
        }
    )*};
    (@struct $(#[$doc:meta])* $name:ident ($shared:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $shared);
    };
    (@struct $(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$about])* pub $field: $type),* }
    };
    (@answer ($answer:expr) $query:ident $repo:ident $window:ident) => {{
        let rows: fn(&mut $crate::processors::contract::Repository, &Self) -> $crate::processors::contract::Result<Vec<Self::Row>> = $answer;
        rows($repo, $query).map(|rows| $crate::processors::contract::Page::of(rows, $window))
    }};
    (@answer paged ($answer:expr) $query:ident $repo:ident $window:ident) => {{
        let page: fn(&mut $crate::processors::contract::Repository, &Self, &_) -> _ = $answer;
        page($repo, $query, $window)
    }};
}
pub(crate) use queries;
