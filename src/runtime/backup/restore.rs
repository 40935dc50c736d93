//! Fills a log from a backup: first what was processed, then the directives about that, then the rest.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Seek};

use super::file::{Item, Reader};
use super::{Backup, Contents, format_1};
use crate::events::{DeadLetter, Event, JournalEntry, Timestamp};
use crate::runtime::journal::Recorded;
use crate::runtime::rerun::read_records;
use crate::runtime::upgrade::{FIRST_VERSION, Marker};
use crate::runtime::{
    Cursor, Error, Log, Progress, Result, Stream, batch_is_full, projection_version,
};

impl<F: Read + Seek> Backup<F> {
    /// Fills a log that is empty, or that holds only the start of this backup, as one does whose
    /// restore was interrupted. Gives what it added of the backup's own contents.
    /// `begin` is called before the first write.
    pub fn restore(
        &mut self,
        log: &dyn Log,
        begin: &dyn Fn() -> Result<()>,
        progress: Progress,
    ) -> Result<Contents> {
        let total = self.contents.events;
        match self.version {
            Some(version) => Plan::new(&mut self.reader, version)?.run(log, begin, total, progress),
            None => Plan::new(&mut format_1::convert(&mut self.reader)?, FIRST_VERSION)?
                .run(log, begin, total, progress),
        }
    }
}

/// What a restore writes next.
enum Step {
    Adopt(JournalEntry, Recorded),
    /// A directive, and whether the backup has it.
    Direct(JournalEntry, bool),
    Process(JournalEntry),
}

impl Step {
    fn entry(&self) -> &JournalEntry {
        let (Self::Adopt(entry, _) | Self::Direct(entry, _) | Self::Process(entry)) = self;
        entry
    }
}

struct Plan<'a, F> {
    reader: &'a mut Reader<F>,
    /// The directives that were waiting, and then the marks of this upgrade if it is one.
    directives: Vec<(JournalEntry, bool)>,
}

/// Each workspace's entries so far: how many, and their digest.
#[derive(Default)]
struct Digests(HashMap<String, (u64, blake3::Hasher)>);

impl Digests {
    fn add(&mut self, entry: &JournalEntry) {
        let (count, digest) = self.0.entry(entry.event.header().workspace.into()).or_default();
        digest.update(&entry.encode());
        *count += 1;
    }

    fn count(&self, entry: &JournalEntry) -> u64 {
        self.0.get(entry.event.header().workspace).map_or(0, |it| it.0)
    }
}

impl<'a, F: Read + Seek> Plan<'a, F> {
    fn new(reader: &'a mut Reader<F>, version: u32) -> Result<Self> {
        let (mut marker, mut processed) = (Marker::default(), Digests::default());
        let (mut directives, mut latest) = (Vec::new(), Timestamp::default());
        reader.each(|item| {
            match item {
                Item::Processed(entry, _) => {
                    marker.note_directive(&entry.event);
                    processed.add(&entry);
                    latest = latest.max(entry.arrived_at);
                }
                Item::Waiting(entry) if entry.event.is_a_directive() => {
                    marker.note_directive(&entry.event);
                    directives.push((entry, true));
                }
                _ => {}
            }
            Ok(())
        })?;
        // An entry that is waiting gets another index here, and is set aside again if it must be.
        directives.retain(|(directive, _)| {
            !matches!(&directive.event, Event::SetAside(it) if it.entry >= processed.count(directive))
        });
        if version < projection_version() {
            reader.each(|item| {
                if let Item::Processed(entry, said) = item {
                    marker.note_entry(&entry, said);
                }
                Ok(())
            })?;
            // Not the present time, so that a restore that is run again writes the same marks.
            directives.extend(marker.finish(version, latest).into_iter().map(|it| (it, false)));
        }
        Ok(Self { reader, directives })
    }

