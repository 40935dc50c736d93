//! Compares a replay with the output topics.

use super::cluster::Cluster;
use super::reader::Reader;
use super::streams::output_key;
use crate::runtime::engine::Recorded;
use crate::runtime::replay::Replay;
use crate::runtime::store::{Family, Position};
use crate::runtime::{Cursor, Result, Stream, Verification};

impl Cluster {
    /// Holds the replay to what consumers really got: the output topics, up to `positions`.
    pub(super) fn compare_topics(
        &self,
        reader: &Reader,
        replay: &Replay,
        positions: &[u64],
        result: &mut Verification,
    ) -> Result<()> {
        let sorted = self.sorted_outputs(reader, Stream::Outputs, &mut Cursor::default())?;
        let (emitted, replayed) = (sorted.as_ref().map(|store| store.latest()), replay.view());
        let is_replayed = |key: &[u8]| {
            let cause = Position::from_key(key);
            positions.get(cause.partition as usize).is_none_or(|&next| cause.offset < next)
        };
        let emitted = (emitted.iter().flat_map(|view| view.entries(Family::Effects, &[])))
            .filter(|entry| entry.as_ref().map_or(true, |(key, _)| is_replayed(key)));
        let replayed = replayed.entries(Family::Effects, &[]).flat_map(|entry| {
            match entry
                .and_then(|(key, value)| Ok((Position::from_key(&key), Recorded::decode(&value)?)))
            {
                Ok((cause, recorded)) => ((0..).zip(recorded.outputs))
                    .map(|(index, (_, json))| Ok((output_key(cause, index), json.into_bytes())))
                    .collect(),
                Err(error) => vec![Err(error)],
            }
        });
        let describe =
            |key: &[u8]| format!("on the topics, an output of {}", Position::from_key(key));
        result.compare((Box::new(emitted), Box::new(replayed)), describe).map(drop)
    }
}
