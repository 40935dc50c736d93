//! The threads that a server runs beside its requests.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::edges::analysts::Analyst;
use crate::edges::analysts::timers::TimerService;
use crate::edges::embeddings::{BATCH, Embedder};
use crate::processors::query::{ListWorkspaces, Query};
use crate::runtime::{Log, Rows};

const DESK_PAUSE: Duration = Duration::from_millis(500);
const EMBEDDING_PAUSE: Duration = Duration::from_secs(5);

/// Gives new items their vectors. It is not joined, since a call to a model can outlast any reasonable stop.
pub fn embed_in_background(log: &Arc<impl Log + 'static>, embedder: Option<Arc<Embedder>>) {
    let (log, Some(embedder)) = (Arc::downgrade(log), embedder) else {
        return;
    };
    // By workspace, how many events it had when it last lacked no vector.
    let mut done_at = HashMap::new();
    let mut round = move |log: &dyn Log| -> Result<()> {
        for row in log.rows::<Value>(&ListWorkspaces {}.of(""))? {
            let workspace = super::event_format::text(&row["workspace"]);
            if done_at.get(&workspace) != Some(&row["events"]) {
                if let Some(fault) = embedder.backfill(log, &workspace, BATCH, usize::MAX)?.fault {
                    bail!(fault);
                }
                done_at.insert(workspace, row["events"].clone());
            }
        }
        Ok(())
    };
    thread::spawn(move || {
        while let Some(ended) = log.upgrade().map(|log| round(&*log)) {
            let failed = ended
                .inspect_err(|error| tracing::warn!("some items have no vector yet: {error}"))
                .is_err();
            thread::sleep(EMBEDDING_PAUSE * if failed { 12 } else { 1 });
        }
    });
}

/// Reads the whole store once, since nothing else may read an old event until it is too late to
/// restore it. The log keeps what is found, and the server stops if that is damage to the record.
pub fn scrub_in_background(log: &Arc<impl Log + 'static>) {
    let log = log.clone();
    thread::spawn(move || log.scrub().inspect_err(|error| tracing::warn!("{error}")));
}

/// A thread that is stopped when this is dropped.
pub struct Background(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Background {
    pub fn timers(log: Arc<dyn Log>, analyst: Option<Arc<Analyst>>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut timers, mut pause) = (TimerService::new(analyst), Duration::ZERO);
            while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                let poll = timers
                    .poll(&*log)
                    .inspect_err(|error| tracing::warn!("an analysis will be sent again: {error}"));
                pause = if matches!(poll, Ok(Some(_))) { Duration::ZERO } else { DESK_PAUSE };
            }
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // It may be waiting for a broker that is gone.
            let deadline = Instant::now() + 2 * DESK_PAUSE;
            while !thread.is_finished() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
