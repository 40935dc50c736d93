//! Has a question answered by the server that owns its partition. If that one cannot be reached,
//! the local copy catches up and answers, which is slower and just as right.

use std::collections::BTreeMap;

use super::local_copy::Together;
use super::owners::{self, Peers};
use super::positions::PROCESSORS;
use super::replica::Replica;
use super::topics::Topics;
use crate::events::{Timestamp, json};
use crate::processors::query::{self, EncodedQuery, ListWorkspaces, Query};
use crate::runtime::journal::{Journal, Recorded};
use crate::runtime::store::Position;
use crate::runtime::{Error, PeerQuestion, Result};

pub struct Forwarder(Option<Box<dyn Peers>>);

impl Forwarder {
    pub const NONE: Self = Self(None);

    pub fn new(peers: Option<Box<dyn Peers>>) -> Self {
        Self(peers)
    }

    /// Some partitions by the URL of their owner. Those to be answered here have none.
    fn by_owner(
        &self,
        replica: &Replica,
        partitions: Vec<u32>,
    ) -> BTreeMap<Option<String>, Vec<u32>> {
        let needs_others = self.0.is_some() && !partitions.iter().all(|&it| replica.owns(it));
        let owners = needs_others
            .then(|| owners::members(&replica.observer, &replica.cluster.group(PROCESSORS)).ok());
        let (owners, mut shares) =
            (owners.flatten().unwrap_or_default(), BTreeMap::<_, Vec<_>>::new());
        for partition in partitions {
            let owner = owners
                .iter()
                .find(|it| it.partitions.contains(&partition) && !replica.owns(partition));
            shares.entry(owner.and_then(|it| it.url.clone())).or_default().push(partition);
        }
        shares
    }

    fn ask(
        &self,
        replica: &Replica,
        url: Option<&String>,
        question: &PeerQuestion,
    ) -> Result<Vec<String>> {
        match self.0.as_ref().zip(url).map(|(peers, url)| peers.ask(url, question)) {
            Some(Ok(lines)) => Ok(lines),
            asked => {
                asked
                    .iter()
                    .filter_map(|it| it.as_ref().err())
                    .for_each(|error| tracing::warn!("answering from the local copy: {error}"));
                replica.answer(question)
            }
        }
    }

    pub fn query(&self, replica: &Replica, query: &EncodedQuery) -> Result<Vec<String>> {
        let is_of_all = query.name == ListWorkspaces::NAME || query.workspace.is_empty();
        let partitions = if is_of_all {
            replica.all()
        } else {
            vec![replica.cluster.partition_of(&query.workspace)]
        };
        let question = |partitions| PeerQuestion::Query { query: query.clone().into(), partitions };
        // Only the plain list of workspaces can be put together from parts.
        if is_of_all && (query.name != ListWorkspaces::NAME || query.window.is_some()) {
            return replica.answer(&question(partitions));
        }
        let mut lines = Vec::new();
        for (url, share) in self.by_owner(replica, partitions) {
            let mut answer = self.ask(replica, url.as_ref(), &question(share.clone()))?;
            answer.retain(|line| {
                !is_of_all || share.contains(&replica.cluster.partition_of(&workspace(line)))
            });
            lines.extend(answer);
        }
        if is_of_all {
            lines.sort_by_cached_key(|line| workspace(line));
        }
        Ok(lines)
    }

    /// What the event at each position did.
    pub fn effects(&self, replica: &Replica, positions: &[Position]) -> Result<Vec<Recorded>> {
        let mut offsets = BTreeMap::<_, Vec<_>>::new();
        positions.iter().for_each(|it| offsets.entry(it.partition).or_default().push(it.offset));
        let mut answers = BTreeMap::new();
        for (url, share) in self.by_owner(replica, offsets.keys().copied().collect()) {
            for partition in share {
                let question =
                    PeerQuestion::Effects { partition, offsets: offsets[&partition].clone() };
                answers.insert(partition, self.ask(replica, url.as_ref(), &question)?.into_iter());
            }
        }
        let next =
            |it: &Position| serde_json::from_str(&answers.get_mut(&it.partition)?.next()?).ok();
        let effects: Option<_> = positions.iter().map(next).collect();
        effects.ok_or_else(|| Error::Unavailable("another server's answer cannot be read".into()))
    }
}

fn workspace(row: &str) -> String {
    serde_json::from_str::<serde_json::Value>(row)
        .ok()
        .and_then(|it| Some(it["workspace"].as_str()?.into()))
        .unwrap_or_default()
}

impl Replica {
    /// From the local copy, once that has all that is committed.
    pub fn answer(&self, question: &PeerQuestion) -> Result<Vec<String>> {
        let current = |asked: &[u32]| {
            self.current(&Vec::from_iter(self.all().into_iter().filter(|it| asked.contains(it))))
        };
        match question {
            PeerQuestion::Query { query, partitions } => {
                let current = current(partitions)?;
                let source = Together::of(current.iter().map(|it| &it.0));
                Ok(query::answer(&source, query, Some(Timestamp::now()))?)
            }
            &PeerQuestion::Effects { partition, ref offsets } => {
                let standing = self.cluster.standings(&self.observer, &[partition])?[0];
                if standing.needs_an_upgrade() {
                    return self.effects_on_the_topics(partition, standing.offset, offsets);
                }
                let Some((engine, _)) = current(&[partition])?.pop() else { return Ok(Vec::new()) };
                let view = engine.store.snapshot();
                let said = |&offset| Recorded::at(&view, Position { partition, offset });
                offsets.iter().map(|it| Ok(json::line(&said(it)?))).collect()
            }
        }
    }

    /// An older server processed these, and the local copy would not say what it said.
    fn effects_on_the_topics(
        &self,
        partition: u32,
        end: u64,
        offsets: &[u64],
    ) -> Result<Vec<String>> {
        let mut effects = BTreeMap::from_iter(offsets.iter().map(|&it| (it, Recorded::default())));
        let topics = Topics::new(&self.cluster)?;
        topics.partition(partition).scan_said(end, &mut |position, _, said| {
            effects.entry(position.offset).and_modify(|it| *it = said);
            Ok(())
        })?;
        Ok(offsets.iter().map(|offset| json::line(&effects[offset])).collect())
    }
}
