//! A log as one file, the same for both kinds, so that a backup also moves a log between them.
//!
//! It is lines of text: a header, each journal record in Base64, each dead letter as JSON, and a
//! digest of all that. Everything else follows from those by replay.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::{Cursor, Error, Log, Progress, Result, Stream, batch_is_full};
use crate::events::{DeadLetter, JournalEntry, limits};

const HEADER: &str = "portent backup 1";
const FOOTER: &str = "blake3 ";
/// A dead letter's escapes can more than double a record.
const LINE_BYTES: u64 = 8 * limits::RECORD_BYTES as u64;

/// What a backup holds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub events: u64,
    pub dead_letters: u64,
}

/// Writes all of a log. Each workspace is as it was at one moment.
pub fn write(log: &dyn Log, mut file: impl Write) -> Result<Contents> {
    let (mut digest, mut contents) = (blake3::Hasher::new(), Contents::default());
    let mut write = |line: &str| writeln!(digest, "{line}").and_then(|()| writeln!(file, "{line}"));
    write(HEADER).map_err(Error::Sink)?;
    for (stream, count) in
        [(Stream::Entries, &mut contents.events), (Stream::DeadLetters, &mut contents.dead_letters)]
    {
        log.read(stream, &mut Cursor::default(), &mut |line| write(line).map(|()| *count += 1))?;
    }
    writeln!(file, "{FOOTER}{}", digest.finalize())
        .and_then(|()| file.flush())
        .map_err(Error::Sink)?;
    Ok(contents)
}

enum Item {
    Entry(Box<JournalEntry>),
    Letter(DeadLetter),
}

fn item(line: &str) -> Result<Item, String> {
    if line.starts_with('{') {
        return serde_json::from_str(line).map(Item::Letter).map_err(|it| it.to_string());
    }
    JournalEntry::decode(&BASE64_STANDARD.decode(line).map_err(|it| it.to_string())?)
        .map(|it| Item::Entry(it.into()))
}

/// A backup that has been read through once, and found whole.
pub struct Backup<F> {
    file: F,
    pub contents: Contents,
}

/// Each workspace's entries so far: how many, and their digest.
type Tally = HashMap<String, (u64, blake3::Hasher)>;

fn tally(tally: &mut Tally, entry: &JournalEntry) -> u64 {
    let (count, digest) = tally.entry(entry.event.header().workspace.into()).or_default();
    digest.update(&entry.encode());
    *count += 1;
    *count
}

impl<F: Read + Seek> Backup<F> {
    /// The error says what is wrong with the file.
    pub fn open(file: F) -> Result<Self> {
        let (mut backup, mut contents) =
            (Self { file, contents: Contents::default() }, Contents::default());
        backup.each(|item| {
            *(if matches!(item, Item::Entry(_)) {
                &mut contents.events
            } else {
                &mut contents.dead_letters
            }) += 1;
            Ok(())
        })?;
        Ok(Self { contents, ..backup })
    }

    fn each(&mut self, mut take: impl FnMut(Item) -> Result<()>) -> Result<()> {
        self.file.rewind().map_err(|cause| Error::Halted(cause.to_string()))?;
        let (mut reader, mut digest, mut text) =
            (BufReader::new(&mut self.file), blake3::Hasher::new(), String::new());
        let mut is_ended = false;
        for number in 1.. {
            let fault =
                |cause: &dyn std::fmt::Display| Error::Halted(format!("line {number}: {cause}"));
            text.clear();
            let length = match reader.by_ref().take(LINE_BYTES).read_line(&mut text) {
                Ok(0) if digest.count() == 0 => return Err(Error::Halted("it is empty".into())),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(fault(
                        &"it is not text; a compressed backup must be unpacked first",
                    ));
                }
                read => read.map_err(|it| fault(&it))?,
            };

            match text.trim_start_matches('\u{feff}').trim() {
                _ if length == 0 => break,
                "" => continue,
                _ if is_ended => return Err(fault(&"there is more after the backup's end")),
                HEADER if digest.count() == 0 => {}
                line if digest.count() == 0 && line.starts_with("portent backup ") => {
                    return Err(fault(&"a newer Portent wrote it"));
                }
                _ if digest.count() == 0 => {
                    return Err(fault(&"it is not a backup that `portent backup` wrote"));
                }
                line if let Some(stated) = line.strip_prefix(FOOTER) => {
                    is_ended = stated == digest.finalize().to_hex().as_str();
                    is_ended.then_some(()).ok_or_else(|| {
                        fault(&"the digest does not match, so the backup has been changed")
                    })?;
                }
                line => take(
                    item(line).map_err(|it| fault(&format!("it is damaged or cut short: {it}")))?,
                )?,
            }
            digest.update(text.trim_start_matches('\u{feff}').trim().as_bytes()).update(b"\n");
        }
        is_ended.then_some(()).ok_or_else(|| Error::Halted("the backup is cut short".into()))
    }

    /// Fills a log that is empty, or that holds only the start of this backup, as one does whose
    /// restore was interrupted. Gives what it added.
    pub fn restore(&mut self, log: &dyn Log, progress: Progress) -> Result<Contents> {
        let present = self.present_in(log)?;
        let (mut seen, mut added, mut done) = (Tally::new(), Contents::default(), 0);
        let (mut entries, mut bytes, total) = (Vec::new(), 0, self.contents.events);
        self.each(|item| {
            let Item::Entry(entry) = item else {
                return Ok(());
            };
            done += 1;
            if tally(&mut seen, &entry)
                > present.get(entry.event.header().workspace).map_or(0, |it| it.0)
            {
                (added.events, bytes) = (added.events + 1, bytes + entry.encode().len());
                entries.push(*entry);
            }
            if batch_is_full(entries.len(), bytes) || done == total {
                log.append(&std::mem::take(&mut entries), &[])?;
                bytes = 0;
                progress(done, total);
            }
            Ok(())
        })?;

        // On Kafka, processing has made again the letters of the events that it refuses.
        let mut known = HashSet::new();
        log.read(Stream::DeadLetters, &mut Cursor::default(), &mut |line| {
            known.insert(serde_json::from_str::<DeadLetter>(line).map(|it| (it.id, it.time))?);
            Ok(())
        })?;
        let mut letters = Vec::new();
        self.each(|item| {
            if let Item::Letter(letter) = item
                && !known.contains(&(letter.id.clone(), letter.time))
            {
                (added.dead_letters, bytes) =
                    (added.dead_letters + 1, bytes + letter.payload.len());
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

    fn present_in(&mut self, log: &dyn Log) -> Result<Tally> {
        let (mut present, mut start) = (Tally::new(), Tally::new());
        log.read(Stream::Entries, &mut Cursor::default(), &mut |line| {
            if let Item::Entry(entry) = item(line).map_err(io::Error::other)? {
                tally(&mut present, &entry);
            }
            Ok(())
        })?;
        if present.is_empty() {
            return Ok(present);
        }
        self.each(|item| {
            let count = |tally: &Tally, workspace| tally.get(workspace).map_or(0, |it| it.0);
            if let Item::Entry(entry) = &item
                && let workspace = entry.event.header().workspace
                && count(&start, workspace) < count(&present, workspace)
            {
                tally(&mut start, entry);
            }
            Ok(())
        })?;
        match present.iter().find(|(name, own)| {
            start.get(*name).is_none_or(|it| it.1.finalize() != own.1.finalize())
        }) {
            Some((name, _)) => Err(Error::Halted(format!(
                "the log has events in the workspace {name:?} that the backup does not, so nothing was restored; name another --data-dir or kafka.topic_prefix"
            ))),
            None => Ok(present),
        }
    }
}
