//! Parallel branches: the fork, and the join that publishes their changes field by field.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::children::run_child;
use super::routing;
use crate::error::{BoxError, Error, ErrorCode};
use crate::flow::cx::{Cx, Site, unique};
use crate::flow::parallel::{BranchRequest, BranchResult, Parallel};
use crate::flow::tables::{DynState, Field};
use crate::limits::within;
use crate::session::document::Envelope;

struct Finished {
    cx: Cx,
    step: usize,
    key: String,
    /// The step after its input was applied, with the branch's reply.
    result: Result<(Arc<dyn DynState>, String), Error>,
}

pub(super) async fn fork_and_join(cx: &mut Cx, parallel: Parallel) -> Result<Vec<BranchResult>, Error> {
    let steps = admit(cx, &parallel.branches)?;
    let _shield = cx.interrupts.shield();
    let saved = cx.fork.as_ref().map_or_else(|| Arc::new(cx.envelope.clone()), |fork| Arc::clone(&fork.envelope));
    let branches = parallel.branches.into_iter().zip(steps).enumerate();
    let branches: Vec<_> =
        branches.map(|(index, (request, step))| run_branch(cx, &saved, index, step, request)).collect();
    let finished: BTreeMap<_, _> = stream::iter(branches).buffer_unordered(parallel.concurrency).collect().await;
    let mut finished: Vec<_> = finished.into_values().collect();

    for branch in &mut finished {
        cx.envelope.sequence.append(&mut branch.cx.envelope.sequence);
        cx.warnings.append(&mut branch.cx.warnings);
        cx.spent.model_calls = cx.spent.model_calls.max(branch.cx.spent.model_calls);
        cx.spent.branches = cx.spent.branches.max(branch.cx.spent.branches);
    }
    cx.interrupts.check(Site::Step(cx.step_id()))?;
    for branch in &finished {
        match &branch.result {
            Err(error) if parallel.keeps_successes => cx.warn(format!("Branch '{}' failed: {error}", branch.key)),
            Err(error) => return Err(error.clone()),
            Ok(_) => {}
        }
    }
    publish(cx, &finished)?;
    Ok(finished
        .into_iter()
        .map(|branch| BranchResult { key: branch.key, result: branch.result.map(|(_, text)| text) })
        .collect())
}

/// Refuses a bad request before any branch starts, and finds each branch's step.
fn admit(cx: &mut Cx, branches: &[BranchRequest]) -> Result<Vec<usize>, Error> {
    cx.spent.branches += branches.len();
    within(cx.spent.branches, cx.limits().branches, "branches")?;
    let mut keys = HashSet::new();
    let admit = |branch: &BranchRequest| {
        if !keys.insert(branch.key.clone()) {
            return Err(Error::new(ErrorCode::BranchConflict, format!("Two branches have the key '{}'", branch.key)));
        }
        let step = cx.turn.plan.find(&branch.step)?;
        cx.states.ensure_idle(&cx.turn.plan, step).map(|()| step)
    };
    branches.iter().map(admit).collect()
}

async fn run_branch(
    parent: &Cx,
    saved: &Arc<Envelope>,
    index: usize,
    step: usize,
    request: BranchRequest,
) -> (usize, Finished) {
    let BranchRequest { key, message, inputs, .. } = request;
    let mut cx = parent.fork(key.clone(), saved);
    let result = async {
        routing::apply(&mut cx, inputs)?;
        let seeded = Arc::clone(cx.states.settled(&cx.turn.plan, step));
        Ok((seeded, run_child(&mut cx, step, message).await?))
    };
    let result = result.await;
    (index, Finished { cx, step, key, result })
}

/// Writes nothing unless everything combines.
fn publish(cx: &mut Cx, finished: &[Finished]) -> Result<(), Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let mut totals = BTreeMap::new();
    let mut writers = BTreeMap::new();
    for branch in finished {
        let Ok((before, _)) = &branch.result else { continue };
        let (def, after) = (&plan.steps[branch.step].def, branch.cx.states.settled(&plan, branch.step));
        let failed = |cause: BoxError| {
            Error::caused_by(ErrorCode::InvalidData, format_args!("Branch '{}' cannot be merged", branch.key), cause)
        };
        for field in changed_fields(def.info.fields, before, after).map_err(failed)? {
            let total =
                unique(totals.entry(branch.step).or_insert_with(|| cx.states.settled(&plan, branch.step).duplicate()));
            match (field.reducer, writers.insert((branch.step, field.name), &branch.key)) {
                (Some(reduce), _) => reduce(total, &**before, &**after).map_err(|cause| {
                    let what = format!("Branch '{}' cannot be merged into `{}`", branch.key, field.name);
                    Error::caused_by(ErrorCode::BranchConflict, what, cause)
                })?,
                (None, None) => (field.swap)(total, unique(&mut after.duplicate())),
                (None, Some(first)) => {
                    let (second, field, step) = (&branch.key, field.name, def.id());
                    let message = format!(
                        "Branches '{first}' and '{second}' both changed `{field}` of step '{step}'. Give the field a #[reduce(..)]"
                    );
                    return Err(Error::new(ErrorCode::BranchConflict, message));
                }
            }
        }
    }
    totals.into_iter().for_each(|(step, total)| cx.states.replace(&plan, step, total));
    cx.commit_states()
}

/// A field changed if taking it alone from `after` changes the stored JSON. That needs no
/// `PartialEq`, and holds under any serde attribute.
fn changed_fields(
    fields: &'static [Field],
    before: &Arc<dyn DynState>,
    after: &Arc<dyn DynState>,
) -> Result<Vec<&'static Field>, BoxError> {
    let stored = |state: &dyn DynState| Ok::<Value, BoxError>(serde_json::from_str(state.encode()?.get())?);
    let (original, mut probe, mut donor) = (stored(&**before)?, before.duplicate(), after.duplicate());
    let mut changed = Vec::new();
    for field in fields {
        (field.swap)(unique(&mut probe), unique(&mut donor));
        if stored(&*probe)? != original {
            changed.push(field);
        }
        (field.swap)(unique(&mut probe), unique(&mut donor));
    }
    Ok(changed)
}
