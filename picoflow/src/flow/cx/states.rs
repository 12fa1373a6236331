//! The steps' states during one turn.

use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;

use crate::data::SessionId;
use crate::document::{FlowState, StoredStep};
use crate::error::{Error, ErrorCode};
use crate::flow::plan::Plan;
use crate::flow::tables::DynState;

/// Each state is shared until it is written, which makes forks and rollbacks cheap.
#[derive(Clone)]
pub(crate) struct States {
    slots: Vec<OnceLock<Arc<dyn DynState>>>,
    /// What was written since the last commit, with the value before.
    written: Vec<(usize, Arc<dyn DynState>)>,
    /// The steps whose hook or tool holds `&mut self`, innermost last.
    pub running: Vec<Running>,
}

#[derive(Clone)]
pub(crate) struct Running {
    pub step: usize,
    /// The step as it was when it started a child.
    pub snapshot: Option<Arc<dyn DynState>>,
}

/// Each step's index and state.
pub(crate) type Encoded = Vec<(usize, Box<RawValue>)>;

impl States {
    /// Decodes every stored state now, so that one that no longer fits fails before anything is saved.
    pub fn load(plan: &Plan, flow: &mut FlowState, session: SessionId) -> Result<Self, Error> {
        let mut slots = vec![OnceLock::new(); plan.steps.len()];
        let mut revised = Vec::new();
        for stored in flow.stored_steps() {
            let name = &stored.name;
            let Some(index) = plan
                .find_name(name)
                .filter(|it| !plan.steps[*it].def.is_customers)
            else {
                continue;
            };
            let (state, revision) = plan.steps[index].def.state.open(stored).map_err(|cause| {
                let what =
                    format!("The state of step '{name}' in session {session} needs a migration");
                Error::caused_by(ErrorCode::SessionUnreadable, what, cause)
            })?;
            slots[index] = state.into();
            revised.extend(revision);
        }
        revised.into_iter().for_each(|it| flow.replace_step(it));
        Ok(Self {
            slots,
            written: Vec::new(),
            running: Vec::new(),
        })
    }

    /// Replaces the customer's states with `stored`, in which values may become known or unknown.
    pub fn load_customers(&mut self, plan: &Plan, stored: &mut [StoredStep]) -> Result<(), Error> {
        let steps = plan.steps.iter().enumerate();
        for (index, step) in steps.filter(|(_, it)| it.def.is_customers) {
            self.slots[index] = OnceLock::new();
            let is_its = |it: &&mut StoredStep| plan.find_name(&it.name) == Some(index);
            let Some(stored) = stored.iter_mut().find(is_its) else {
                continue;
            };
            let (state, revised) = step.def.state.open(stored).map_err(|cause| {
                let name = &stored.name;
                let what = format!("The customer's stored '{name}' does not fit its type");
                Error::caused_by(ErrorCode::SessionUnreadable, what, cause)
            })?;
            self.slots[index] = state.into();
            revised.into_iter().for_each(|revised| *stored = revised);
        }
        Ok(())
    }

    /// The state as of the step's last finished hook.
    pub fn settled(&self, plan: &Plan, step: usize) -> &Arc<dyn DynState> {
        self.slots[step].get_or_init(plan.steps[step].def.state.new)
    }

    pub fn read(&self, plan: &Plan, step: usize) -> Result<&dyn DynState, Error> {
        match self.running.iter().find(|running| running.step == step) {
            None => Ok(&**self.settled(plan, step)),
            Some(running) => running
                .snapshot
                .as_deref()
                .ok_or_else(|| in_use(plan, step)),
        }
    }

    pub fn ensure_idle(&self, plan: &Plan, step: usize) -> Result<(), Error> {
        if self.running.iter().any(|running| running.step == step) {
            Err(in_use(plan, step))
        } else {
            Ok(())
        }
    }

    pub fn write(&mut self, plan: &Plan, step: usize) -> Result<&mut dyn DynState, Error> {
        self.ensure_idle(plan, step)?;
        let state = self.settled(plan, step);
        if Arc::strong_count(state) > 1 || !self.is_written(step) {
            self.replace(plan, step, state.duplicate());
        }
        Ok(self.slots[step]
            .get_mut()
            .and_then(Arc::get_mut)
            .expect("the state was just made unique"))
    }

    pub fn replace(&mut self, plan: &Plan, step: usize, state: Arc<dyn DynState>) {
        if !self.is_written(step) {
            self.written
                .push((step, Arc::clone(self.settled(plan, step))));
        }
        self.slots[step] = state.into();
    }

    fn is_written(&self, step: usize) -> bool {
        self.written.iter().any(|(written, _)| *written == step)
    }

    /// Takes what was written, as it is to be stored: all of it or, if any cannot be, none.
    pub fn encode(&mut self, plan: &Plan) -> Result<Encoded, Error> {
        let encode = |&(step, _): &(usize, _)| {
            let id = plan.steps[step].def.id();
            let encoded = self.settled(plan, step).encode().map_err(|cause| {
                let what = format_args!("The state of step '{id}' cannot be stored");
                Error::caused_by(ErrorCode::InvalidData, what, cause)
            });
            Ok((step, encoded?))
        };
        let encoded: Result<_, Error> = self.written.iter().map(encode).collect();
        let encoded = encoded.inspect_err(|_| self.roll_back())?;
        self.written.clear();
        Ok(encoded)
    }

    pub fn roll_back(&mut self) {
        for (step, before) in self.written.drain(..) {
            self.slots[step] = before.into();
        }
    }
}

fn in_use(plan: &Plan, step: usize) -> Error {
    let step = plan.steps[step].def.id();
    let message = format!(
        "Step '{step}' is running a hook or tool. There, use `self`; its children can read it, but not change or run it"
    );
    Error::new(ErrorCode::StateInUse, message)
}
