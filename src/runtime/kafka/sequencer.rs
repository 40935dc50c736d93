//! From the input topics to the journal or the dead letters.

use std::collections::HashSet;
use std::sync::Arc;

use rdkafka::{Message, Offset};

use super::cluster::Cluster;
use super::membership::Start;
use super::streams::place;
use super::worker::{Input, Stage, Transaction};
use crate::events::settings::Settings;
use crate::events::{DeadLetter, Timestamp};
use crate::runtime::sequencer::{Seeder, seal};
use crate::runtime::topology::{Role, TOPOLOGY, Topic};
use crate::runtime::{Result, Sender};

/// Distinct warnings logged, so that a producer with endless field names cannot flood the log.
const WARNINGS_LOGGED: usize = 100;

pub struct Sequencer<'a> {
    cluster: &'a Cluster,
    inputs: Vec<(String, &'static Topic)>,
    seeder: Seeder<'a>,
    warned: HashSet<String>,
}

impl<'a> Sequencer<'a> {
    pub fn new(cluster: &'a Cluster, seed: Option<&'a Settings>) -> Self {
        let inputs = TOPOLOGY.inputs().map(|topic| (cluster.name(topic), topic)).collect();
        Self { cluster, inputs, seeder: Seeder::new(seed), warned: HashSet::new() }
    }

    fn sequence(
        &mut self,
        input: &Input,
        arrived_at: Timestamp,
        transaction: &Transaction,
    ) -> Result<()> {
        let (source, payload) =
            (place(&input.message), input.message.payload().unwrap_or_default());
        let subscribed = self.inputs.iter().find(|(name, _)| name == input.message.topic());
        let &(_, topic) = subscribed.expect("records come from the topics subscribed to");
        let sender = if topic.role == Role::Control { Sender::Operator } else { Sender::Producer };
        let sealed = self.cluster.formats.decode_input(topic, payload)?.and_then(|parsed| {
            for warning in parsed.warnings {
                if self.warned.len() < WARNINGS_LOGGED && self.warned.insert(warning.clone()) {
                    tracing::warn!("{source}: {warning}");
                }
            }
            seal(parsed.event, sender, &source, arrived_at)
        });
        match sealed {
            Ok(sealed) => (self.seeder.before(&sealed).iter().chain([&sealed]))
                .try_for_each(|entry| transaction.writer().append(entry, None)),
            Err(refusal) => {
                tracing::warn!("refused {source}: {}", refusal.to_string().escape_debug());
                transaction.writer().dead_letter(
                    self.cluster,
                    &DeadLetter::new(&source, payload, refusal, arrived_at),
                )
            }
        }
    }
}

impl Stage for Sequencer<'_> {
    const NAME: &'static str = "sequencer";

    fn topics(&self) -> Vec<String> {
        self.inputs.iter().map(|(name, _)| name.clone()).collect()
    }

    fn start(&self) -> Start {
        Arc::new(|_, committed| {
            Ok(committed.map_or(Offset::Beginning, |it| Offset::Offset(it as i64)))
        })
    }

    fn handle(&mut self, batch: &[Input], transaction: Transaction) -> Result<()> {
        let arrived_at = Timestamp::now();
        (batch.iter().try_for_each(|input| self.sequence(input, arrived_at, &transaction)))
            .and_then(|()| transaction.commit())
            .inspect_err(|_| self.seeder.forget())
    }
}
