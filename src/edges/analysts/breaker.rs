//! Keeps all of an analyst's threads off a provider that is down or has asked for a pause.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::runtime::intelligence::Intelligence;

pub struct Breaker {
    threshold: u32,
    rest: Duration,
    state: Mutex<State>,
}

struct State {
    /// With no success between them.
    failures: u32,
    /// Until then, requests fail at once.
    open_until: Instant,
    /// Until then, requests wait.
    held_until: Instant,
}

impl Breaker {
    pub fn new(config: &Intelligence) -> Self {
        Self {
            threshold: config.circuit_breaker_threshold,
            rest: Duration::from_millis(config.failure_cache_ttl_ms),
            state: State { failures: 0, open_until: Instant::now(), held_until: Instant::now() }
                .into(),
        }
    }

    pub fn admit(&self) -> Result<(), String> {
        match self.state.lock().open_until.checked_duration_since(Instant::now()) {
            Some(left) => Err(format!(
                "the provider keeps failing, so the circuit breaker is open for {} s more",
                left.as_secs() + 1
            )),
            None => Ok(()),
        }
    }

    /// After a rest the count stands, so one more failure opens it again.
    pub fn record(&self, has_failed: bool) {
        let mut state = self.state.lock();
        state.failures = if has_failed { state.failures.saturating_add(1) } else { 0 };
        if state.failures >= self.threshold {
            state.open_until = state.open_until.max(Instant::now() + self.rest);
        }
    }

    pub fn open_for(&self, wait: Duration) {
        self.state.lock().open_until = Instant::now() + wait;
    }

    pub fn hold(&self, wait: Duration) {
        let mut state = self.state.lock();
        state.held_until = state.held_until.max(Instant::now() + wait);
    }

    pub fn wait_for_turn(&self) {
        let left = || self.state.lock().held_until.checked_duration_since(Instant::now());
        while let Some(left) = left() {
            std::thread::sleep(left);
        }
    }
}
