//! Writes the backup again without the issues' text, and ends it with the marks and their deletion.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use super::letters::Clues;
use super::scope::Scope;
use super::{ErasedIssue, Erasure, Record, Source};
use crate::events::{
    DeadLetter, ERASED, Event, EvidenceType, IssueClosed, JournalEntry, Outcome, Output, Timestamp,
    derived_id, json,
};
use crate::processors::{Verdict, systems};
use crate::runtime::backup::file::{self, Writer};
use crate::runtime::journal::Recorded;
use crate::runtime::upgrade::Marker;
use crate::runtime::{Error, Result, projection_version};

pub fn rewrite(source: &mut Source, scope: &Scope, file: impl Write) -> Result<Erasure> {
    let mut marker = Marker::default();
    source.each_entry(|_, entry| {
        marker.note_directive(&entry.event);
        Ok(())
    })?;
    let (erasure, quoted_by, erased_entries, repeats, latest) = Default::default();
    let workspace = source.workspace;
    let mut rewrite =
        Rewrite { scope, workspace, erasure, quoted_by, erased_entries, repeats, latest };
    let mut writer = Writer::new(file, projection_version()).map_err(Error::Sink)?;
    let mut write = |line: &str| writer.line(line);
    let mut waiting = Vec::new();
    source.each(|record| match record {
        Record::Letter(letter) if rewrite.keeps(&letter)? => {
            write(&letter.to_json()).map_err(Error::Sink)
        }
        Record::Letter(_) => Ok(()),
        Record::Entry(index, mut entry, mut said) => {
            if let Some(index) = index {
                rewrite.redact(index, &mut entry, said.as_mut())?;
            }
            let bytes = entry.encode();
            rewrite.note_any_quote(&entry, &bytes);
            let Some(said) = said else {
                waiting.push(bytes);
                return Ok(());
            };
            file::processed_lines(&bytes, &said, &mut write).map_err(Error::Sink)?;
            if index.is_some() {
                marker.note_entry(&entry, said);
            }
            Ok(())
        }
    })?;
    // Their deletion comes first, so that a version which was still waiting is not assessed.
    let ending = rewrite.ending(marker).into_iter().map(|it| it.encode());
    (ending.chain(waiting).try_for_each(|it| write(&file::waiting_line(&it))))
        .and_then(|()| writer.finish())
        .map_err(Error::Sink)?;
    Ok(rewrite.finish())
}

struct Rewrite<'a> {
    scope: &'a Scope,
    workspace: &'a str,
    erasure: Erasure,
    quoted_by: BTreeSet<String>,
    erased_entries: HashSet<u64>,
    /// The erased entries that repeated an earlier one.
    repeats: Vec<u64>,
    /// The last arrival in the workspace.
    latest: Timestamp,
}

