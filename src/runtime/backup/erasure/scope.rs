//! Which issues are meant, and which records are theirs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;

use super::trace::{NOW, Name, Trace};
use super::{Record, Source, Targets, letters};
use crate::events::{DeadLetter, ERASED, Event, Output, item_id, json};
use crate::processors::issue_named;
use crate::runtime::{Error, Result};

/// A shorter title, such as "Bug", is found in too much that has nothing to do with the issue.
const TELLING_TITLE_BYTES: usize = 12;

pub struct Scope {
    pub trace: Trace,
    /// By their present names.
    pub issues: BTreeMap<Name, Issue>,
    /// The whole ids of the events and the dead letters that were named.
    pub records: BTreeSet<String>,
    /// Repositories and finding ids. A finding is theirs if any version of it was.
    findings: HashSet<Name>,
    pub knowledge: BTreeSet<String>,
    /// Those that other issues have too.
    pub shared_labels: HashSet<String>,
    /// Every title that they have had, as it is and as JSON spells it.
    titles: Option<AhoCorasick>,
}

#[derive(Default)]
pub struct Issue {
    pub title: Option<String>,
    /// Whether an outcome of its took its systems from the text.
    pub has_assumed_systems: bool,
}

impl Scope {
    pub fn find(
        source: &mut Source,
        trace: Trace,
        &Targets { repo, issues: names, records, .. }: &Targets,
    ) -> Result<Result<Self, String>> {
        let named =
            Vec::from_iter(names.iter().map(|it| issue_named(it.trim(), repo.unwrap_or(""))));
        let known = known_issues(source, &trace, &named)?;
        let mut issues = BTreeMap::new();
        for (repo, id) in &named {
            let mut found = Vec::from_iter(&known[id.as_str()]);
            if !repo.is_empty() {
                let meant = trace.issue((repo, id), NOW)?;
                found.retain(|it| **it == meant);
            }
            match found[..] {
                [only] => issues.insert(only.clone(), Issue::default()),
                [] => {
                    let name = if repo.is_empty() { id.clone() } else { format!("{repo}#{id}") };
                    let workspace = source.workspace;
                    return Ok(Err(format!("the workspace {workspace:?} has no issue {name}")));
                }
                _ => {
                    let all = Vec::from_iter(found.iter().map(|it| format!("{}#{}", it.0, it.1)));
                    return Ok(Err(format!("say which issue is meant: {}", all.join(", "))));
                }
            };
        }
        let knowledge = trace.knowledge_from(|it| issues.contains_key(it))?;
        let (records_found, findings, shared_labels) = Default::default();
        let mut scope = Self {
            trace,
            issues,
            records: records_found,
            findings,
            knowledge,
            shared_labels,
            titles: None,
        };
        scope.survey(source)?;
        Ok(scope.add_records(source, records)?.map(|()| scope))
    }

    fn add_records(&mut self, source: &mut Source, ids: &[String]) -> Result<Result<(), String>> {
        if ids.is_empty() {
            return Ok(Ok(()));
        }
        let (mut unfound, mut fault) = (BTreeSet::from_iter(ids.iter().map(|it| it.trim())), None);
        let named = unfound.clone();
        source.each(|record| {
            match record {
                Record::Letter(letter) => {
                    let start = DeadLetter::short_id(&letter.id);
                    for id in [start, &letter.id].into_iter().filter(|it| named.contains(it)) {
                        unfound.remove(id);
                        self.records.insert(letter.id.clone());
                    }
                }
                Record::Entry(Some(index), entry, _) => {
                    if let Some(id) = entry.event.header().id.filter(|it| named.contains(it)) {
                        unfound.remove(id);
                        self.records.insert(id.into());
                        if !self.add_event(&entry.event, index)? {
                            fault = Some(format!(
                                "{id} is not a failure, a knowledge item or a finding of no issue; name its issue"
                            ));
                        }
                    }
                }
                Record::Entry(..) => {}
            }
            Ok(())
        })?;
        let unknown = unfound.first().map(|id| format!("no event or dead letter has the id {id}"));
        Ok(fault.or(unknown).map_or(Ok(()), Err))
    }

