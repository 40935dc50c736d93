//! The faults that tests inject, through the environment. A release build has none of them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::events::JournalEntry;
use crate::processors::{Effect, PROJECTION_VERSION, Verdict};

/// Such as `processor:offsets-sent:3`, for the third time that the step is reached.
static CHOSEN: LazyLock<String> =
    LazyLock::new(|| std::env::var("PORTENT_CRASH_AT").unwrap_or_default());
static REACHED: AtomicU32 = AtomicU32::new(0);

/// Ends the process at the chosen step.
pub fn reach(stage: &str, step: &str) {
    if cfg!(debug_assertions)
        && let Some((place, nth)) = CHOSEN.rsplit_once(':')
        && place.split_once(':') == Some((stage, step))
        && nth.parse() == Ok(REACHED.fetch_add(1, Ordering::Relaxed) + 1)
    {
        std::process::abort();
    }
}

/// Whether to commit in the wrong order, which the suite must notice.
pub fn breaks_the_order() -> bool {
    cfg!(debug_assertions) && std::env::var_os("PORTENT_STORE_FIRST").is_some()
}

/// Panics on each event whose id starts with the chosen text, once its changes are made.
pub fn panic_on(entry: &JournalEntry, effect: &Effect) {
    static CHOSEN: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var("PORTENT_PANIC_ON").ok());
    if cfg!(debug_assertions)
        && let Some((id, chosen)) = entry.event.header().id.zip(CHOSEN.as_ref())
    {
        assert!(!id.starts_with(chosen) || effect.verdict != Verdict::Applied, "an injected fault");
    }
}

/// The version of the projections, which a test raises to stand for a later release.
pub fn projection_version() -> u32 {
    static LATER: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("PORTENT_LATER_RELEASE").is_some());
    PROJECTION_VERSION + u32::from(cfg!(debug_assertions) && *LATER)
}