impl Rewrite<'_> {
    fn redact(
        &mut self,
        index: u64,
        entry: &mut JournalEntry,
        mut said: Option<&mut Recorded>,
    ) -> Result<()> {
        self.latest = self.latest.max(entry.arrived_at);
        let (scope, event) = (self.scope, &mut entry.event);
        let is_theirs = match event {
            Event::SetAside(it) => self.erased_entries.contains(&it.entry),
            _ => scope.owns_event(event, index)?,
        };
        if is_theirs {
            let before = event.clone();
            event.erase(|label| scope.shared_labels.contains(label));
            self.erasure.events += u64::from(*event != before);
            self.erased_entries.insert(index);
            self.repeats.extend(scope.trace.repeats.get(&index));
            if let Some(Recorded { verdict: Verdict::Refused(refusal), .. }) = &mut said {
                refusal.reason = ERASED.into();
            }
        }
        match event {
            Event::Outcome(outcome) => self.pin_systems(outcome, index)?,
            Event::Upgrade(mark) => {
                let escalations = mark.advice.iter_mut().flat_map(|it| &mut it.escalation);
                for line in mark.signals.iter_mut().chain(escalations) {
                    self.redact_output(line, index)?;
                }
            }
            // An item that only cites the issue stays, without its note on it.
            Event::IntelligenceItem(item) => {
                for cited in &mut item.evidence {
                    let id = cited.evidence_ref.rsplit('#').next();
                    if cited.evidence_type == EvidenceType::Issue
                        && scope.owns(&item.repo, [id, None], index)?
                    {
                        self.erasure.events += u64::from(cited.note.take().is_some());
                    }
                }
            }
            _ => {}
        }
        for (_, line) in said.into_iter().flat_map(|it| &mut it.outputs) {
            self.erasure.outputs += u64::from(self.redact_output(line, index)?);
        }
        Ok(())
    }

    /// Writes into an outcome the systems that it took from the text, so that it counts as it did.
    fn pin_systems(&self, outcome: &mut Outcome, index: u64) -> Result<()> {
        let issue = self.scope.issue((&outcome.repo, &outcome.issue_id), index)?;
        if issue.is_some_and(|it| it.has_assumed_systems)
            && outcome.affected_system_node_ids.is_empty()
        {
            // A later report of an attempt would inherit these from an earlier, unless it has its own.
            let own = || systems::named(&[], &outcome.files).collect();
            outcome.affected_system_node_ids =
                self.scope.trace.assumed.get(&index).cloned().unwrap_or_else(own);
        }
        Ok(())
    }

    /// Says whether that changed it.
    fn redact_output(&self, line: &mut String, index: u64) -> Result<bool> {
        let unreadable = |cause| Error::Halted(format!("an output cannot be read: {cause}"));
        let said: Output = serde_json::from_str(line).map_err(unreadable)?;
        let mut output = said.clone();
        if self.scope.owns_output(&output, index)? {
            output.erase();
        } else if let Output::Assessment(other) = &mut output {
            other.knowledge.retain(|it| !self.scope.knowledge.contains(&it.item_id));
        }
        if output != said {
            *line = json::line(&output);
        }
        Ok(output != said)
    }

    fn note_any_quote(&mut self, entry: &JournalEntry, bytes: &[u8]) {
        let (event, header) = (&entry.event, entry.event.header());
        if self.scope.has_a_title(bytes) {
            let (kind, repo, id) = (event.kind(), header.repo, header.id.unwrap_or_default());
            let own = event.issue_id().map_or(format!("{kind} {id}"), |it| format!("{repo}#{it}"));
            let elsewhere = (header.workspace != self.workspace)
                .then(|| format!(" in the workspace {}", header.workspace));
            self.quoted_by.insert(own + &elsewhere.unwrap_or_default());
        }
    }

    fn keeps(&mut self, letter: &DeadLetter) -> Result<bool> {
        let clues = Clues::of(letter, self.workspace);
        let index = self.scope.trace.index_at(letter.time);
        let is_theirs = clues.map_or(Ok(false), |it| it.point_to(self.scope, index))?;
        if is_theirs {
            self.erasure.dead_letters.push(letter.id.clone());
        } else if self.scope.has_a_title(&letter.bytes()) {
            self.quoted_by.insert(format!("dead letter {}", letter.id));
        }
        Ok(!is_theirs)
    }

    /// None of it depends on the present time, so that a restore which is run again writes the same.
    fn ending(&mut self, marker: Marker) -> Vec<JournalEntry> {
        let (issues, time) = (&self.scope.issues, self.latest);
        let mut entries = marker.finish(projection_version(), time);
        for entry in &mut entries {
            if let Event::Upgrade(mark) = &mut entry.event {
                mark.erased.extend(issues.keys().map(|(repo, id)| format!("{repo}#{id}")));
                // A repeat under a repository's other name is known by its content, which is now gone.
                mark.refused.append(&mut self.repeats);
            }
        }
        let mark_id = entries.first().and_then(|it| it.event.header().id).unwrap_or("").to_owned();
        let deletions = issues.iter().filter(|it| it.1.has_events).map(|((repo, issue_id), _)| {
            let deletion = IssueClosed {
                id: Some(derived_id(&[&mark_id, repo, issue_id].map(String::as_bytes))),
                workspace: self.workspace.into(),
                repo: repo.clone(),
                time: Some(time),
                issue_id: issue_id.clone(),
                deleted: true,
            };
            JournalEntry::new(deletion.into(), "erase", time)
        });
        entries.into_iter().chain(deletions).collect()
    }

    fn finish(self) -> Erasure {
        let issues = self.scope.issues.iter().map(|((repo, issue_id), issue)| ErasedIssue {
            repo: repo.clone(),
            issue_id: issue_id.clone(),
            title: issue.title.clone(),
        });
        Erasure {
            issues: issues.collect(),
            knowledge_items: self.scope.knowledge.len() as u64,
            quoted_by: self.quoted_by.into_iter().collect(),
            ..self.erasure
        }
    }
}
