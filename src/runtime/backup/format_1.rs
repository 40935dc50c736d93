//! A backup of format 1 has no outputs, so they are worked out again, by today's rules. Which events
//! were refused is read from its dead letters.

use std::fs::File;
use std::io::{BufWriter, Read, Seek};

use super::file::{self, Item, Reader, Writer};
use crate::events::JournalEntry;
use crate::processors::Verdict;
use crate::processors::upgrades::Precedent;
use crate::runtime::config::Storage;
use crate::runtime::engine::{Engine, WriteTransaction};
use crate::runtime::journal::Recorded;
use crate::runtime::refusals::Refusals;
use crate::runtime::sequencer::refused_entry;
use crate::runtime::upgrade::{FIRST_VERSION, panic_refusal};
use crate::runtime::{Error, Result};

/// The same backup in the current format, in a temporary file.
pub fn convert(old: &mut Reader<impl Read + Seek>) -> Result<Reader<File>> {
    let failed = |cause| Error::file(&std::env::temp_dir())(cause);
    let file = tempfile::tempfile().map_err(failed)?;
    let mut writer = Writer::new(BufWriter::new(&file), FIRST_VERSION).map_err(failed)?;
    let (engine, mut refusals) = (Engine::scratch(&Storage::default(), 0)?, Refusals::default());
    old.each(|item| {
        if let Item::Letter(letter) = item {
            writer.line(&letter.to_json()).map_err(failed)?;
            refusals.add(letter);
        }
        Ok(())
    })?;
    old.each(|item| {
        let Item::Processed(entry, _) = item else {
            return Ok(());
        };
        let refusal = refusals.take(&entry);
        let precedent = if refusal.is_some() { Precedent::Refused } else { Precedent::Taken };
        let mut transaction = engine.begin().careful(true);
        let mut said = decide(&mut transaction, &entry, &precedent)?;
        match (refusal, said.refusal()) {
            (Some(refusal), _) => said.verdict = Verdict::Refused(refusal),
            (None, Some(panic)) => {
                writer.line(&refused_entry(&entry, panic).to_json()).map_err(failed)?
            }
            (None, None) => {}
        }
        file::processed_lines(&entry.encode(), &said, &mut |line| writer.line(line))
            .map_err(failed)?;
        transaction.defer_flush()
    })?;
    writer.finish().map_err(failed)?;
    Ok(Reader(file))
}

fn decide(
    transaction: &mut WriteTransaction,
    entry: &JournalEntry,
    precedent: &Precedent,
) -> Result<Recorded> {
    match transaction.observe(entry, precedent) {
        Err(Error::Panicked { message, .. }) => {
            Ok(Recorded { verdict: Verdict::Refused(panic_refusal(&message)), outputs: Vec::new() })
        }
        effect => Ok(Recorded::of(&effect?)),
    }
}
