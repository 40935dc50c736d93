//! Lets the fault suite end the process at a chosen step of a commit. A release build has none of it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Such as `processor:offsets-sent:3`, for the third time that the step is reached.
static CHOSEN: LazyLock<String> =
    LazyLock::new(|| std::env::var("PORTENT_CRASH_AT").unwrap_or_default());
static REACHED: AtomicU32 = AtomicU32::new(0);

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
