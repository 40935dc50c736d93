//! Delivers an event, and all that follows from it, to the processors.

use std::any::{Any, TypeId};

use super::declaration::{Consumer, Processor};
use super::{Context, Result, Verdict};
use crate::events::Event;

/// Is called as each processor finishes with a message, with its name. The core reads no clock itself.
pub type Lap<'a> = &'a mut dyn FnMut(&'static str);

/// For each type of message, its consumers in the order in which they run.
pub struct Routes<'a>(foldhash::HashMap<TypeId, Vec<(&'a Processor, &'a Consumer)>>);

impl<'a> Routes<'a> {
    pub fn new(processors: impl Iterator<Item = &'a Processor>) -> Self {
        let mut routes = foldhash::HashMap::<_, Vec<_>>::default();
        for processor in processors {
            for consumer in &processor.consumers {
                let route = routes.entry(consumer.message.id).or_default();
                route
                    .insert(if consumer.is_first { 0 } else { route.len() }, (processor, consumer));
            }
        }
        Self(routes)
    }

    /// Delivers the event, and then each fact until none is left.
    pub fn deliver_event(&self, cx: &mut Context<()>, event: &Event, lap: Lap) -> Result<Verdict> {
        let statistics_only = cx.settings.outcomes.statistics_only
            && matches!(event, Event::Outcome(_) | Event::Revert(_));
        self.deliver_all(cx, event.record(), statistics_only, lap)
    }

    /// Delivers a message, and then each fact until none is left.
    pub fn deliver_all(
        &self,
        cx: &mut Context<()>,
        message: &dyn Any,
        statistics_only: bool,
        lap: Lap,
    ) -> Result<Verdict> {
        let verdict = self.deliver(cx, message, statistics_only, lap)?;
        while let Some(fact) = cx.outbox.facts.pop_front() {
            self.deliver(cx, &*fact, statistics_only, lap)?;
        }
        Ok(verdict)
    }

    /// Delivers what the event has emitted. The consumers of outputs produce nothing themselves.
    pub fn deliver_outputs(&self, cx: &mut Context<()>, lap: Lap) -> Result<()> {
        let outputs = std::mem::take(&mut cx.outbox.outputs);
        outputs
            .iter()
            .try_for_each(|output| self.deliver(cx, output.record(), false, lap).map(drop))?;
        cx.outbox.outputs = outputs;
        Ok(())
    }

    fn deliver(
        &self,
        cx: &mut Context<()>,
        message: &dyn Any,
        statistics_only: bool,
        lap: Lap,
    ) -> Result<Verdict> {
        let mut verdict = Verdict::Applied;
        let route = self.0.get(&message.type_id()).into_iter().flatten();
        for (processor, consumer) in route.filter(|it| it.0.is_for_statistics || !statistics_only) {
            let (facts, outputs) = (cx.outbox.facts.len(), cx.outbox.outputs.len());
            let own = (consumer.handle)(cx, message)?;
            lap(processor.name);
            debug_assert!(
                (cx.outbox.facts.range(facts..).map(|it| &**it))
                    .chain(cx.outbox.outputs[outputs..].iter().map(|it| it.record()))
                    .all(|new| processor.produces.iter().any(|it| it.id == new.type_id())),
                "{} produced something that it does not declare",
                processor.name
            );
            match own {
                Verdict::Applied => {}
                Verdict::Refused(_) | Verdict::Duplicate => return Ok(own),
                _ => verdict = own,
            }
        }
        Ok(verdict)
    }
}