    fn each_step(&mut self, mut take: impl FnMut(Step) -> Result<()>) -> Result<()> {
        self.reader.each(|item| match item {
            Item::Processed(entry, said) => take(Step::Adopt(entry, said)),
            _ => Ok(()),
        })?;
        for (directive, is_in_the_backup) in &self.directives {
            take(Step::Direct(directive.clone(), *is_in_the_backup))?;
        }
        let rest = self.reader.each(|item| match item {
            Item::Waiting(entry) if !entry.event.is_a_directive() => take(Step::Process(entry)),
            _ => Ok(()),
        });
        rest.map(drop)
    }

    fn run(
        mut self,
        log: &dyn Log,
        begin: &dyn Fn() -> Result<()>,
        total: u64,
        progress: Progress,
    ) -> Result<Contents> {
        let present = self.present_in(log)?;
        begin()?;
        let (mut seen, mut added, mut done) = (Digests::default(), Contents::default(), 0);
        let (mut adopted, mut appended, mut bytes) = (Vec::new(), Vec::new(), 0);
        let write = |adopted: &mut Vec<_>, appended: &mut Vec<_>| {
            if !adopted.is_empty() {
                log.adopt(&std::mem::take(adopted))?;
            }
            if appended.is_empty() { Ok(()) } else { log.append(&std::mem::take(appended), &[]) }
        };
        self.each_step(|step| {
            done += 1;
            seen.add(step.entry());
            if seen.count(step.entry()) <= present.count(step.entry()) {
                return Ok(());
            }
            added.events += u64::from(!matches!(step, Step::Direct(_, false)));
            bytes += step.entry().encode().len();
            match step {
                Step::Adopt(entry, said) => {
                    bytes += said.outputs.iter().map(|it| it.1.len()).sum::<usize>();
                    adopted.push((entry, said));
                }
                // All are written at once, since nothing may be processed with only some of them.
                Step::Direct(directive, _) => {
                    appended.push(directive);
                    return Ok(());
                }
                Step::Process(entry) => appended.push(entry),
            }
            if batch_is_full(adopted.len() + appended.len(), bytes) {
                bytes = 0;
                write(&mut adopted, &mut appended)?;
                progress(done.min(total), total);
            }
            Ok(())
        })?;
        write(&mut adopted, &mut appended)?;
        progress(total, total);
        Ok(Contents { dead_letters: self.restore_letters(log)?, ..added })
    }

    fn restore_letters(&mut self, log: &dyn Log) -> Result<u64> {
        // Processing the entries that were waiting has made the letters of those that it refuses.
        let mut known = HashSet::new();
        log.read(Stream::DeadLetters, &mut Cursor::default(), &mut |line| {
            known.insert(serde_json::from_str::<DeadLetter>(line).map(|it| (it.id, it.time))?);
            Ok(())
        })?;
        let (mut letters, mut added, mut bytes) = (Vec::new(), 0, 0);
        self.reader.each(|item| {
            if let Item::Letter(letter) = item
                && !known.contains(&(letter.id.clone(), letter.time))
            {
                (added, bytes) = (added + 1, bytes + letter.payload.len());
                letters.push(letter);
            }
            if batch_is_full(letters.len(), bytes) {
                bytes = 0;
                log.append(&[], &std::mem::take(&mut letters))?;
            }
            Ok(())
        })?;
        log.append(&[], &letters).map(|()| added)
    }

    /// What the log has already, provided that it is the start of what this would write.
    fn present_in(&mut self, log: &dyn Log) -> Result<Digests> {
        let (mut present, mut start) = (Digests::default(), Digests::default());
        read_records(log, |record| {
            present.add(&JournalEntry::decode(record).map_err(Error::Halted)?);
            Ok(())
        })?;
        if present.0.is_empty() {
            return Ok(present);
        }
        self.each_step(|step| {
            if start.count(step.entry()) < present.count(step.entry()) {
                start.add(step.entry());
            }
            Ok(())
        })?;
        let differs = |name: &String| {
            start.0.get(name).is_none_or(|it| it.1.finalize() != present.0[name].1.finalize())
        };
        match present.0.keys().filter(|it| differs(it)).min() {
            Some(name) => Err(Error::Halted(format!(
                "the log has events in the workspace {name:?} that the backup does not, so nothing was restored; name another --data-dir or kafka.topic_prefix"
            ))),
            None => Ok(present),
        }
    }
}
