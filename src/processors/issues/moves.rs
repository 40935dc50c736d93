//! Hands an issue's attempts, holds and lease on to its new name.

use super::edits::LatestItem;
use super::{
    Context, Issue, IssueDeleted, blockers, end_concerns_and_lease, issue, latest_item, lists,
};
use crate::events::WorkItem;
use crate::processors::contract::Result;
use crate::processors::renames::IssueMoved;

pub fn on_moved(cx: &mut Context, IssueMoved { issue_id, to, version }: &IssueMoved) -> Result<()> {
    let (from, to, stays) = ((cx.repo, &**issue_id), (&*to.0, &*to.1), to.0 == cx.repo);
    blockers::hand_over(cx, issue_id, to)?;
    if cx.state.read(from, |_: &Issue| ())?.is_none() {
        return Ok(());
    }
    let (attempts, ruling, escalation, lease) = issue::change(cx, issue_id, |old| {
        (old.closed_at, old.is_deleted) = (Some(*version), true);
        old.summary.iter_mut().for_each(|it| it.title.clear());
        let lease = old.lease.take_if(|_| stays);
        (std::mem::take(&mut old.attempts), old.ruling.take(), old.escalation.take(), lease)
    })?;
    issue::change_in(cx, to, |new| {
        new.attempts.absorb(attempts);
        new.ruling = new.ruling.take().or(ruling);
        new.escalation = new.escalation.take().or(escalation);
        new.lease = new.lease.take().or(lease);
    })?;
    let moved: Issue = cx.state.get(to)?.unwrap_or_default();
    for persona in moved.attempts.by_persona(&mut cx.state)?.keys().chain(moved.named_workers()) {
        lists::note_work(cx, to, persona)?;
    }
    end_concerns_and_lease(cx, issue_id)?;
    if let Some(item) = latest_item(&mut cx.state, from)? {
        blockers::replace(cx, issue_id, &item.blocked_by, &[])?;
        cx.state.delete::<LatestItem>(from)?;
        // The next version keeps from this what a tracker has no field for, such as a budget.
        if cx.state.get::<LatestItem>(to)?.is_none() {
            let (repo, issue_id) = (to.0.into(), to.1.into());
            cx.state.put(
                to,
                LatestItem(WorkItem { repo, issue_id, time: None, blocked_by: Vec::new(), ..item }),
            )?;
        }
    }
    cx.forward(IssueDeleted { issue_id: issue_id.clone() });
    Ok(())
}
