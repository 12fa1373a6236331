use super::Plan;
use crate::session::document::{Arrival, Document};

impl Plan {
    /// Rewrites every old name in a stored session to the present one.
    pub fn resolve_aliases(&self, document: &mut Document) {
        let flow = &mut document.flow;
        if flow.name != self.id() {
            flow.name = self.id().into();
        }
        if self.by_name.len() == self.steps.len() {
            return;
        }
        let step_of =
            |name: &str| self.find_name(name).map(|index| &self.steps[index]).filter(|step| step.def.id() != name);

        // A namespace follows its step only if it is that step's default, and nothing still uses it.
        for old in flow.memory.keys().cloned().collect::<Vec<_>>() {
            if let Some(step) = step_of(&old).filter(|step| step.namespace == step.def.id())
                && self.steps.iter().all(|other| other.namespace != old)
            {
                flow.rename_memory(&old, &step.namespace);
            }
        }
        let models = std::mem::take(&mut flow.models).into_iter();
        flow.models =
            models.map(|(name, model)| (step_of(&name).map_or(name, |step| step.def.id().into()), model)).collect();

        let crossed_from = match &mut flow.arrival {
            Some(Arrival::Crossing { from, .. }) => Some(from),
            _ => None,
        };
        let names = std::iter::once(&mut flow.current_step)
            .chain(crossed_from)
            .chain(flow.steps.iter_mut().map(|stored| &mut stored.name))
            .chain(flow.sequence.iter_mut().map(|entry| &mut entry.step_name))
            .chain(document.warnings.iter_mut().chain(&mut document.errors).map(|diagnostic| &mut diagnostic.step));
        for name in names {
            if let Some(step) = step_of(name) {
                *name = step.def.id().into();
            }
        }
    }
}
