//! JIRA's REST API: version 3 on Cloud, and version 2 on Data Center.

use std::cell::Cell;

use base64::prelude::*;
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Client, escaped};
use super::{Fault, KnownPages, Listing, Result, Scope, Tracker, TrackerPage};
use crate::adapters::fields::Fields;
use crate::events::Timestamp;
use crate::runtime::outbound::variable;

/// A search gives only ids unless it asks for more.
const FIELDS: &str = "summary,description,labels,comment,status,resolution,priority,issuetype,issuelinks,reporter,assignee,created,updated";
const REMEDY: &str = "set JIRA_API_TOKEN, and for Cloud also JIRA_EMAIL";

pub struct Jira {
    client: Client,
    /// A guess, until the site has said.
    is_cloud: Cell<bool>,
}

impl Jira {
    pub fn new(url: Option<&str>) -> Result<Self> {
        let url = url.ok_or_else(|| {
            Fault::Setup(
                "name the site with --url or JIRA_URL, as in https://acme.atlassian.net".into(),
            )
        })?;
        let token = variable("JIRA_API_TOKEN")
            .ok_or_else(|| Fault::Setup(format!("there is no token; {REMEDY}")))?;
        let email = variable("JIRA_EMAIL");
        let authorization = match &email {
            Some(email) => format!("Basic {}", BASE64_STANDARD.encode(format!("{email}:{token}"))),
            None => format!("Bearer {token}"),
        };
        let headers = vec![("accept", "application/json".into()), ("authorization", authorization)];
        Ok(Self { client: Client::new(url, headers, REMEDY)?, is_cloud: email.is_some().into() })
    }

    fn path(&self, rest: &str) -> String {
        format!("/rest/api/{}/{rest}", if self.is_cloud.get() { 3 } else { 2 })
    }

    fn projects(&self) -> Result<Vec<Value>> {
        if !self.is_cloud.get() {
            return self.client.entries(&self.client.get(&self.path("project"))?.body, "");
        }
        let mut all = Vec::new();
        loop {
            let page =
                self.client.get(&self.path(&format!("project/search?startAt={}", all.len())))?.body;
            let projects = self.client.entries(&page, "values")?;
            let is_last = projects.is_empty() || page["isLast"] != false;
            all.extend(projects);
            if is_last {
                return Ok(all);
            }
        }
    }
}

impl Tracker for Jira {
    fn url(&self) -> &str {
        &self.client.url
    }

    fn scopes(&self, names: &[String], _: &mut KnownPages) -> Result<Vec<Scope>> {
        match self.client.get("/rest/api/2/serverInfo") {
            Ok(reply) if reply.body.has("deploymentType") => {
                self.is_cloud.set(reply.body.is("deploymentType", &["cloud"]))
            }
            Ok(_) | Err(Fault::Refused(..)) => {}
            Err(fault) => return Err(fault),
        }
        // A search with wrong credentials can succeed, and find nothing.
        self.client.get(&self.path("myself")).map_err(|fault| match fault {
            _ if fault.is(&[403]) => self.client.refused_credentials(),
            _ if fault.is(&[404]) => {
                Fault::Setup(format!("{fault}; is --url the root of the site?"))
            }
            _ => fault,
        })?;
        let keys = match names {
            [] => self.projects()?.iter().filter_map(|it| it.text("key")).collect(),
            names => Vec::from_iter(names.iter().map(|it| it.to_uppercase())),
        };
        Ok(keys.into_iter().map(Scope::named).collect())
    }

    fn page(
        &self,
        (scope, _): (&Scope, Listing),
        since: Option<Timestamp>,
        next: Option<&str>,
        _: Option<&str>,
    ) -> Result<TrackerPage> {
        // A date would be read in the account's time zone. A bare number is milliseconds since 1970.
        let since = since.map(|it| format!(" AND updated >= {}", it.0 / 1000)).unwrap_or_default();
        let jql = format!("project = {}{since} ORDER BY updated DESC", json!(scope.name));
        let (route, place) = if self.is_cloud.get() {
            ("search/jql", "nextPageToken")
        } else {
            ("search", "startAt")
        };
        let place = next.map(|it| format!("&{place}={}", escaped(it))).unwrap_or_default();
        let target = format!("{route}?jql={}&fields={FIELDS}&maxResults=100{place}", escaped(&jql));
        let body = self.client.get(&self.path(&target))?.body;
        let items = self.client.entries(&body, "issues")?;
        let next = if self.is_cloud.get() {
            body.first(&["nextPageToken"]).filter(|_| body["isLast"] != true)
        } else {
            let read = body["startAt"].as_u64().unwrap_or(0) + items.len() as u64;
            (!items.is_empty() && Some(read) < body["total"].as_u64()).then(|| read.to_string())
        };
        Ok(TrackerPage { items, next, etag: None })
    }

    fn complete(&self, _: (&Scope, Listing), _: &mut Value) -> Result<bool> {
        Ok(true)
    }

    fn relabel(&self, _: &Scope, issue: &str, add: Option<&str>, remove: &[&str]) -> Result<()> {
        let removals = remove.iter().map(|it| json!({ "remove": it }));
        let edits = Vec::from_iter(removals.chain(add.map(|it| json!({ "add": it }))));
        let (target, body) = (
            self.path(&format!("issue/{}", escaped(issue))),
            json!({ "update": { "labels": edits } }),
        );
        self.client.send(Method::PUT, &target, Some(&body)).map(drop)
    }
}
