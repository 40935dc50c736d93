//! Writes the backup again without the text.

use std::collections::HashSet;
use std::io::Write;

use super::ending::Ending;
use super::letters::Clues;
use super::scope::Scope;
use super::{ErasedIssue, Erasure, Record, Source, related};
use crate::adapters::links::mentions;
use crate::events::{
    DeadLetter, ERASED, Event, EvidenceType, IntelligenceItem, Outcome, Output, json,
};
use crate::processors::{Verdict, systems};
use crate::runtime::backup::file::{self, Writer};
use crate::runtime::journal::Recorded;
use crate::runtime::{Error, Result, projection_version};

pub fn rewrite(source: &mut Source, scope: &Scope, file: impl Write) -> Result<Erasure> {
    let mut ending = Ending::default();
    source.directives.iter().for_each(|it| ending.marker.note_directive(it));
    let mut rewrite = Rewrite::new(scope, source.workspace);
    let mut writer = Writer::new(file, projection_version()).map_err(Error::Sink)?;
    let mut write = |line: &str| writer.line(line);
    source.each(|record| {
        let written = match record {
            Record::Letter(letter) if rewrite.keeps(&letter)? => write(&letter.to_json()),
            Record::Letter(_) => Ok(()),
            Record::Entry(index, mut entry, mut said) => {
                if let Some(index) = index {
                    rewrite.redact(index, &mut entry.event, said.as_mut())?;
                }
                let bytes = entry.encode();
                related::note(&mut rewrite.erasure, scope, (&entry.event, index), &bytes)?;
                let written = match &said {
                    Some(said) => file::processed_lines(&bytes, said, &mut write),
                    None => write(&file::waiting_line(&bytes)),
                };
                if let Some((index, said)) = index.zip(said) {
                    ending.note(
                        scope,
                        index,
                        &entry,
                        said,
                        rewrite.erased_entries.contains(&index),
                    );
                }
                written
            }
        };
        written.map_err(Error::Sink)
    })?;
    let [processed, marks] = ending.finish(scope);
    for entry in processed {
        file::processed_lines(&entry.encode(), &Recorded::default(), &mut write)
            .map_err(Error::Sink)?;
    }
    marks
        .iter()
        .try_for_each(|it| write(&file::waiting_line(&it.encode())))
        .map_err(Error::Sink)?;
    writer.finish().map_err(Error::Sink)?;
    Ok(rewrite.erasure)
}

struct Rewrite<'a> {
    scope: &'a Scope,
    workspace: &'a str,
    erasure: Erasure,
    erased_entries: HashSet<u64>,
}

impl<'a> Rewrite<'a> {
    fn new(scope: &'a Scope, workspace: &'a str) -> Self {
        let issues = scope.issues.iter().map(|((repo, issue_id), issue)| ErasedIssue {
            repo: repo.clone(),
            issue_id: issue_id.clone(),
            title: issue.title.clone(),
        });
        let (issues, knowledge_items) = (issues.collect(), scope.knowledge.len() as u64);
        let erasure = Erasure { issues, knowledge_items, ..Erasure::default() };
        Self { scope, workspace, erasure, erased_entries: HashSet::new() }
    }

    fn redact(
        &mut self,
        index: u64,
        event: &mut Event,
        mut said: Option<&mut Recorded>,
    ) -> Result<()> {
        let is_theirs = match event {
            Event::SetAside(it) => self.erased_entries.contains(&it.entry),
            _ => self.scope.owns_event(event, index)?,
        };
        if is_theirs {
            let before = event.clone();
            event.erase(|label| self.scope.shared_labels.contains(label));
            self.erasure.events += u64::from(*event != before);
            self.erased_entries.insert(index);
            if let Some(Recorded { verdict: Verdict::Refused(refusal), .. }) = &mut said {
                refusal.reason = ERASED.into();
            }
        }
        match event {
            Event::Outcome(outcome) => self.pin_systems(outcome, index)?,
            Event::IntelligenceItem(item) => self.drop_notes(item, index)?,
            Event::Upgrade(mark) => {
                let escalations = mark.advice.iter_mut().flat_map(|it| &mut it.escalation);
                for line in mark.signals.iter_mut().chain(escalations) {
                    self.redact_output(line, index)?;
                }
            }
            _ => {}
        }
        for (_, line) in said.into_iter().flat_map(|it| &mut it.outputs) {
            self.erasure.outputs += u64::from(self.redact_output(line, index)?);
        }
        Ok(())
    }

