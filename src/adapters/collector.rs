//! What the adapters have made of one input so far.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{Options, Piece, Record, Warning, pulls};
use crate::events::{Event, Refusal, Timestamp, limits};

/// So that an input with endless oddities takes bounded memory.
const WARNINGS: usize = 100;

pub struct Collector<'a> {
    pub options: &'a Options,
    /// The place being read, such as `issues.json:12`.
    pub source: String,
    pub pieces: Vec<Piece>,
    /// Issues from GitHub that came as a bare list, which cannot say whether it is whole.
    pub listed_issues: usize,
    /// By issue, what the start of a pipeline said that its end may not.
    pub runs_started: HashMap<String, Map<String, Value>>,
    /// Whether the input has turned out to be one, so that no more of it may be kept.
    pub is_an_agents_log: bool,
    /// Kept to the end of the input, which may list a revert before what it undoes.
    pub merged: Vec<pulls::Merged>,
    /// Kept to the end too, since a value is judged by those that came before it.
    measurements: Vec<(Option<Timestamp>, Piece)>,
    /// The ids of the `rename` events that the input has given.
    pub identified: HashSet<String>,
    warned: HashSet<String>,
}

impl<'a> Collector<'a> {
    pub fn new(options: &'a Options, source: &str) -> Self {
        Self {
            options,
            source: source.to_owned(),
            pieces: Vec::new(),
            listed_issues: 0,
            runs_started: HashMap::new(),
            is_an_agents_log: false,
            merged: Vec::new(),
            measurements: Vec::new(),
            identified: HashSet::new(),
            warned: HashSet::new(),
        }
    }

    pub fn add(&mut self, event: impl Into<Event>) {
        self.pieces.push(Piece::Record(Record::of(&self.source, event)));
    }

    /// Adds an event of a series. It is given once they have been [sorted](Self::sort_measurements).
    pub fn measure(&mut self, event: impl Into<Event>) {
        let event = event.into();
        self.measurements
            .push((event.header().time, Piece::Record(Record::of(&self.source, event))));
    }

    /// Gives those so far, in order of time.
    pub fn sort_measurements(&mut self) {
        self.measurements.sort_by_key(|it| it.0);
        self.pieces.extend(self.measurements.drain(..).map(|it| it.1));
    }

    /// All that is left to give once the input has ended.
    pub fn finish(mut self) -> Vec<Piece> {
        self.sort_measurements();
        pulls::reverts_by_title(&std::mem::take(&mut self.merged)).for_each(|it| self.add(it));
        self.pieces
    }

    /// Passes a record on to be read as one of Portent's own events.
    pub fn pass(&mut self, payload: Vec<u8>) {
        self.keep(payload, None);
    }

    pub fn refuse(&mut self, payload: impl Into<Vec<u8>>, fault: Refusal) {
        self.keep(payload.into(), Some(fault));
    }

    fn keep(&mut self, mut payload: Vec<u8>, fault: Option<Refusal>) {
        // One byte over is enough to have it refused, or marked as cut.
        payload.truncate(limits::RECORD_BYTES + 1);
        self.pieces.push(Piece::Record(Record { source: self.source.clone(), payload, fault }));
    }

    /// Says something once for the whole input.
    pub fn warn(&mut self, message: impl Into<String>) {
        let message = message.into();
        if self.warned.len() < WARNINGS && self.warned.insert(message.clone()) {
            self.pieces.push(Piece::Warning(Warning { source: self.source.clone(), message }));
        }
    }

    pub fn warn_of_pages(&mut self, evidence: &str) {
        self.warn(format!("this is one page of several: {evidence}"));
    }

    /// Reads the entries of a page. One that is refused takes no other with it.
    pub fn each<'v>(
        &mut self,
        entries: impl IntoIterator<Item = &'v Value>,
        mut read: impl FnMut(&Value, &mut Self) -> Result<(), Refusal>,
    ) {
        let page = self.source.clone();
        for (nth, entry) in (1..).zip(entries) {
            self.source = format!("{page}, entry {nth}");
            if let Err(fault) = read(entry, self) {
                self.refuse(entry.to_string(), fault);
            }
        }
        self.source = page;
    }
}
