//! Erases issues' text: takes a backup, and makes from it another that lacks the text. Restoring that
//! one gives a log in which the text has never been.

mod ending;
mod letters;
mod related;
mod rewrite;
mod scope;
mod trace;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use serde::Serialize;

use super::file::{Item, Reader};
use super::{Backup, Contents};
use crate::events::{Event, JournalEntry};
use crate::runtime::config::Storage;
use crate::runtime::journal::Recorded;
use crate::runtime::{Error, Log, Result};
use scope::Scope;
use trace::Trace;

/// What an erasure removes, and what it leaves.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Erasure {
    pub issues: Vec<ErasedIssue>,
    /// How many events lose text.
    pub events: u64,
    /// How many outputs do, including other issues' that cite its knowledge.
    pub outputs: u64,
    /// The ids of the dead letters that go whole.
    pub dead_letters: Vec<String>,
    /// How many knowledge items go, or lose what these issues added to them.
    pub knowledge_items: u64,
    /// The paths and other systems that were found in the text and have counts. They stay.
    pub counted_systems: BTreeSet<String>,
    /// The other issues and pull requests that repeat one of the titles, and the pull requests that
    /// name one of the issues. They stay.
    pub related_issues: BTreeSet<String>,
    /// The ids of the events and dead letters of no issue that repeat one of the titles, and of the
    /// knowledge that cites one of the issues. They stay.
    pub related_records: BTreeSet<String>,
    /// How many dead letters stay because nothing tells whose they are.
    pub unattributed_letters: u64,
    /// What the log held when it was read.
    #[serde(skip)]
    pub read: Contents,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ErasedIssue {
    pub repo: String,
    pub issue_id: String,
    /// Its latest, so that a person can see that it is the right issue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

/// What to erase.
pub struct Targets<'a> {
    pub workspace: &'a str,
    /// That of an issue which is named by its id alone, if it is not evident.
    pub repo: Option<&'a str>,
    /// Each is `ID` or `OWNER/NAME#ID`.
    pub issues: &'a [String],
    /// The ids of events and dead letters that name no issue.
    pub records: &'a [String],
}

impl Erasure {
    /// Works out an erasure, and changes nothing. The backup is the log as it would be left, in a file
    /// with no name in `directory`. The inner error says which target is wrong.
    pub fn prepare(
        log: &dyn Log,
        targets: &Targets,
        directory: &Path,
        storage: &Storage,
    ) -> Result<Result<(Self, Backup<File>), String>> {
        let unnamed_file = || tempfile::tempfile_in(directory).map_err(Error::file(directory));
        let (old, new) = (unnamed_file()?, unnamed_file()?);
        let read = super::write(log, BufWriter::new(&old))?;
        let mut source = Source::new(old, targets.workspace)?;
        let trace = Trace::of(&mut source, storage)?;
        let scope = match Scope::find(&mut source, trace, targets)? {
            Ok(scope) => scope,
            Err(fault) => return Ok(Err(fault)),
        };
        let erasure = rewrite::rewrite(&mut source, &scope, BufWriter::new(&new))?;
        Ok(Ok((Self { read, ..erasure }, Backup::open(new)?)))
    }
}

/// The backup that is erased from.
struct Source<'a> {
    reader: Reader<File>,
    workspace: &'a str,
    /// The workspace's marks of upgrades and decisions to set an entry aside.
    directives: Vec<Event>,
}

/// A record of the backup.
enum Record {
    /// An entry with its index if it is of the workspace, and what it did if it has been processed.
    Entry(Option<u64>, Box<JournalEntry>, Option<Recorded>),
    Letter(crate::events::DeadLetter),
}

impl<'a> Source<'a> {
    fn new(backup: File, workspace: &'a str) -> Result<Self> {
        let mut source = Self { reader: Reader(backup), workspace, directives: Vec::new() };
        let mut directives = Vec::new();
        source.each_entry(|_, JournalEntry { event, .. }| {
            let is_one = matches!(event, Event::Upgrade(_) | Event::SetAside(_));
            directives.extend(is_one.then_some(event));
            Ok(())
        })?;
        Ok(Self { directives, ..source })
    }

    fn each(&mut self, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let mut indices = 0..;
        let read = self.reader.each(|item| {
            let (entry, said) = match item {
                Item::Processed(entry, said) => (entry, Some(said)),
                Item::Waiting(entry) => (entry, None),
                Item::Letter(letter) => return take(Record::Letter(letter)),
            };
            let is_own = entry.event.header().workspace == self.workspace;
            take(Record::Entry(is_own.then(|| indices.next()).flatten(), entry.into(), said))
        });
        read.map(drop)
    }

    /// The workspace's entries, each with its index.
    fn each_entry(&mut self, mut take: impl FnMut(u64, JournalEntry) -> Result<()>) -> Result<()> {
        self.each(|record| match record {
            Record::Entry(Some(index), entry, _) => take(index, *entry),
            _ => Ok(()),
        })
    }
}
