//! Lets the submissions that wait for the writer share one synced write.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::journal::Recorded;
use crate::runtime::sequencer::Sequenced;
use crate::runtime::{Result, batches};

#[derive(Default)]
pub struct GroupCommit(Mutex<Vec<Arc<Member>>>);

/// A submission, or as much of one as fits in a batch.
pub struct Member {
    pub items: Vec<Sequenced>,
    /// What each of its entries did, once some thread has written them.
    effects: Mutex<Option<Vec<Recorded>>>,
}

/// How many of the first items fit in one batch.
pub fn fitting<'a>(items: impl IntoIterator<Item = &'a Sequenced>) -> usize {
    batches::fitting(items.into_iter().map(|it| it.encoded().map_or(&[][..], |it| &it.bytes)))
}

impl GroupCommit {
    /// Call it before waiting for the writer's lock.
    pub fn join(&self, items: Vec<Sequenced>) -> Arc<Member> {
        let member = Arc::new(Member { items, effects: Mutex::default() });
        self.0.lock().push(member.clone());
        member
    }

    /// Call it with that lock. Unless an earlier holder has written `own`, it writes that and those that wait.
    /// If that fails, each of the others tries for itself, and so gets an error of its own.
    pub fn commit(
        &self,
        own: &Arc<Member>,
        write: impl FnOnce(&[&Sequenced]) -> Result<Vec<Recorded>>,
    ) -> Result<Vec<Recorded>> {
        if let Some(effects) = own.effects.lock().take() {
            return Ok(effects);
        }
        let mut group = vec![own.clone()];
        {
            let mut waiting = self.0.lock();
            waiting.retain(|it| !Arc::ptr_eq(it, own));
            let mut room = fitting(own.items.iter().chain(waiting.iter().flat_map(|it| &it.items)))
                .saturating_sub(own.items.len());
            let fits = |it: &&Arc<Member>| {
                room.checked_sub(it.items.len()).map(|left| room = left).is_some()
            };
            let count = waiting.iter().take_while(fits).count();
            group.extend(waiting.drain(..count));
        }
        let mut effects =
            write(&Vec::from_iter(group.iter().flat_map(|it| &it.items)))?.into_iter();
        for member in &group {
            let entries = member.items.iter().filter_map(Sequenced::encoded).count();
            *member.effects.lock() = Some(effects.by_ref().take(entries).collect());
        }
        Ok(own.effects.lock().take().expect("it was in the group"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{JournalEntry, Outcome, OutputKind, Timestamp};
    use crate::runtime::Error;
    use crate::runtime::sequencer::EncodedEntry;

    fn join(group: &GroupCommit, sources: &[&str]) -> Arc<Member> {
        let entry = |it: &&str| JournalEntry::new(Outcome::default().into(), *it, Timestamp(0));
        let items = sources.iter().map(|it| Sequenced::Entry(EncodedEntry::of(entry(it)).into()));
        group.join(items.collect())
    }

    /// Each entry's effect names the entry, and how many were written with it.
    fn write(items: &[&Sequenced]) -> Result<Vec<Recorded>> {
        let name = |it: &EncodedEntry| format!("{} of {}", it.entry.source, items.len());
        let outputs =
            items.iter().map(|it| vec![(OutputKind::Assessment, name(it.encoded().unwrap()))]);
        Ok(outputs.map(|outputs| Recorded { outputs, ..Recorded::default() }).collect())
    }

    fn names(effects: Result<Vec<Recorded>>) -> Vec<String> {
        effects.unwrap().into_iter().flat_map(|it| it.outputs).map(|it| it.1).collect()
    }

    #[test]
    fn one_write_serves_all_that_wait_and_each_gets_its_own_effects() {
        let group = GroupCommit::default();
        let (first, second) = (join(&group, &["a", "b"]), join(&group, &["c"]));
        assert_eq!(names(group.commit(&second, write)), ["c of 3"]);
        assert_eq!(names(group.commit(&first, |_| unreachable!())), ["a of 3", "b of 3"]);
    }

    #[test]
    fn after_a_failed_write_the_others_try_again_without_the_one_that_was_told_so() {
        let group = GroupCommit::default();
        let (first, second) = (join(&group, &["a"]), join(&group, &["b"]));
        assert!(group.commit(&first, |_| Err(Error::Unavailable("a full disk".into()))).is_err());
        assert_eq!(names(group.commit(&second, write)), ["b of 1"]);
    }
}
