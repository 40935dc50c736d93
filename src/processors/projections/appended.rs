//! Rows that were put in one table, which nothing has read since.
//!
//! Most rows of history are written and not read for long. In one buffer they take less memory
//! than in a sorted map, and no allocation each.

use super::AnyRow;

pub(super) struct Appended {
    pub table: u8,
    bytes: Vec<u8>,
    /// Where each row's key starts, where its value starts, and where that ends.
    rows: Vec<[usize; 3]>,
}

impl Appended {
    pub fn new(table: u8) -> Self {
        Self { table, bytes: Vec::new(), rows: Vec::new() }
    }

    pub fn push(&mut self, key: &[u8], row: &impl AnyRow) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        self.bytes = row.append_to(std::mem::take(&mut self.bytes));
        self.rows.push([start, start + key.len(), self.bytes.len()]);
    }

    pub fn bytes(&self) -> usize {
        self.bytes.capacity() + self.rows.capacity() * size_of::<[usize; 3]>()
    }

    /// In order of key. Of two with the same key, the later comes last.
    pub fn for_each(mut self, mut take: impl FnMut(&[u8], &[u8])) {
        self.rows.sort_by_key(|&[start, value, _]| &self.bytes[start..value]);
        for [start, value, end] in self.rows {
            take(&self.bytes[start..value], &self.bytes[value..end]);
        }
    }
}