    /// An item that only cites an issue or its finding stays, without its note on that.
    fn drop_notes(&mut self, item: &mut IntelligenceItem, index: u64) -> Result<()> {
        for cited in &mut item.evidence {
            let (reference, repo) = (&*cited.evidence_ref, &*item.repo);
            let is_theirs = match cited.evidence_type {
                EvidenceType::Finding => self.scope.owns(repo, [None, Some(reference)], index)?,
                EvidenceType::Issue => {
                    // An id may have any form, and then it stands alone or ends a link.
                    let bare = reference.rsplit(['#', '/']).next().unwrap_or_default();
                    let (repo, id) =
                        mentions(reference, repo).next().unwrap_or((repo, bare.into()));
                    self.scope.issue((repo, &id), index)?.is_some()
                        || self.scope.issue((repo, bare), index)?.is_some()
                }
                _ => false,
            };
            if is_theirs {
                self.erasure.events += u64::from(cited.note.take().is_some());
                // Its title may have been drawn from the issue. One from a finding goes with that.
                self.erasure
                    .related_records
                    .extend(item.id.clone().filter(|_| item.finding_id.is_none()));
            }
        }
        Ok(())
    }

    /// Writes into an outcome the systems that it took from the text, so that it counts as it did.
    fn pin_systems(&mut self, outcome: &mut Outcome, index: u64) -> Result<()> {
        let issue = self.scope.issue((&outcome.repo, &outcome.issue_id), index)?;
        if issue.is_some_and(|it| it.has_assumed_systems)
            && outcome.affected_system_node_ids.is_empty()
        {
            let assumed = self.scope.trace.assumed.get(&index);
            self.erasure.counted_systems.extend(assumed.into_iter().flatten().cloned());
            // A later report of an attempt would inherit these from an earlier, unless it has its own.
            let own = || systems::named(&[], &outcome.files).collect();
            outcome.affected_system_node_ids = assumed.cloned().unwrap_or_else(own);
        }
        Ok(())
    }

    /// Says whether that changed it.
    fn redact_output(&self, line: &mut String, index: u64) -> Result<bool> {
        let unreadable = |cause| Error::Halted(format!("an output cannot be read: {cause}"));
        let said: Output = serde_json::from_str(line).map_err(unreadable)?;
        let mut output = said.clone();
        let is_their_decision =
            matches!(output, Output::DecisionResult(_)) && self.erased_entries.contains(&index);
        if is_their_decision || self.scope.owns_output(&output, index)? {
            output.erase();
        } else if let Output::Assessment(other) = &mut output {
            other.knowledge.retain(|it| !self.scope.knowledge.contains(&it.item_id));
        }
        if output != said {
            *line = json::line(&output);
        }
        Ok(output != said)
    }

    fn keeps(&mut self, letter: &DeadLetter) -> Result<bool> {
        let (scope, clues) = (self.scope, Clues::of(letter, self.workspace));
        let index = scope.trace.index_at(letter.time);
        if scope.records.contains(&letter.id)
            || clues.as_ref().map_or(Ok(false), |it| it.point_to(scope, index))?
        {
            self.erasure.dead_letters.push(letter.id.clone());
            return Ok(false);
        }
        if scope.has_a_title(&letter.bytes()) {
            self.erasure.related_records.insert(letter.id.clone());
        }
        self.erasure.unattributed_letters += u64::from(clues.is_some_and(|it| it.name_nothing()));
        Ok(true)
    }
}
