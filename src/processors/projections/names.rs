//! Turns keys into bytes and back. Each workspace numbers the names in its keys as it first writes them.

use serde::{Deserialize, Serialize};

use super::key::{self, Decoded, Encoding, Part, columns::*};
use super::{Projections, Result, StoreError, TableInfo, Usage, decode, workspace_of};

const NUMBERS: TableInfo = TableInfo::new::<(Text,)>("name-numbers", Usage::History, 0);
/// The row with the number 0 holds how many numbers have been given.
const NAMES: TableInfo = TableInfo::new::<(Number,)>("names", Usage::History, 1);
/// The tables that belong to no processor.
pub const NAME_TABLES: [TableInfo; 2] = [NUMBERS, NAMES];

/// Stands for a name inside a row, as it would in a key. It keeps a row of many names small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NameId(pub(super) u64);

/// What to do about a name that has no number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NewName {
    Number,
    /// No row can have such a name in its key, so a read can stop there.
    Stop,
}

impl Projections<'_> {
    /// Makes `cache.key` the stored form of a key or a prefix. False if it stopped at a name.
    pub(super) fn set_key<'p>(
        &mut self,
        table: &TableInfo,
        parts: impl Iterator<Item = Part<'p>>,
        new_name: NewName,
    ) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.cache.key);
        bytes.clear();
        bytes.push(table.id);
        let mut parts = parts.zip(table.columns);
        if table.usage == Usage::Deadlines
            && let Some((Part::Number(due), _)) = parts.next()
        {
            bytes.extend(due.to_be_bytes());
        }
        key::write_text(&mut bytes, self.workspace);
        for part in parts {
            match part {
                (Part::Text(name), Encoding::Interned) => match self.number_of(name, new_name)? {
                    Some(number) => bytes = postcard::to_extend(&number, bytes).expect("a number"),
                    None => {
                        self.cache.key = bytes;
                        return Ok(false);
                    }
                },
                (Part::Text(text), _) => key::write_text(&mut bytes, text),
                (Part::Number(number), _) => bytes.extend(number.to_be_bytes()),
                (Part::Segments(all), _) => {
                    all.iter().for_each(|it| key::write_text(&mut bytes, it))
                }
                (Part::Absent, _) => break,
            }
        }
        self.cache.key = bytes;
        Ok(true)
    }

    /// The parts of a stored key of this workspace.
    pub fn decode_key(&mut self, table: &TableInfo, stored: &[u8]) -> Result<Vec<Decoded>> {
        let unreadable = || StoreError(format!("a key of {} cannot be read", table.name));
        let (_, span) = workspace_of(stored).ok_or_else(unreadable)?;
        let bytes = [&stored[1..table.usage.lead()], &stored[span.start.len()..]].concat();
        let (mut rest, mut parts) = (&bytes[..], Vec::with_capacity(table.columns.len()));
        for column in table.columns {
            let part = match column {
                Encoding::Text => key::read_text(&mut rest).map(Decoded::Text),
                Encoding::Interned => {
                    let number;
                    (number, rest) = postcard::take_from_bytes(rest).map_err(|_| unreadable())?;
                    self.name_of(number)?.map(Decoded::Text)
                }
                Encoding::Number => rest.split_first_chunk().map(|(number, after)| {
                    rest = after;
                    Decoded::Number(u64::from_be_bytes(*number))
                }),
                Encoding::Segments => {
                    let segments = std::iter::from_fn(|| key::read_text(&mut rest));
                    Some(Decoded::Segments(segments.collect()))
                }
            };
            parts.push(part.ok_or_else(unreadable)?);
        }
        Ok(parts)
    }

    /// The name that now stands for the same rows. `None` if no key has had it.
    pub fn present_name(&mut self, name: &str) -> Result<Option<String>> {
        self.number_of(name, NewName::Stop)?.map_or(Ok(None), |number| self.name_of(number))
    }

    /// Makes both names stand for the rows of `old`, or for those of `new` if `old` has none. Keys
    /// hold only the number, so no row moves.
    pub fn rename(&mut self, old: &str, new: &str) -> Result<()> {
        let number = match self.number_of(old, NewName::Stop)? {
            None => self.number_of(new, NewName::Number)?,
            known => known,
        };
        let number = number.expect("a new name was numbered");
        self.put_name_row(&NAMES, Part::Number(number), new)?;
        for name in [old, new] {
            self.put_name_row(&NUMBERS, Part::Text(name), &number)?;
        }
        self.cache.forget_names();
        Ok(())
    }

    /// Frees a former name, so that it can stand for other rows.
    pub fn release_name(&mut self, name: &str) -> Result<()> {
        self.set_key(&NUMBERS, std::iter::once(Part::Text(name)), NewName::Stop)?;
        self.cache.change_at_key(None);
        self.cache.forget_names();
        Ok(())
    }

    /// `None` if no row has had the name.
    pub fn name_id(&mut self, name: &str) -> Result<Option<NameId>> {
        Ok(self.number_of(name, NewName::Stop)?.map(NameId))
    }

    pub fn name(&mut self, NameId(number): NameId) -> Result<String> {
        self.name_of(number)?.ok_or_else(|| StoreError(format!("no name has the number {number}")))
    }

    pub(super) fn number_of(&mut self, name: &str, new_name: NewName) -> Result<Option<u64>> {
        let number = match self.cache.number_of(name) {
            Some(known) => known,
            None => {
                let stored = self.name_row(&NUMBERS, Part::Text(name))?;
                self.cache.remember_name(name, stored);
                stored
            }
        };
        if number.is_some() || new_name == NewName::Stop {
            return Ok(number);
        }
        let number = self.name_row::<u64>(&NAMES, Part::Number(0))?.unwrap_or(0) + 1;
        self.put_name_row(&NAMES, Part::Number(0), &number)?;
        self.put_name_row(&NAMES, Part::Number(number), name)?;
        self.put_name_row(&NUMBERS, Part::Text(name), &number)?;
        self.cache.remember_name(name, Some(number));
        Ok(Some(number))
    }

    fn name_of(&mut self, number: u64) -> Result<Option<String>> {
        if let Some(known) = self.cache.names.names.get(&number) {
            return Ok(Some(known.to_string()));
        }
        let stored: Option<String> = self.name_row(&NAMES, Part::Number(number))?;
        if let Some(name) = &stored {
            self.cache.remember_name(name, Some(number));
            self.cache.names.names.insert(number, name.as_str().into());
        }
        Ok(stored)
    }

    fn name_row<T: serde::de::DeserializeOwned>(
        &mut self,
        table: &TableInfo,
        key: Part,
    ) -> Result<Option<T>> {
        self.set_key(table, std::iter::once(key), NewName::Stop)?;
        self.stored(table)?.map(|bytes| decode(table, &bytes)).transpose()
    }

    fn put_name_row(
        &mut self,
        table: &TableInfo,
        key: Part,
        row: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        self.set_key(table, std::iter::once(key), NewName::Stop)?;
        let row = postcard::to_extend(row, Vec::new()).expect("rows are plain data");
        self.cache.change_at_key(Some(row));
        Ok(())
    }
}
