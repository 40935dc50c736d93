//! A steady stream of events on the input topics, with a note of each that the broker acknowledged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};

use crate::support::broker::Namespace;
use crate::support::events::mixed_history;

pub const WORKSPACES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

#[derive(Default)]
struct Acknowledged(Mutex<Vec<String>>);

impl ClientContext for Acknowledged {}

impl ProducerContext for Acknowledged {
    type DeliveryOpaque = Box<String>;

    fn delivery(&self, result: &DeliveryResult, id: Box<String>) {
        self.0.lock().unwrap().extend(result.is_ok().then_some(*id));
    }
}

pub struct Traffic {
    is_over: Arc<AtomicBool>,
    thread: JoinHandle<Vec<String>>,
}

impl Traffic {
    pub fn start(kafka: &Namespace, seed: u64) -> Self {
        let mut config = kafka.client();
        config
            .set("enable.idempotence", "true")
            .set("max.in.flight.requests.per.connection", "1")
            .set("reconnect.backoff.max.ms", "500")
            .set("metadata.recovery.strategy", "none");
        let producer: ThreadedProducer<_> =
            config.create_with_context(Acknowledged::default()).unwrap();
        let (is_over, prefix) = (Arc::<AtomicBool>::default(), kafka.prefix.clone());
        let stop = is_over.clone();
        let thread = thread::spawn(move || {
            for (nth, mut event) in mixed_history(seed, 3000, &WORKSPACES).into_iter().enumerate() {
                let own = match event["type"].as_str().unwrap() {
                    _ if nth % 3 == 0 => "events",
                    "work_item" | "issue_closed" => "work-items",
                    "finding" | "finding_status" => "findings",
                    "metric" => "metrics",
                    "decision_request" => "decision-requests",
                    _ => "outcomes",
                };
                let (id, topic) = (format!("{seed}-{nth}"), format!("{prefix}.{own}"));
                event["id"] = id.clone().into();
                let payload = event.to_string();
                producer
                    .send(
                        BaseRecord::with_opaque_to(&topic, Box::new(id.clone()))
                            .key(&id)
                            .payload(&payload),
                    )
                    .unwrap();
                if stop.load(Ordering::Relaxed) && nth >= 40 {
                    break;
                }
                // It eases off in a long fault, since every later check replays all of it.
                thread::sleep(Duration::from_millis(if nth < 200 { 15 } else { 75 }));
            }
            producer.flush(Duration::from_secs(120)).unwrap();
            producer.context().0.lock().unwrap().clone()
        });
        Self { is_over, thread }
    }

    /// The ids that were acknowledged.
    pub fn stop(self) -> Vec<String> {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.join().unwrap()
    }
}
