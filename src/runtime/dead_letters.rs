//! The dead letters that still wait for someone. The record keeps the others too.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Cursor, Error, Log, Record, Result, Rows, Sender, Sink, Stream, Submission};
use crate::events::{DEFAULT_WORKSPACE, DeadLetter, DeadLetterResolved, NO_REPO, Timestamp};
use crate::processors::ResolvedLetter;
use crate::processors::query::{ListResolvedLetters, Query};

/// As reading [`Stream::DeadLetters`], less those that were resubmitted with success or dismissed.
pub fn read_unresolved(log: &dyn Log, cursor: &mut Cursor, sink: Sink) -> Result<()> {
    #[derive(Deserialize)]
    struct Letter {
        id: String,
        time: Timestamp,
    }
    let workspace = DEFAULT_WORKSPACE.to_owned();
    let query = ListResolvedLetters {}.of(&workspace);
    let resolved: HashMap<_, _> =
        log.rows::<ResolvedLetter>(&query)?.into_iter().map(|it| (it.id, it.refused_at)).collect();
    log.read(Stream::DeadLetters, cursor, &mut |line| {
        let Letter { id, time } = serde_json::from_str(line)?;
        if resolved.get(&id).is_some_and(|&it| time <= it) { Ok(()) } else { sink(line) }
    })
}

/// Takes letters off the list.
pub fn resolve(log: &dyn Log, letters: &[DeadLetter]) -> Result<()> {
    let record = |letter: &DeadLetter| {
        let resolved = DeadLetterResolved {
            workspace: DEFAULT_WORKSPACE.to_owned(),
            repo: NO_REPO.to_owned(),
            letter_id: letter.id.clone(),
            refused_at: letter.time,
            ..DeadLetterResolved::default()
        };
        Record::of("dead-letters", resolved)
    };
    for batch in letters.chunks(super::BATCH_RECORDS) {
        let records = batch.iter().map(record).collect();
        let submission = Submission { records, sender: Sender::Operator, ..Submission::default() };
        if let Some(refused) = log.submit(&submission)?.refused.pop() {
            return Err(Error::Halted(refused.reason));
        }
    }
    Ok(())
}
