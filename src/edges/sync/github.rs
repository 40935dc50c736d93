//! GitHub's REST API.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Client, Reply, escaped, header};
use super::{
    Fault, KnownPages, Listing, Result, Scope, Tracker, TrackerPage, github_token, mirror,
};
use crate::adapters::fields::Fields;
use crate::adapters::{self, pulls};
use crate::events::Timestamp;
use crate::runtime::outbound::{host_of, is_local};

const PUBLIC_API: &str = "https://api.github.com";
/// GitHub asks for this between writes.
const WRITE_PAUSE: Duration = Duration::from_secs(1);
/// Of 100 entries each. It lists no more of a pull request's files than this.
const PAGES_OF_FILES: usize = 30;
const PAGES_OF_REPOSITORIES: usize = 1000;
const PAGES_OF_COMMENTS: usize = 10;
/// No agent named itself in a commit before this, so older pull requests are spared the request.
const FIRST_TRAILERS: &str = "2024";
/// All that is kept of a repository between passes.
const DETAILS: [&str; 9] = [
    "id",
    "full_name",
    "html_url",
    "clone_url",
    "default_branch",
    "pushed_at",
    "archived",
    "disabled",
    "fork",
];

pub struct Github {
    client: Client,
    token: Option<String>,
    adapters: adapters::Config,
    /// They cost a request for each issue, and only a model reads them.
    wants_comments: bool,
    /// Whether git history is read too, which tells whose the merged pull requests are.
    scans: bool,
    pub remedy: &'static str,
    written_at: Cell<Option<Instant>>,
}

impl Github {
    pub fn new(
        url: Option<&str>,
        adapters: adapters::Config,
        wants_comments: bool,
        scans: bool,
    ) -> Result<Self> {
        let url = url.unwrap_or(PUBLIC_API);
        let (token, remedy) = github_token::of(url);
        let mut headers = vec![
            ("accept", "application/vnd.github+json".into()),
            ("x-github-api-version", "2022-11-28".into()),
        ];
        headers.extend(token.as_ref().map(|it| ("authorization", format!("Bearer {it}"))));
        let client = Client::new(url, headers, remedy)?;
        Ok(Self {
            client,
            token,
            adapters,
            wants_comments,
            scans,
            remedy,
            written_at: Cell::new(None),
        })
    }

    pub fn has_a_token(&self) -> bool {
        self.token.is_some()
    }

    /// Only the `Link` header leads to the next page: counting pages fails on a large repository.
    fn list(&self, target: &str, etag: Option<&str>) -> Result<Option<TrackerPage>> {
        let Some(Reply { body, headers, .. }) = self.client.get_if_changed(target, etag)? else {
            return Ok(None);
        };
        let links = header(&headers, "link").unwrap_or_default().split('<');
        let next =
            links.filter_map(|it| it.split_once('>')).find(|it| it.1.contains("rel=\"next\""));
        // One repository comes as an object.
        let items =
            if body.has("full_name") { vec![body] } else { self.client.entries(&body, "")? };
        Ok(Some(TrackerPage {
            items,
            next: next.map(|it| it.0.into()),
            etag: header(&headers, "etag").map(Into::into),
        }))
    }

    /// It asks only whether a page that is `known` has changed, and adds each page to those.
    fn list_all(&self, first: String, pages: usize, known: &mut KnownPages) -> Result<Vec<Value>> {
        let (mut all, mut next) = (Vec::new(), Some(first));
        for _ in 0..pages {
            let Some(target) = next else { break };
            let page = known.entry(target.clone()).or_default();
            if let Some(changed) = self.list(&target, page.etag.as_deref())? {
                *page = changed;
            }
            all.extend(page.items.clone());
            next = page.next.clone();
        }
        Ok(all)
    }

