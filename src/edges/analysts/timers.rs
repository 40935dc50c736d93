//! Sees that every request in a log gets a reply, an analyst's or a failure at its deadline, and
//! that every lease that runs out gets its tick.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::Analyst;
use crate::events::{Analysis, AnalysisRequest, Event, Timestamp};
use crate::processors::{Deadline, Waiting};
use crate::runtime::{self, Log, Receipt, Record, Result, Submission};

const PATIENCE: Duration = Duration::from_millis(250);
/// How long a list of requests is worked from before it is read again.
const LIST_LIFE: Duration = Duration::from_secs(5);
const REPLIES_A_BATCH: usize = 1000;

/// Does a little at each [`poll`](Self::poll), so that its caller decides when to stop.
pub struct TimerService {
    analyst: Option<Arc<Analyst>>,
    queue: VecDeque<AnalysisRequest>,
    listed_at: Instant,
    /// The ids of the requests that were started, for as long as the log lists them.
    started: HashSet<String>,
    /// Likewise, the events that were sent at their deadline, as JSON.
    expired: HashSet<String>,
    waiting: usize,
    calls: usize,
    channel: (Sender<Analysis>, Receiver<Analysis>),
    unsent: Vec<Event>,
}

impl TimerService {
    /// With no analyst, it only keeps the deadlines.
    pub fn new(analyst: Option<Arc<Analyst>>) -> Self {
        Self {
            analyst,
            queue: VecDeque::new(),
            listed_at: Instant::now(),
            started: HashSet::new(),
            expired: HashSet::new(),
            waiting: 0,
            calls: 0,
            channel: mpsc::channel(),
            unsent: Vec::new(),
        }
    }

    /// How many requests had no reply when the log was last read.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Starts calls, waits a moment for one to end, and submits the replies that are ready. `None`
    /// means that there is nothing to do just now.
    pub fn poll(&mut self, log: &dyn Log) -> Result<Option<Receipt>> {
        if self.queue.is_empty() || self.listed_at.elapsed() > LIST_LIFE {
            self.list(log.waiting()?);
            self.expire(log.deadlines()?);
        }
        while let Some(analyst) = self.analyst.clone().filter(|it| self.calls < it.concurrency())
            && let Some(request) = self.queue.pop_front()
        {
            self.started.insert(request.id.clone());
            self.calls += 1;
            let replies = self.channel.0.clone();
            std::thread::spawn(move || {
                let answered = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    analyst.answer(&request)
                }));
                // This fails only once the service is gone.
                let _ = replies
                    .send(answered.unwrap_or_else(|_| request.failed("the provider panicked")));
            });
        }
        if self.calls == 0 && self.unsent.is_empty() {
            return Ok(None);
        }
        let first = (self.calls > 0).then(|| self.channel.1.recv_timeout(PATIENCE).ok()).flatten();
        for reply in first.into_iter().chain(self.channel.1.try_iter()) {
            self.calls -= 1;
            self.unsent.push(reply.into());
        }
        let batch = &self.unsent[..self.unsent.len().min(REPLIES_A_BATCH)];
        if batch.is_empty() {
            return Ok(Some(Receipt::default()));
        }
        let records = batch.iter().map(|reply| Record::of("analyst", reply.clone())).collect();
        let receipt = log.submit(&Submission {
            records,
            sender: runtime::Sender::Operator,
            ..Submission::default()
        })?;
        self.unsent.drain(..batch.len());
        Ok(Some(receipt))
    }

    fn expire(&mut self, due: Vec<Deadline>) {
        let earlier = std::mem::take(&mut self.expired);
        for event in due.into_iter().map(Event::from) {
            let json = event.to_json();
            self.unsent.extend((!earlier.contains(&json)).then_some(event));
            self.expired.insert(json);
        }
    }

    fn list(&mut self, waiting: Vec<Waiting>) {
        let listed: HashSet<_> = waiting.iter().map(|it| &it.request.id).collect();
        self.started.retain(|id| listed.contains(id));
        (self.listed_at, self.waiting) = (Instant::now(), waiting.len());
        let in_time = waiting.into_iter().filter(|it| it.deadline > Timestamp::now());
        let is_new =
            |it: &AnalysisRequest| self.analyst.is_some() && !self.started.contains(&it.id);
        self.queue = in_time.map(|it| it.request).filter(is_new).collect();
    }
}
