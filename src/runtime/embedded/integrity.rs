//! Finds out whether a record has all that was acknowledged.

use std::fs;
use std::path::PathBuf;

use rocksdb::DBRecoveryMode;

use super::acknowledged::{Acknowledged, Extent};
use crate::runtime::config::Storage;
use crate::runtime::data_dir::DataDir;
use crate::runtime::store::{Access, Family, Layout, Position, Store, View};
use crate::runtime::upgrade::{FIRST_VERSION, refuse_newer};
use crate::runtime::{Error, Result};
use crate::text::count;

/// Where the record keeps its own [`Extent`], which is written with each batch.
pub const EXTENT_KEY: &[u8] = b"extent";
/// Nothing in these is ever overwritten or deleted. Each has one empty key besides its records.
pub const FAMILIES: [Family; 3] = [Family::Journal, Family::Effects, Family::DeadLetters];

fn counts(extent: &Extent) -> [u64; 3] {
    [extent.entries, extent.effects, extent.letters]
}

/// Says that damage was met in reading, so that each later start reads everything and refuses too.
fn damage_mark(directory: &DataDir) -> PathBuf {
    directory.path().join("damaged")
}

fn damaged(directory: &DataDir, loss: String) -> Error {
    Error::Damaged { directory: directory.path().display().to_string(), loss }
}

/// As [`explain`], for damage that opening the record does not show.
pub fn blame(directory: &DataDir, error: Error) -> Error {
    if error.is_corruption() {
        let _ = fs::write(damage_mark(directory), "");
    }
    explain(directory, error)
}

/// Turns corruption that RocksDB reports into an error that says what to do.
fn explain(directory: &DataDir, error: Error) -> Error {
    if !error.is_corruption() {
        return error;
    }
    let acknowledged = Acknowledged::read(&directory.acknowledged_path()).ok().flatten();
    let events = acknowledged.map(|it| format!(" of {}", count(it.entries, "event")));
    damaged(
        directory,
        format!("its record{} cannot all be read ({error})", events.unwrap_or_default()),
    )
}

pub fn stored_extent(view: &View) -> Result<Option<Extent>> {
    let stored = view.value(Family::Positions, EXTENT_KEY)?;
    Ok(stored.and_then(|it| serde_json::from_slice(&it).ok()))
}

/// Opens the record for reading, and gives its extent. Unless damage has been met before, it reads
/// only the tables' totals and the write-ahead log.
pub fn open_checked(directory: &DataDir, storage: &Storage) -> Result<(Store, Extent)> {
    let (path, counted_in) = (directory.record_path(), directory.acknowledged_path());
    let acknowledged = Acknowledged::read(&counted_in).map_err(Error::file(&counted_in))?;
    acknowledged.map_or(Ok(()), |it| refuse_newer(it.version, "the data directory"))?;
    if !path.exists() {
        let held = acknowledged.map(|it| format!(", which held {},", count(it.entries, "event")));
        return Err(damaged(
            directory,
            format!("{}{} is gone", path.display(), held.unwrap_or_default()),
        ));
    }
    // With a count to hold it to, whatever follows a fault in the log can be seen not to have been
    // acknowledged. Format 1 has none, so there only an unfinished last record may be dropped.
    let recovery = match acknowledged {
        Some(_) => DBRecoveryMode::PointInTime,
        None => DBRecoveryMode::TolerateCorruptedTailRecords,
    };
    let check = || {
        let store = Store::open(&path, Layout::Record, Access::Read(recovery), storage)?;
        let extent = check_counts(directory, &store, acknowledged)?;
        Ok((store, extent))
    };
    let checked = check().map_err(|error| explain(directory, error))?;
    let _ = fs::remove_file(damage_mark(directory));
    Ok(checked)
}

fn check_counts(
    directory: &DataDir,
    store: &Store,
    acknowledged: Option<Extent>,
) -> Result<Extent> {
    let view = store.latest();
    let Some(stored) = stored_extent(&view)? else {
        return check_format_1(directory, &view, acknowledged);
    };
    refuse_newer(stored.version, "the data directory")?;
    let Some(acknowledged) = acknowledged else {
        let (file, events) = (directory.acknowledged_path(), count(stored.entries, "event"));
        return Err(damaged(
            directory,
            format!(
                "{} is missing or unreadable, so nothing shows that its {events} are all",
                file.display()
            ),
        ));
    };
    let expected = counts(&stored.max(acknowledged));
    let estimated =
        FAMILIES.map(|it| store.estimated_keys(it).and_then(|keys| keys.checked_sub(1)));
    if estimated != expected.map(Some) || damage_mark(directory).exists() {
        compare(directory, count_by_reading(&view)?, expected)?;
    }
    Ok(stored)
}

/// Such a store kept only the position of its projections, which was the journal's end.
fn check_format_1(
    directory: &DataDir,
    view: &View,
    acknowledged: Option<Extent>,
) -> Result<Extent> {
    if directory.sizes_in_record("log").is_empty() {
        let loss = "its write-ahead log is gone, with any events that were only there";
        return Err(damaged(directory, loss.into()));
    }
    let found @ [_, effects, _] = count_by_reading(view)?;
    let extent = format_1_extent(view, effects)?;
    let extent = acknowledged.map_or(extent, |it| it.max(extent));
    compare(directory, found, counts(&extent)).map(|()| extent)
}

pub fn format_1_extent(view: &View, effects: u64) -> Result<Extent> {
    let entries = view.next_offset(0)?.max(view.end(Family::Journal)?);
    let letters = view.end(Family::DeadLetters)?;
    Ok(Extent { entries, processed: entries, effects, letters, version: FIRST_VERSION })
}

/// Reads every record, which checks its checksum.
pub fn scrub(directory: &DataDir, view: &View) -> Result<()> {
    let check = || {
        let found = count_by_reading(view)?;
        stored_extent(view)?.map_or(Ok(()), |it| compare(directory, found, counts(&it)))
    };
    check().map_err(|error| blame(directory, error))
}

fn count_by_reading(view: &View) -> Result<[u64; 3]> {
    let mut counts = [0; 3];
    for (family, count) in FAMILIES.into_iter().zip(&mut counts) {
        for entry in view.entries(family, &Position::embedded(0).key()) {
            *count += entry.map(|_| 1)?;
        }
    }
    Ok(counts)
}

fn compare(directory: &DataDir, found: [u64; 3], expected: [u64; 3]) -> Result<()> {
    describe_loss(found, expected).map_or(Ok(()), |loss| Err(damaged(directory, loss)))
}

/// What is missing, from the counts of entries, effects and dead letters.
pub fn describe_loss(found: [u64; 3], expected: [u64; 3]) -> Option<String> {
    let [events, effects, letters] = [0, 1, 2].map(|it| expected[it].saturating_sub(found[it]));
    let losses = [
        (events, format!("{events} of its {}", count(expected[0], "acknowledged event"))),
        (effects, format!("the outputs or verdicts of {}", count(effects, "event"))),
        (letters, count(letters, "dead letter")),
    ];
    let losses = Vec::from_iter(losses.into_iter().filter(|it| it.0 > 0).map(|it| it.1));
    (!losses.is_empty()).then(|| format!("it lacks {}", losses.join(", and ")))
}