    fn repositories(&self, name: &str, known: &mut KnownPages) -> Result<Vec<Value>> {
        if name.contains('/') {
            return self.list_all(path(name), 1, known);
        }
        let mut all = |path: String| {
            self.list_all(format!("{path}per_page=100"), PAGES_OF_REPOSITORIES, known)
        };
        let is_own = || {
            self.has_a_token()
                && self.client.get("/user").is_ok_and(|it| it.body.is("login", &[name]))
        };
        let mut found = match all(format!("/orgs/{}/repos?type=sources&", escaped(name))) {
            // The listing of a user shows only what is public.
            Err(fault) if fault.is(&[404]) && is_own() => {
                all("/user/repos?affiliation=owner&".into())
            }
            Err(fault) if fault.is(&[404]) => all(format!("/users/{}/repos?", escaped(name))),
            found => found,
        }?;
        found.retain(|it| ["archived", "disabled", "fork"].iter().all(|flag| it[flag] != true));
        Ok(found)
    }

    /// Puts a list that belongs to an item under its `key`. The item can do without one that fails.
    fn attach(&self, item: &mut Value, key: &str, target: String, pages: usize) -> Result<()> {
        match self.list_all(format!("{target}?per_page=100"), pages, &mut KnownPages::new()) {
            Ok(entries) => item[key] = entries.into(),
            // It was deleted meanwhile, or its diff is gone.
            Err(fault) if fault.is(&[404, 410, 422]) => {}
            // GitHub gives up on a large diff.
            Err(Fault::Failing(_)) => tracing::warn!(
                "{} keeps failing at {target}, so that is left out",
                self.client.host
            ),
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    /// False if it is neither an agent's nor a revert.
    fn complete_pull_request(&self, root: &str, number: u64, pull: &mut Value) -> Result<bool> {
        let (is_open, is_merged) = (pull.is("state", &["open"]), pulls::is_merged(pull));
        let is_telling = |pull: &Value| {
            let undoing = pulls::undoing(pull, "");
            let undoes = !undoing.ids.is_empty() || undoing.title.is_some();
            pulls::persona(pull, &self.adapters).is_some() || (!is_open && undoes)
        };
        // History credits an agent that only its commits name, so its losses must be found the same way.
        let is_in_history = is_merged && self.scans;
        if !is_telling(pull)
            && !is_open
            && !is_in_history
            && self.has_a_token()
            && pull["updated_at"].as_str() >= Some(FIRST_TRAILERS)
        {
            self.attach(pull, "commits", format!("{root}/pulls/{number}/commits"), 1)?;
        }
        if !is_telling(pull) {
            return Ok(false);
        }
        self.attach(pull, "files", format!("{root}/pulls/{number}/files"), PAGES_OF_FILES)?;
        // Each comes with its whole patch.
        pull.get_mut("files")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(|it| *it = it["filename"].take());
        if !is_open && !is_merged {
            // A comment may say that it was superseded, or that a bot has landed it.
            self.attach(
                pull,
                "comments_data",
                format!("{root}/issues/{number}/comments"),
                PAGES_OF_COMMENTS,
            )?;
        }
        Ok(true)
    }

    fn write(
        &self,
        method: Method,
        target: &str,
        body: Option<&Value>,
        harmless: &[u16],
    ) -> Result<()> {
        std::thread::sleep(
            self.written_at
                .get()
                .map_or(Duration::ZERO, |it| WRITE_PAUSE.saturating_sub(it.elapsed())),
        );
        let sent = self.client.send(method, target, body);
        self.written_at.set(Some(Instant::now()));
        sent.map(drop).or_else(|fault| if fault.is(harmless) { Ok(()) } else { Err(fault) })
    }
}

impl Tracker for Github {
    fn url(&self) -> &str {
        &self.client.url
    }

    fn scopes(&self, names: &[String], known: &mut KnownPages) -> Result<Vec<Scope>> {
        let mut scopes = Vec::new();
        for name in names {
            let found = self.repositories(name, known).map_err(|fault| match fault.is(&[404]) {
                true => Fault::Setup(format!(
                    "{} has no {name:?}, or the token may not see it; give OWNER/NAME or OWNER",
                    self.client.host
                )),
                false => fault,
            })?;
            let scope = |details: Value| {
                let own = details.text("full_name").unwrap_or(name.clone());
                let former_name =
                    (name.contains('/') && !own.eq_ignore_ascii_case(name)).then(|| name.clone());
                Scope { name: own, details, former_name }
            };
            scopes.extend(found.into_iter().map(scope));
        }
        let repositories =
            known.values_mut().flat_map(|it| &mut it.items).filter_map(Value::as_object_mut);
        repositories.for_each(|it| it.retain(|key, _| DETAILS.contains(&key.as_str())));
        Ok(scopes)
    }

    /// Outcomes first, so that the issues are assessed in their light.
    fn listings(&self) -> &'static [Listing] {
        &[Listing::PullRequests, Listing::Issues]
    }

    fn page(
        &self,
        (scope, listing): (&Scope, Listing),
        since: Option<Timestamp>,
        next: Option<&str>,
        etag: Option<&str>,
    ) -> Result<TrackerPage> {
        let order = "sort=updated&direction=desc&per_page=100";
        let whole_seconds = since.map(|it| Timestamp(it.0 - it.0 % 1_000_000));
        let first = match listing {
            Listing::PullRequests => format!("{}/pulls?state=all&{order}", path(&scope.name)),
            Listing::Issues => {
                let since = whole_seconds.map(|it| format!("&since={it}")).unwrap_or_default();
                format!("{}/issues?state=all&{order}{since}", path(&scope.name))
            }
        };
        match self.list(next.unwrap_or(&first), etag) {
            // The repository has turned them off.
            Err(fault) if next.is_none() && fault.is(&[404, 410]) => Ok(TrackerPage::default()),
            page => Ok(page?
                .unwrap_or(TrackerPage { etag: etag.map(Into::into), ..TrackerPage::default() })),
        }
    }

    fn complete(&self, (scope, listing): (&Scope, Listing), item: &mut Value) -> Result<bool> {
        let Some(number) = item["number"].as_u64() else { return Ok(true) };
        let root = path(&scope.name);
        item["repository"] = json!({ "full_name": scope.name });
        if listing == Listing::PullRequests {
            return self.complete_pull_request(&root, number, item);
        }
        let is_an_issue = item.at("pull_request").is_null();
        let is_open = is_an_issue && item.is("state", &["open"]);
        if is_open && self.wants_comments && item["comments"] != 0 {
            self.attach(
                item,
                "comments_data",
                format!("{root}/issues/{number}/comments"),
                PAGES_OF_COMMENTS,
            )?;
        }
        if is_open && item.at("issue_dependencies_summary.blocked_by").as_u64() > Some(0) {
            self.attach(
                item,
                "blocked_by",
                format!("{root}/issues/{number}/dependencies/blocked_by"),
                1,
            )?;
        }
        Ok(is_an_issue)
    }

    fn handle_field(&self) -> &'static str {
        "number"
    }

