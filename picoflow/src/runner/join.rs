//! Parallel branches: the fork, and the join that publishes their changes field by field.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::child::run_child;
use super::transition;
use crate::document::Count;
use crate::document::{FollowUp, Waiting};
use crate::error::{BoxError, Error, ErrorCode};
use crate::flow::cx::{Cx, Site, Spent};
use crate::flow::parallel::{BranchRequest, BranchResult, Parallel};
use crate::flow::plan::Admitted;
use crate::flow::tables::{DynState, changed_fields, unique};
use crate::limits::within;
use crate::session::BranchTrace;

/// A join of more branches than this lets other sessions run in between.
const BRANCHES_AT_A_STRETCH: usize = 16;

/// All that is kept of a branch until the join, so that memory follows the branches that run.
struct Finished {
    /// Its place in the request.
    index: usize,
    step: usize,
    key: String,
    spent: Spent,
    trace: BranchTrace,
    result: Result<Success, Error>,
}

struct Success {
    /// The step after its input was applied.
    before: Arc<dyn DynState>,
    after: Arc<dyn DynState>,
    reply: String,
    /// The timers and signals that the branch ended with.
    signals: Vec<Waiting>,
    /// Those that it set or cancelled.
    follow_ups: Vec<(String, Option<Arc<FollowUp>>)>,
    labels: Vec<String>,
    milestones: Vec<Count<'static>>,
}

pub(super) async fn fork_and_join(
    cx: &mut Cx,
    parallel: Parallel,
) -> Result<Vec<BranchResult>, Error> {
    let steps = admit(cx, &parallel.branches)?;
    let _shield = cx.interrupts.shield();
    // A branch's changes are private, so its effects save the session as it is here.
    let savepoint = cx.session.savepoint();
    let branches = parallel.branches.into_iter().zip(steps).enumerate();
    let branches: Vec<_> = branches
        .map(|(index, (request, step))| run_branch(cx, index, step, request))
        .collect();
    let mut finished: Vec<Finished> = stream::iter(branches)
        .buffer_unordered(parallel.concurrency)
        .collect()
        .await;
    cx.session.release(savepoint);

    finished.sort_unstable_by_key(|branch| branch.index);
    for branch in &mut finished {
        cx.session.join(std::mem::take(&mut branch.trace));
        cx.spent.model_calls = cx.spent.model_calls.max(branch.spent.model_calls);
        cx.spent.branches = cx.spent.branches.max(branch.spent.branches);
    }
    cx.interrupts.check(Site::Step(cx.step_id()))?;
    for branch in &finished {
        match &branch.result {
            Err(error) if parallel.keeps_successes => {
                cx.warn(format!("Branch '{}' failed: {error}", branch.key))
            }
            Err(error) => return Err(error.clone()),
            Ok(_) => {}
        }
    }
    let signals = cx.session.flow.signals().cloned().collect::<Vec<_>>();
    publish(cx, &finished).await?;
    for success in finished.iter().flat_map(|branch| &branch.result) {
        if !signals.is_empty() || !success.signals.is_empty() {
            let mailbox = cx.session.flow.mailbox_mut();
            mailbox.merge(&signals, &success.signals);
        }
        cx.session.flow.milestones.extend(&success.milestones);
        if !success.labels.is_empty() || !success.follow_ups.is_empty() {
            let work = cx.customers_mut();
            work.labels.extend_from_slice(&success.labels);
            work.follow_ups.extend_from_slice(&success.follow_ups);
        }
    }
    let result = |branch: Finished| BranchResult {
        key: branch.key,
        result: branch.result.map(|success| success.reply),
    };
    Ok(finished.into_iter().map(result).collect())
}

