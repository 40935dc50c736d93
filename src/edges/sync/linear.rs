//! Linear's GraphQL API.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use super::client::Client;
use super::{Fault, KnownPages, Listing, Result, Scope, Tracker, TrackerPage};
use crate::adapters::fields::Fields;
use crate::events::{Timestamp, limits};
use crate::runtime::outbound::variable;

const PUBLIC_API: &str = "https://api.linear.app/graphql";
const REMEDY: &str = "set LINEAR_API_KEY";
const PAGING: &str = "pageInfo { hasNextPage endCursor }";
const FIELDS: &str = "id identifier previousIdentifiers title description url priority branchName createdAt updatedAt completedAt \
    canceledAt archivedAt trashed creator { id } assignee { name app } state { name type }";
/// An issue's lists, with their fields. Each is paged by itself.
const LISTS: [(&str, &str); 4] = [
    ("labels", "name"),
    ("comments", "body createdAt"),
    ("relations", "relatedIssue { id }"),
    ("inverseRelations", "type issue { identifier state { type } }"),
];

pub struct Linear {
    client: Client,
    label_ids: RefCell<HashMap<String, String>>,
}

impl Linear {
    pub fn new(url: Option<&str>) -> Result<Self> {
        let key = variable("LINEAR_API_KEY")
            .ok_or_else(|| Fault::Setup(format!("there is no key; {REMEDY}")))?;
        // A personal key is sent bare.
        let key = if key.starts_with("lin_oauth_") { format!("Bearer {key}") } else { key };
        let client = Client::new(url.unwrap_or(PUBLIC_API), vec![("authorization", key)], REMEDY)?;
        Ok(Self { client, label_ids: RefCell::default() })
    }

    fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let body = json!({ "query": query, "variables": variables });
        Ok(self.client.send(Method::POST, &self.client.url, Some(&body))?.body.at("data").clone())
    }

    fn connection(&self, list: &Value) -> Result<TrackerPage> {
        let next =
            list.first(&["pageInfo.endCursor"]).filter(|_| list.at("pageInfo.hasNextPage") == true);
        Ok(TrackerPage { items: self.client.entries(list, "nodes")?, next, etag: None })
    }

    /// `page` with those after it. `query` takes `$after`, and has the list at `path`.
    fn rest(
        &self,
        mut page: TrackerPage,
        (query, path): (&str, &str),
        mut variables: Value,
    ) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        loop {
            let is_last = page.items.is_empty();
            all.extend(page.items);
            match page.next.filter(|_| !is_last && all.len() < limits::LIST_ENTRIES) {
                Some(after) => variables["after"] = after.into(),
                None => return Ok(all.into_iter().take(limits::LIST_ENTRIES).collect()),
            }
            page = self.connection(self.ask(query, variables.clone())?.at(path))?;
        }
    }

    /// That of the workspace's label of this name, which is made if there is none.
    fn label_id(&self, name: &str) -> Result<String> {
        if let Some(known) = self.label_ids.borrow().get(name) {
            return Ok(known.clone());
        }
        let find = "query($name: String!) { issueLabels(filter: { name: { eqIgnoreCase: $name } }) { nodes { id } } }";
        let make = "mutation($name: String!) { issueLabelCreate(input: { name: $name }) { issueLabel { id } } }";
        let id = match self.ask(find, json!({ "name": name }))?.names("issueLabels", "id").pop() {
            Some(id) => Some(id),
            None => self.ask(make, json!({ "name": name }))?.text("issueLabelCreate.issueLabel.id"),
        };
        let id = id.ok_or_else(|| Fault::Down(format!("Linear did not make the label {name}")))?;
        Ok(self.label_ids.borrow_mut().entry(name.into()).or_insert(id).clone())
    }
}

impl Tracker for Linear {
    fn url(&self) -> &str {
        &self.client.url
    }

    fn scopes(&self, names: &[String], _: &mut KnownPages) -> Result<Vec<Scope>> {
        let query = format!(
            "query($after: String) {{ teams(first: 100, after: $after) {{ nodes {{ key }} {PAGING} }} }}"
        );
        let first = self.connection(self.ask(&query, json!({}))?.at("teams"))?;
        let mut keys = Vec::from_iter(
            self.rest(first, (&query, "teams"), json!({}))?.iter().filter_map(|it| it.text("key")),
        );
        if let Some(name) =
            names.iter().find(|name| !keys.iter().any(|it| it.eq_ignore_ascii_case(name)))
        {
            return Err(Fault::Setup(format!(
                "Linear has no team with the key {name:?}; the keys are {}",
                keys.join(", ")
            )));
        }
        keys.retain(|key| names.is_empty() || names.iter().any(|it| it.eq_ignore_ascii_case(key)));
        Ok(keys.into_iter().map(Scope::named).collect())
    }

    fn page(
        &self,
        (scope, _): (&Scope, Listing),
        since: Option<Timestamp>,
        next: Option<&str>,
        _: Option<&str>,
    ) -> Result<TrackerPage> {
        // Linear charges for each entry that a list may hold, so these start short.
        let lists = LISTS
            .map(|(list, fields)| format!("{list}(first: 10) {{ nodes {{ {fields} }} {PAGING} }}"))
            .join(" ");
        let query = format!(
            "query($filter: IssueFilter, $after: String) {{ issues(first: 50, after: $after, filter: $filter, \
             orderBy: updatedAt, includeArchived: true) {{ nodes {{ {FIELDS} {lists} }} {PAGING} }} }}"
        );
        let mut filter = json!({ "team": { "key": { "eq": scope.name } } });
        since.into_iter().for_each(|since| filter["updatedAt"] = json!({ "gte": since }));
        self.connection(self.ask(&query, json!({ "filter": filter, "after": next }))?.at("issues"))
    }

    fn complete(&self, _: (&Scope, Listing), issue: &mut Value) -> Result<bool> {
        for (list, fields) in LISTS {
            if issue[list].at("pageInfo.hasNextPage") == true {
                let query = format!(
                    "query($id: String!, $after: String) {{ issue(id: $id) {{ {list}(first: 100, after: $after) {{ nodes {{ {fields} }} {PAGING} }} }} }}"
                );
                let all = self.rest(
                    self.connection(&issue[list])?,
                    (&query, &format!("issue.{list}")),
                    json!({ "id": issue["id"] }),
                )?;
                issue[list] = json!({ "nodes": all });
            }
        }
        Ok(true)
    }

    fn relabel(&self, _: &Scope, issue: &str, add: Option<&str>, remove: &[&str]) -> Result<()> {
        let removals = remove.iter().map(|&it| ("issueRemoveLabel", it));
        for (mutation, label) in add.map(|it| ("issueAddLabel", it)).into_iter().chain(removals) {
            let query = format!(
                "mutation($id: String!, $label: String!) {{ {mutation}(id: $id, labelId: $label) {{ success }} }}"
            );
            let answer =
                self.ask(&query, json!({ "id": issue, "label": self.label_id(label)? }))?;
            if answer[mutation]["success"] != true {
                return Err(Fault::Refused(
                    StatusCode::OK,
                    format!("Linear did not carry out {mutation}"),
                ));
            }
        }
        Ok(())
    }
}
