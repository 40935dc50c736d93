//! GitHub's REST API.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Client, escaped, header};
use super::{Fault, Listing, Result, Scope, Tracker, TrackerPage, mirror};
use crate::adapters::fields::Fields;
use crate::adapters::{self, pulls};
use crate::edges::outbound::{host_of, is_local, variable};
use crate::events::Timestamp;

const PUBLIC_API: &str = "https://api.github.com";
/// GitHub asks for this between writes.
const WRITE_PAUSE: Duration = Duration::from_secs(1);
/// Of 100 entries each. It lists no more of a pull request's files than this.
const PAGES_OF_FILES: usize = 30;
const PAGES_OF_REPOSITORIES: usize = 1000;

pub struct Github {
    client: Client,
    token: Option<String>,
    adapters: adapters::Config,
    /// They cost a request for each issue, and only a model reads them.
    wants_comments: bool,
    written_at: Cell<Option<Instant>>,
}

impl Github {
    pub fn new(
        url: Option<&str>,
        adapters: adapters::Config,
        wants_comments: bool,
    ) -> Result<Self> {
        let url = url.unwrap_or(PUBLIC_API);
        let token =
            variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN")).or_else(|| token_of_gh(url));
        let mut headers = vec![
            ("accept", "application/vnd.github+json".into()),
            ("x-github-api-version", "2022-11-28".into()),
        ];
        headers.extend(token.as_ref().map(|it| ("authorization", format!("Bearer {it}"))));
        let client = Client::new(url, headers, "set GITHUB_TOKEN, or run `gh auth login`")?;
        Ok(Self { client, token, adapters, wants_comments, written_at: Cell::new(None) })
    }

    pub fn has_a_token(&self) -> bool {
        self.token.is_some()
    }

    /// Only the `Link` header leads to the next page: counting pages fails on a large repository.
    fn list(&self, target: &str) -> Result<TrackerPage> {
        let reply = self.client.get(target)?;
        let links = header(&reply.headers, "link").unwrap_or_default().split('<');
        let next =
            links.filter_map(|it| it.split_once('>')).find(|it| it.1.contains("rel=\"next\""));
        Ok(TrackerPage {
            items: self.client.entries(&reply.body, "")?,
            next: next.map(|it| it.0.into()),
        })
    }

    fn list_all(&self, first: String, pages: usize) -> Result<Vec<Value>> {
        let (mut all, mut next) = (Vec::new(), Some(first));
        for _ in 0..pages {
            let Some(target) = next else { break };
            let page = self.list(&target)?;
            all.extend(page.items);
            next = page.next;
        }
        Ok(all)
    }

    fn repositories(&self, name: &str) -> Result<Vec<Value>> {
        if name.contains('/') {
            return Ok(vec![self.client.get(&path(name))?.body]);
        }
        let all =
            |path: String| self.list_all(format!("{path}per_page=100"), PAGES_OF_REPOSITORIES);
        let is_own = || {
            self.has_a_token()
                && self.client.get("/user").is_ok_and(|it| it.body.is("login", &[name]))
        };
        let mut found = match all(format!("/orgs/{}/repos?", escaped(name))) {
            // The listing of a user shows only what is public.
            Err(fault) if fault.is(&[404]) && is_own() => {
                all("/user/repos?affiliation=owner&".into())
            }
            Err(fault) if fault.is(&[404]) => all(format!("/users/{}/repos?", escaped(name))),
            found => found,
        }?;
        found.retain(|it| it["archived"] != true && it["disabled"] != true);
        Ok(found)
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

    fn scopes(&self, names: &[String]) -> Result<Vec<Scope>> {
        let mut scopes = Vec::new();
        for name in names {
            let found = self.repositories(name).map_err(|fault| match fault.is(&[404]) {
                true => Fault::Setup(format!(
                    "{} has no {name:?}, or the token may not see it; give OWNER/NAME or OWNER",
                    self.client.host
                )),
                false => fault,
            })?;
            let scope = |details: Value| Scope {
                name: details.text("full_name").unwrap_or(name.clone()),
                details,
            };
            scopes.extend(found.into_iter().map(scope));
        }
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
    ) -> Result<TrackerPage> {
        let order = "sort=updated&direction=desc&per_page=100";
        let whole_seconds = since.map(|it| Timestamp(it.0 - it.0 % 1_000_000));
        let first = match listing {
            Listing::PullRequests => format!("{}/pulls?state=closed&{order}", path(&scope.name)),
            Listing::Issues => {
                let since = whole_seconds.map(|it| format!("&since={it}")).unwrap_or_default();
                format!("{}/issues?state=all&{order}{since}", path(&scope.name))
            }
        };
        match self.list(next.unwrap_or(&first)) {
            // The repository has turned them off.
            Err(fault) if next.is_none() && fault.is(&[404, 410]) => {
                Ok(TrackerPage { items: Vec::new(), next: None })
            }
            page => page,
        }
    }

    fn complete(&self, (scope, listing): (&Scope, Listing), item: &mut Value) -> Result<bool> {
        let is_wanted = match listing {
            Listing::PullRequests => pulls::is_telling(item, &self.adapters),
            Listing::Issues => item.at("pull_request").is_null(),
        };
        let Some(number) = item["number"].as_u64().filter(|_| is_wanted) else {
            return Ok(is_wanted);
        };
        item["repository"] = json!({ "full_name": scope.name });
        let root = path(&scope.name);
        let (is_open, mut lists) = (item.is("state", &["open"]), Vec::new());
        if listing == Listing::PullRequests {
            let files =
                self.list_all(format!("{root}/pulls/{number}/files?per_page=100"), PAGES_OF_FILES);
            lists.push((
                "files",
                files.map(|all| all.iter().map(|it| it["filename"].clone()).collect()),
            ));
        } else if is_open {
            let list =
                |what| self.list_all(format!("{root}/issues/{number}/{what}?per_page=100"), 1);
            if self.wants_comments && item["comments"] != 0 {
                lists.push(("comments_data", list("comments")));
            }
            if item.at("issue_dependencies_summary.blocked_by").as_u64() > Some(0) {
                lists.push(("blocked_by", list("dependencies/blocked_by")));
            }
        }
        for (key, listed) in lists {
            match listed {
                Ok(entries) => item[key] = entries.into(),
                // It was deleted meanwhile, or its diff is gone.
                Err(fault) if fault.is(&[404, 410, 422]) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(true)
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

fn token_of_gh(url: &str) -> Option<String> {
    let host = host_of(url)?;
    let mut gh = Command::new("gh");
    gh.args(["auth", "token", "--hostname", host.trim_start_matches("api.")]).stdin(Stdio::null());
    let ran = gh.output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8(ran.stdout).ok()?.trim().to_owned()).filter(|it| !it.is_empty())
}
