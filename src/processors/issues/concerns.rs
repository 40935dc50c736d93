//! Raises each of an issue's concerns once, and clears it once.

use super::{Context, issue};
use crate::events::{ConcernSignal, Severity, Signal};
use crate::processors::contract::Result;
use crate::processors::upgrades;

pub struct Concern {
    pub name: &'static str,
    pub severity: Severity,
    pub reason: String,
}

impl Concern {
    pub fn to_signal(&self) -> Signal {
        Signal { name: self.name.to_owned(), reason: self.reason.clone() }
    }
}

/// Emits the difference between the concerns raised so far and those `holding` now. While a model
/// has yet to answer, none is cleared, since its answer might only raise it again.
pub(super) fn announce(
    cx: &mut Context,
    issue_id: &str,
    holding: &[Concern],
    why_cleared: &str,
    is_awaiting: bool,
) -> Result<()> {
    let mut before = issue::change(cx, issue_id, |issue| std::mem::take(&mut issue.raised))?;
    // One that came to hold in an upgrade, and was not emitted then, is emitted now.
    for Concern { name, .. } in holding {
        if let Some(index) = before.iter().position(|it| it.0 == *name)
            && !cx.was_taken
            && upgrades::is_unannounced(&mut cx.state, (cx.repo, issue_id), name)?
        {
            before.remove(index);
        }
    }
    let mut emit = |name: &str, severity, reason, cleared| {
        let (name, issue_id) = (name.to_owned(), Some(issue_id.to_owned()));
        cx.emit(ConcernSignal { name, severity, reason, cleared, issue_id, ..Default::default() });
    };
    let mut raised = Vec::new();
    for (name, severity) in before.iter().filter(|it| holding.iter().all(|own| own.name != it.0)) {
        if is_awaiting {
            raised.push((name.clone(), *severity));
        } else {
            emit(name, *severity, format!("The concern {name} {why_cleared}."), true);
        }
    }
    for &Concern { name, severity, ref reason } in holding {
        let earlier = before.iter().find(|it| it.0 == name).map(|&(_, severity)| severity);
        if Some(severity) > earlier {
            emit(name, severity, reason.clone(), false);
        }
        raised.push((name.to_owned(), severity.max(earlier.unwrap_or_default())));
    }
    issue::change(cx, issue_id, |issue| issue.raised = raised)
}
