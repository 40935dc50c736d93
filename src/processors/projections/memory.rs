//! A store in memory.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Cache, Direction, Entries, Result, Source};

/// Committed rows that are kept in no file.
#[derive(Default)]
pub struct MemorySource(pub BTreeMap<Vec<u8>, Vec<u8>>);

impl MemorySource {
    /// Takes over the changes in `cache`.
    pub fn commit(&mut self, cache: &mut Cache) {
        cache.write_changes(|key, value| match value {
            Some(value) => _ = self.0.insert(key.into(), value.into()),
            None => _ = self.0.remove(key),
        });
        *cache = Cache::default();
    }
}

impl Source for MemorySource {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(key).cloned())
    }

    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_> {
        let entries = self.0.range(range).map(|(key, value)| Ok((key.clone(), value.clone())));
        if direction == Direction::Forward { Box::new(entries) } else { Box::new(entries.rev()) }
    }
}