    /// False if its text may have passed into an issue's outputs, or if it has none.
    fn add_event(&mut self, event: &Event, index: u64) -> Result<bool> {
        let repo = self.trace.repo(event.header().repo, index)?;
        match event {
            Event::Failure(_) => {}
            Event::Finding(it) if it.issue_id.is_none() => {
                self.findings.extend(event.finding_id().map(|id| (repo, id.into())));
                self.knowledge.extend(self.trace.knowledge_from_finding(event.finding_id())?);
            }
            Event::IntelligenceItem(it) if it.finding_id.is_none() => {
                let title = it.title.as_deref().unwrap_or_default();
                self.knowledge.extend([&repo, &it.repo].map(|repo| item_id(repo, it.kind, title)));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn survey(&mut self, source: &mut Source) -> Result<()> {
        let mut titles = BTreeSet::new();
        source.each_entry(|index, entry| {
            let (event, repo) = (&entry.event, entry.event.header().repo);
            let Some(issue_id) = event.issue_id() else { return Ok(()) };
            let name = self.trace.issue((repo, issue_id), index)?;
            match (self.issues.get_mut(&name), event) {
                (None, Event::WorkItem(it)) => self.shared_labels.extend(it.labels.clone()),
                (None, Event::Outcome(it)) => self.shared_labels.extend(it.labels.clone()),
                (None, _) => {}
                (Some(issue), _) => {
                    issue.has_assumed_systems |= self.trace.assumed.contains_key(&index);
                    if let Event::WorkItem(item) = event
                        && !["", ERASED].contains(&item.title.trim())
                    {
                        titles.insert(item.title.trim().to_owned());
                        issue.title = Some(item.title.clone());
                    }
                    if let (Event::Finding(_), Some(id)) = (event, event.finding_id()) {
                        self.findings.insert((self.trace.repo(repo, index)?, id.into()));
                    }
                }
            }
            Ok(())
        })?;
        titles.retain(|it| it.len() >= TELLING_TITLE_BYTES);
        let escaped = titles.iter().map(json::line).map(|it| it[1..it.len() - 1].to_owned());
        let titles = AhoCorasick::new(escaped.chain(titles.iter().cloned()));
        self.titles = Some(titles.map_err(|cause| Error::Halted(cause.to_string()))?);
        Ok(())
    }

    pub fn has_a_title(&self, bytes: &[u8]) -> bool {
        self.titles.iter().any(|it| it.is_match(bytes))
    }

    /// Which of the issues an entry means by this name, if any.
    pub fn issue(&self, name: (&str, &str), index: u64) -> Result<Option<&Issue>> {
        Ok(self.issues.get(&self.trace.issue(name, index)?))
    }

    /// Whether a record that names this issue or this finding is theirs.
    pub fn owns(&self, repo: &str, ids: [Option<&str>; 2], index: u64) -> Result<bool> {
        if let Some(id) = ids[0]
            && self.issue((repo, id), index)?.is_some()
        {
            return Ok(true);
        }
        let Some(id) = ids[1] else { return Ok(false) };
        Ok(self.findings.contains(&(self.trace.repo(repo, index)?, id.into())))
    }

    pub fn owns_event(&self, event: &Event, index: u64) -> Result<bool> {
        match event {
            _ if event.header().id.is_some_and(|it| self.records.contains(it)) => Ok(true),
            Event::ItemStatus(it) => Ok(self.knowledge.contains(&it.item_id)),
            Event::Embedding(it) => Ok(self.knowledge.contains(&it.item_id)),
            _ => self.owns(event.header().repo, [event.issue_id(), event.finding_id()], index),
        }
    }

    /// A decision names no issue, so that goes by its request.
    pub fn owns_output(&self, output: &Output, index: u64) -> Result<bool> {
        let (repo, ids) = match output {
            Output::Assessment(it) => (&it.repo, [Some(&*it.issue_id), None]),
            Output::RetryAdvice(it) => (&it.repo, [Some(&*it.issue_id), None]),
            Output::AnalysisRequest(it) => (&it.repo, [Some(&*it.issue_id), None]),
            Output::ConcernSignal(it) => {
                (&it.repo, [it.issue_id.as_deref(), it.finding_id.as_deref()])
            }
            Output::DecisionResult(_) => return Ok(false),
        };
        self.owns(repo, ids, index)
    }
}

/// By each id that was asked for, the present names of the issues that have had it.
fn known_issues<'a>(
    source: &mut Source,
    trace: &Trace,
    named: &'a [Name],
) -> Result<HashMap<&'a str, BTreeSet<Name>>> {
    let mut known = HashMap::from_iter(named.iter().map(|it| (it.1.as_str(), BTreeSet::new())));
    let mut note = |(repo, id): (&str, &str), index| {
        let Some(names) = known.get_mut(id) else { return Ok(()) };
        trace.issue((repo, id), index).map(|name| _ = names.insert(name))
    };
    let workspace = source.workspace;
    source.each(|record| match record {
        Record::Entry(Some(index), entry, _) => {
            let repo = entry.event.header().repo;
            entry.event.issue_id().map_or(Ok(()), |id| note((repo, id), index))
        }
        Record::Entry(..) => Ok(()),
        Record::Letter(letter) => match letters::Clues::of(&letter, workspace) {
            Some(letters::Clues { repo: Some(repo), issue_ids, .. }) => {
                issue_ids.iter().try_for_each(|id| note((&repo, id), trace.index_at(letter.time)))
            }
            _ => Ok(()),
        },
    })?;
    Ok(known)
}
