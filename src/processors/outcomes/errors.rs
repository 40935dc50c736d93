//! Tells whether two attempts met the same error.

use std::sync::LazyLock;

use regex::Regex;

use crate::events::{Outcome, digest};
use crate::text::pattern;

/// What differs between two runs of one fault. Any other number is kept, since taking two errors
/// for one hands an issue to a person, while the opposite costs only one more attempt.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) (?<kept>\b(?:expected|wanted|want|got|actual|received|returned|was|status|code|exit)[\ :=<'(]{1,3}-?\d+(?:\.\d+)?\b)
          | \d{4}-\d\d-\d\dt? | \d+(?:[:.]\d+)+ | [:\#]\d+ | \(\d+,\ ?\d+\)
          | \b(?:line|col|column|row|offset|position|pid|port|thread|seed|attempt|try|retry|run|job|build)[\ :=]{1,2}\d+
          | \d+\ ?(?:[mn]?s|sec|second|min|minute|hour|byte|token|[kmg]i?b)s?\b
          | [0-9a-f]{8}(?:-[0-9a-f]{4,12}){4} | [a-z0-9]*\d[a-z][a-z0-9]* | [a-f]*\d{5,}",
    )
});

/// A digest of the failure reasons. `None` for a pull request, whose reason is always the same.
pub fn fingerprint(outcome: &Outcome) -> Option<u64> {
    let text = outcome.failure_reasons.join("\n").to_lowercase();
    let lasting = String::from_iter(
        VARYING.replace_all(&text, "$kept").chars().filter(|it| it.is_alphanumeric()),
    );
    (!lasting.is_empty() && outcome.change_ids.is_empty())
        .then(|| digest(&[lasting.as_bytes()]) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_times_and_ids_may_differ_and_codes_and_values_may_not() {
        let of = |reason: &str| {
            fingerprint(&Outcome { failure_reasons: vec![reason.into()], ..Outcome::default() })
        };
        for (one, other, is_the_same) in [
            ("Expected 200, got 404", "Expected 200, got 401", false),
            ("HTTP 502", "HTTP 403", false),
            ("status:502", "status:403", false),
            ("assert 3 == 4", "assert 3 == 5", false),
            ("expected 1.5 but was 2.5", "expected 1.5 but was 0.5", false),
            ("error TS2304", "error TS2345", false),
            ("exit code 1", "exit code 137", false),
            ("cart.py fails", "auth.py fails", false),
            ("No module at line 4", "no module at line 19", true),
            ("src/a.rs:14:3: no name x", "src/a.rs:9:21: no name x", true),
            ("Timed out after 30s", "Timed out after 120 s", true),
            ("2 failed in 1.52s", "2 failed in 11.08s", true),
            ("2026-03-04T09:12:40Z refused", "2026-04-14T19:02:01Z refused", true),
            ("/tmp/tmp8h2inm at 0x7f3a, pid 41", "/tmp/tmp0c1zzq at 0x10, pid 7", true),
            ("commit 9fceb02 of run 12345678", "commit a1b2c3d of run 9", true),
        ] {
            assert_eq!(of(one) == of(other), is_the_same, "{one}");
        }
    }
}
