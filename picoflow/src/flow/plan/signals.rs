//! Which method takes which signal.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::RawValue;

use super::Plan;
use crate::document::{FlowState, Handlers, StoredStep};
use crate::error::{Error, ErrorCode};
use crate::flow::built_in::{BuiltIn, FollowUpDue};
use crate::flow::directions::StepRef;
use crate::flow::hand_over::{HandOver, StaffMessage};
use crate::flow::signal::Signal;
use crate::flow::tables::{FlowDef, ImplInfo, OnSignal, SignalInfo, StepDef, StepState, ToolSet};
use crate::json;

/// serde_json reads 128 levels, and the journal and its readers wrap a signal in more.
const SIGNAL_DEPTH: usize = 100;

/// By id, and by each alias.
pub(super) type Signals = BTreeMap<&'static str, &'static SignalInfo>;

/// The compiler has checked that each scheduled signal is handled. A step test's flow has no
/// handler for it, and must take it all the same.
pub(super) fn all_of(flow: &FlowDef, steps: &[StepDef]) -> Signals {
    let bodies = steps
        .iter()
        .flat_map(StepDef::bodies)
        .chain([&flow.body, &BuiltIn::DEF.body]);
    let of_body = |body: &ImplInfo| {
        let handled = body.handlers.iter().map(|handler| handler.signal);
        handled.chain(body.scheduled.iter().copied())
    };
    let named = |signal: &'static SignalInfo| signal.names().map(move |name| (name, signal));
    bodies.flat_map(of_body).flat_map(named).collect()
}

impl Plan {
    pub fn signal(&self, name: &str) -> Result<&'static SignalInfo, Error> {
        self.signals.get(name).copied().ok_or_else(|| {
            let flow = self.id();
            let message = format!(
                "Nothing in flow '{flow}' handles signal '{name:.64}'. Add an #[on_signal] method to a step or to the flow"
            );
            Error::new(ErrorCode::SignalNotHandled, message)
        })
    }

    #[cfg(feature = "server")]
    pub fn signal_fields(&self) -> BTreeMap<&'static str, &'static [&'static str]> {
        let signals = self.signals.values();
        signals.map(|it| (it.id.text, it.fields)).collect()
    }

    /// For a signal that is about to be stored.
    pub fn check_depth(&self, name: &str, data: &RawValue) -> Result<(), Error> {
        if json::depth(data.get()) > SIGNAL_DEPTH {
            let problem = format!("Signal '{name:.64}' is nested more than {SIGNAL_DEPTH} deep");
            return Err(Error::invalid(problem));
        }
        Ok(())
    }

    /// Fails unless a handler could take it.
    pub fn check_signal(&self, name: &str, data: &RawValue) -> Result<&'static SignalInfo, Error> {
        let signal = self.signal(name)?;
        json::as_stored(|| signal.fit(data)).map(|()| signal)
    }

    /// The step's own, a tool set's or the flow's, with the step if that is its `self`.
    pub fn handler(&self, step: usize, signal: &str) -> Option<(&'static OnSignal, Option<usize>)> {
        let key = self.signals.get(signal)?.key;
        // Staff's message was acknowledged, so it goes out even if a timer has ended the hand-over.
        let step = match signal == StaffMessage::INFO.id.text {
            true => self.find_name(HandOver::INFO.id.text)?,
            false => step,
        };
        // A detour would take the conversation away from staff.
        if signal == FollowUpDue::INFO.id.text
            && self.steps[step].def.id() == HandOver::INFO.id.text
        {
            return None;
        }
        let bodies = self.steps[step]
            .def
            .bodies()
            .chain([&self.def.body, &BuiltIn::DEF.body]);
        bodies.enumerate().find_map(|(position, body)| {
            let handler = body.handlers.iter().find(|it| it.signal.key == key)?;
            Some((handler, (position == 0).then_some(step)))
        })
    }
}

impl Handlers for Plan {
    fn first_id(&self) -> &'static str {
        self.first_id()
    }

    fn is_handed_over(&self, flow: &FlowState) -> bool {
        flow.cursor() == HandOver::INFO.id.text
    }

    fn waits(&self, step: &str, signal: &str) -> bool {
        // One that this replica does not know is due, so that another takes it, or it gets parked.
        let is_unheard = |step| self.handler(step, signal).is_none();
        self.signals.contains_key(signal) && self.find_name(step).is_some_and(is_unheard)
    }

    fn idle_limit(&self, flow: &FlowState) -> Option<Duration> {
        self.idle_limit
            .filter(|_| flow.visit_of(HandOver::INFO.id.text).is_none())
    }

    fn merge(
        &self,
        stored: &StoredStep,
        before: Option<&StoredStep>,
        after: &StoredStep,
    ) -> Result<StoredStep, Error> {
        let def = &self.steps[self.find(&StepRef::Name(after.name.clone()))?].def;
        def.merge(stored, before, after).map_err(|cause| {
            let what = format_args!(
                "Another session has changed the customer's '{}' during this turn",
                def.id()
            );
            Error::caused_by(ErrorCode::SessionConflict, what, cause)
        })
    }
}
