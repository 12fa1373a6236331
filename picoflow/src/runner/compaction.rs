//! Keeps a namespace within its window, or has its older messages summarised.

use super::summary::{self, Cut};
use crate::error::Error;
use crate::flow::config::Compaction;
use crate::flow::cx::Cx;

/// A branch's history is thrown away, so compacting it would be wasted.
fn compaction(cx: &Cx) -> Option<&Compaction> {
    cx.turn
        .plan
        .compaction
        .get(&cx.step().namespace)
        .filter(|_| cx.branch_key().is_none())
}

pub(super) async fn compact_if_due(cx: &mut Cx) -> Result<(), Error> {
    let is_due = |compaction: &&Compaction| {
        cx.messages().len() > compaction.after && !cx.spent.summary_failed
    };
    if let Some(compaction) = compaction(cx).filter(is_due).cloned()
        && let Some(cut) = Box::pin(cut(cx, &compaction, compaction.keep)).await?
    {
        cut.keep(cx);
    }
    Ok(())
}

/// A cut that leaves at most half. It is not yet made.
pub(super) async fn cut_after_overflow(cx: &mut Cx) -> Result<Option<Cut>, Error> {
    let Some(compaction) = compaction(cx).cloned() else {
        return Ok(None);
    };
    let half = compaction.keep.min(cx.messages().len()) / 2;
    // If the bulk is in a recent exchange, only the newest can stay.
    let keep = if cx.history().cut_keeping(half) < 2 {
        1
    } else {
        half
    };
    cut(cx, &compaction, keep).await
}

async fn cut(cx: &mut Cx, compaction: &Compaction, keep: usize) -> Result<Option<Cut>, Error> {
    let count = cx.history().cut_keeping(keep);
    let Some(model) = &compaction.summariser else {
        return Ok((count > 0).then_some(Cut {
            count,
            summary: None,
        }));
    };
    // One old message is no more than the last summary.
    if count < 2 {
        return Ok(None);
    }
    match summary::write(cx, model, count).await? {
        Ok(cut) => Ok(Some(cut)),
        Err(problem) => {
            cx.spent.summary_failed = true;
            cx.warn(format!(
                "The summary of '{}' failed, so its history is kept: {problem}",
                cx.step().namespace
            ));
            Ok(None)
        }
    }
}