/// Refuses a bad request before any branch starts, and finds each branch's step.
fn admit(cx: &mut Cx, branches: &[BranchRequest]) -> Result<Vec<Admitted>, Error> {
    cx.spent.branches += branches.len();
    within(cx.spent.branches, cx.limits().branches, "branches")?;
    let mut keys = HashSet::new();
    let admit = |branch: &BranchRequest| {
        if !keys.insert(branch.key.clone()) {
            return Err(Error::new(
                ErrorCode::BranchConflict,
                format!("Two branches have the key '{}'", branch.key),
            ));
        }
        let child = cx.turn.plan.admit(&branch.destination)?;
        cx.states
            .ensure_idle(&cx.turn.plan, child.step)
            .map(|()| child)
    };
    branches.iter().map(admit).collect()
}

async fn run_branch(
    parent: &Cx,
    index: usize,
    child: Admitted,
    request: BranchRequest,
) -> Finished {
    let step = child.step;
    let mut cx = Box::new(parent.fork(request.key.clone()));
    let result = async {
        transition::apply(&mut cx, request.seeds)?;
        let before = Arc::clone(cx.states.settled(&cx.turn.plan, step));
        let reply = run_child(&mut cx, child, request.message).await?;
        Ok(Success {
            before,
            after: Arc::clone(cx.states.settled(&cx.turn.plan, step)),
            reply,
            signals: cx.session.flow.signals().cloned().collect::<Vec<_>>(),
            follow_ups: follow_ups(&cx)[follow_ups(parent).len()..].to_vec(),
            labels: labels(&cx)[labels(parent).len()..].to_vec(),
            milestones: cx.session.flow.milestones[parent.session.flow.milestones.len()..].to_vec(),
        })
    };
    let result = result.await;
    Finished {
        index,
        step,
        key: request.key,
        spent: cx.spent,
        trace: cx.session.into_trace(),
        result,
    }
}

fn follow_ups(cx: &Cx) -> &[(String, Option<Arc<FollowUp>>)] {
    cx.session
        .flow
        .customers
        .as_ref()
        .map_or(&[], |work| &work.follow_ups)
}

fn labels(cx: &Cx) -> &[String] {
    let work = cx.session.flow.customers.as_ref();
    work.map_or(&[], |work| &work.labels)
}

/// Writes nothing unless everything combines.
async fn publish(cx: &mut Cx, finished: &[Finished]) -> Result<(), Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let mut totals = BTreeMap::new();
    let mut writers = BTreeMap::new();
    for (branch, number) in finished.iter().zip(1..) {
        if number % BRANCHES_AT_A_STRETCH == 0 {
            tokio::task::yield_now().await;
        }
        let Ok(Success { before, after, .. }) = &branch.result else {
            continue;
        };
        let def = &plan.steps[branch.step].def;
        let failed = |cause: BoxError| {
            Error::caused_by(
                ErrorCode::InvalidData,
                format_args!("Branch '{}' cannot be merged", branch.key),
                cause,
            )
        };
        for field in changed_fields(def.info.fields, before, after).map_err(failed)? {
            let total = unique(
                totals
                    .entry(branch.step)
                    .or_insert_with(|| cx.states.settled(&plan, branch.step).duplicate()),
            );
            match (
                field.reducer,
                writers.insert((branch.step, field.name), &branch.key),
            ) {
                (Some(reduce), _) => reduce(total, &**before, &**after).map_err(|cause| {
                    let what = format!(
                        "Branch '{}' cannot be merged into `{}`",
                        branch.key, field.name
                    );
                    Error::caused_by(ErrorCode::BranchConflict, what, cause)
                })?,
                (None, None) => (field.swap)(total, unique(&mut after.duplicate())),
                (None, Some(first)) => {
                    let what = format!("`{}` of step '{}'", field.name, def.id());
                    let remedy = "Give the field a #[reduce(..)]";
                    let message = format!(
                        "Branches '{first}' and '{}' both changed {what}. {remedy}",
                        branch.key
                    );
                    return Err(Error::new(ErrorCode::BranchConflict, message));
                }
            }
        }
    }
    totals
        .into_iter()
        .for_each(|(step, total)| cx.states.replace(&plan, step, total));
    cx.commit_states()
}