    fn relabel(
        &self,
        scope: &Scope,
        issue: &str,
        add: Option<&str>,
        remove: &[&str],
    ) -> Result<()> {
        let labels = format!("{}/issues/{}/labels", path(&scope.name), escaped(issue));
        if let Some(label) = add {
            self.write(Method::POST, &labels, Some(&json!({ "labels": [label] })), &[])?;
        }
        remove.iter().try_for_each(|it| {
            self.write(Method::DELETE, &format!("{labels}/{}", escaped(it)), None, &[404])
        })
    }

    fn mirror(&self, scope: &Scope, directory: &Path) -> io::Result<Option<(PathBuf, String)>> {
        let [Some(url), Some(branch)] =
            ["clone_url", "default_branch"].map(|it| scope.details.text(it))
        else {
            return Ok(None);
        };
        let api = &self.client.host;
        let is_own = match host_of(&url) {
            Some(host) => {
                (url.starts_with("https://") || is_local(api))
                    && (*api == host || *api == format!("api.{host}"))
            }
            None => url.starts_with("file://") && is_local(api),
        };
        if !is_own {
            return Err(io::Error::other(format!("its code is not on {api}")));
        }
        let copy = directory.join(escaped(&format!("{api}/{}", scope.name.to_lowercase())));
        let commit = mirror::update(&copy, &url, &branch, self.token.as_deref())?;
        Ok(Some((copy, commit)))
    }
}

fn path(repository: &str) -> String {
    let (owner, name) = repository.split_once('/').unwrap_or((repository, ""));
    format!("/repos/{}/{}", escaped(owner), escaped(name))
}
