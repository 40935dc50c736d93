//! The analysts' consumer group: from the requests topic to the control topic.
//!
//! A model can take longer than a transaction may, so this is at least once. A reply's id comes from
//! its request's, and the core ignores a second.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::BorrowedMessage;

use super::cluster::Cluster;
use super::streams::foreign;
use super::writer::Writer;
use crate::events::{Analysis, AnalysisRequest, OutputKind, Timestamp};
use crate::runtime::topology::TOPOLOGY;
use crate::runtime::{Error, Result};

const IDLE_POLL: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_secs(2);

type Answer<'a> = &'a (dyn Fn(&AnalysisRequest) -> Analysis + Sync);

impl Cluster {
    /// Answers requests, `at_once` at a time, until `stop` is set or waiting cannot mend an error.
    pub fn answer_requests(&self, at_once: usize, answer: Answer, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Ordering::Relaxed) {
            // New clients start from the committed offsets, so an unsent reply is made again.
            match self.answer_until_error(at_once, answer, stop) {
                Err(error) if error.is_transient() => {
                    tracing::warn!("the analyst will try again: {error}")
                }
                ended => return ended,
            }
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    fn answer_until_error(&self, at_once: usize, answer: Answer, stop: &AtomicBool) -> Result<()> {
        let mut config = self.consumer_config(&self.group("analyst"));
        config.set("auto.offset.reset", "earliest").set("max.poll.interval.ms", "7200000");
        let consumer: BaseConsumer = config.create().map_err(Error::kafka("create a consumer"))?;
        let topic = self.name(TOPOLOGY.output_topic(OutputKind::AnalysisRequest));
        consumer.subscribe(&[&topic]).map_err(Error::kafka("subscribe"))?;
        let writer = Writer::new(self, &self.producer_config())?;

        while !stop.load(Ordering::Relaxed) {
            let (mut requests, mut has_read) = (Vec::new(), false);
            while requests.len() < at_once
                && let Some(polled) =
                    consumer.poll(if has_read { Duration::ZERO } else { IDLE_POLL })
            {
                match polled {
                    Ok(message) => requests.extend(self.live_request(&message)?),
                    // The client reconnects by itself.
                    Err(error) => {
                        tracing::warn!("{error}");
                        break;
                    }
                }
                has_read = true;
            }
            if !has_read {
                continue;
            }
            std::thread::scope(|scope| {
                let calls: Vec<_> =
                    requests.iter().map(|request| scope.spawn(|| answer(request))).collect();
                let mut replies = calls.into_iter().filter_map(|call| call.join().ok());
                replies.try_for_each(|reply| writer.control(self, &reply.into()))
            })?;
            writer.drain().map_err(Error::kafka("send an analysis"))?;
            consumer
                .commit_consumer_state(CommitMode::Sync)
                .map_err(Error::kafka("commit offsets"))?;
        }
        Ok(())
    }

    /// `None` if nobody is waiting any more, which spares the cost of a call. A request that cannot
    /// be read stops this analyst, and so is left for one that can.
    fn live_request(&self, message: &BorrowedMessage) -> Result<Option<AnalysisRequest>> {
        let json = self.as_json(Some(OutputKind::AnalysisRequest), message)?;
        let request: AnalysisRequest =
            serde_json::from_str(&json).map_err(|cause| foreign(message, &cause.to_string()))?;
        let sent_ms = message.timestamp().to_millis();
        let age_ms = sent_ms.map_or(0, |sent| Timestamp::now().0 / 1000 - sent);
        Ok((age_ms <= i64::from(request.deadline_seconds) * 1000).then_some(request))
    }
}
