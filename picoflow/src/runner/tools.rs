//! Dispatches the calls of one response to their handlers.

use std::future::ready;
use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::Value;
use tracing::Instrument;

use super::calls::{self, Arguments};
use super::routing::{self, Source};
use super::{Outcome, approval, hooks};
use crate::data::Answer;
use crate::data::ToolCall;
use crate::error::Error;
use crate::event::Event;
use crate::flow::cx::{Cx, Site};
use crate::flow::plan::{Binding, Implementation, StepPlan};
use crate::flow::route::{Route, stay};
use crate::flow::tables::Calls;
use crate::provider::ToolSpec;
use crate::telemetry;

/// The calls of one response, with the step that made them.
pub(super) struct Round<'a> {
    pub step: &'a StepPlan,
    pub offered: &'a [ToolSpec],
    pub calls: &'a [ToolCall],
    pub is_approved: bool,
}

/// Breaks when the step was left or the turn has its answer.
type Progress = Result<ControlFlow<Option<Answer>>, Error>;

impl<'a> Round<'a> {
    pub async fn dispatch(&self, cx: &mut Cx, arguments: Vec<Arguments>) -> Outcome {
        let has = |tool: &str| self.calls.iter().any(|call| call.name == tool);
        let group = self.step.tools.groups.iter().find(|group| {
            group.tools.iter().all(|tool| has(tool) && self.binding(tool).is_some())
                && self.calls.iter().all(|call| group.tools.contains(&call.name()))
        });
        if let Some(group) = group {
            let progress = self.handle(cx, self.calls, arguments, Some(&group.implementation)).await?;
            return Ok(progress.break_value().flatten());
        }
        for (index, arguments) in arguments.into_iter().enumerate() {
            if let Break(answer) = self.handle(cx, &self.calls[index..=index], vec![arguments], None).await? {
                for call in &self.calls[index + 1..] {
                    cx.emit(|| Event::ToolReturned {
                        step: self.step.def.id(),
                        call: call.clone(),
                        result: calls::NOT_RUN.into(),
                    });
                }
                return Ok(answer);
            }
        }
        Ok(None)
    }

    fn binding(&self, tool: &str) -> Option<&'a Binding> {
        let is_offered = self.offered.iter().any(|spec| spec.name() == tool);
        self.step.tools.bindings.iter().find(|binding| is_offered && binding.spec.name() == tool)
    }

    /// Runs one handler: a tool's on one call, or a group's on all of them.
    async fn handle(
        &self,
        cx: &mut Cx,
        batch: &'a [ToolCall],
        arguments: Vec<Arguments>,
        group: Option<&'a Implementation>,
    ) -> Progress {
        let Some(first) = self.binding(&batch[0].name) else {
            self.refuse_unknown(cx, batch);
            return Ok(Continue(()));
        };
        let checked: Vec<_> =
            batch.iter().zip(arguments).map(|(call, arguments)| self.check(call, arguments)).collect();
        if checked.iter().any(Result::is_err) {
            for (call, checked) in batch.iter().zip(checked) {
                match checked {
                    Err(problem) => calls::refuse(cx, self.step, call, &calls::invalid(&call.name, &problem)),
                    Ok(_) => calls::answer(cx, self.step, std::slice::from_ref(call), calls::GROUP_NOT_RUN),
                }
            }
            return Ok(Continue(()));
        }
        if !self.is_approved && checked.iter().flatten().any(|(_, needs_approval)| *needs_approval) {
            return approval::request(cx, self.step, batch).map(|answer| Break(Some(answer)));
        }

        cx.interrupts.check(Site::Tool(&batch[0].name))?;
        let arguments: Vec<_> = checked.into_iter().flatten().map(|(arguments, _)| arguments).collect();
        let origin = cx.frame.step;
        batch.iter().for_each(|call| cx.history().set_result(&call.id, calls::UNFINISHED));
        let outcome = match invoke(cx, group.unwrap_or(&first.implementation), &batch[0], arguments).await {
            Ok(route) => routing::follow(cx, route, Source::Tool(batch)).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(None) if cx.frame.step == origin => Ok(Continue(())),
            Ok(answer) => Ok(Break(answer)),
            Err(error) => {
                if cx.frame.step == origin && cx.interrupts.check("").is_ok() {
                    calls::answer(cx, self.step, batch, calls::FAILED);
                }
                Err(error)
            }
        }
    }

    /// The call's valid arguments, and whether they need approval.
    fn check(&self, call: &'a ToolCall, arguments: Arguments) -> Result<((&'a str, Value), bool), String> {
        let named = [(call.name(), arguments?)];
        let mut needs_approval = false;
        if let Some(binding) = self.binding(&call.name) {
            binding.spec.schema.check(&named[0].1)?;
            needs_approval = binding.needs_approval.map_or(Ok(false), |decide| decide(Calls(&named)))?;
        }
        let [named] = named;
        Ok((named, needs_approval))
    }

    fn refuse_unknown(&self, cx: &mut Cx, batch: &[ToolCall]) {
        let (name, offered): (_, Vec<_>) = (&batch[0].name, self.offered.iter().map(ToolSpec::name).collect());
        cx.warn(format!("The model called '{name}', which this step did not offer"));
        let result = match &offered[..] {
            [] => format!("There is no tool named {name}. No tools are on offer: answer in text."),
            offered => format!("There is no tool named {name}. The tools on offer are: {}.", offered.join(", ")),
        };
        calls::refuse(cx, self.step, &batch[0], &result);
    }
}

async fn invoke(
    cx: &mut Cx,
    implementation: &Implementation,
    call: &ToolCall,
    mut arguments: Vec<(&str, Value)>,
) -> Result<Route, Error> {
    let (site, span) = (Site::Tool(&call.name), telemetry::tool(call));
    let limited = cx.interrupts.with_timeout(cx.limits().tool_timeout);
    let outer = std::mem::replace(&mut cx.interrupts, limited);
    let mut refusal = None;
    let route = match implementation {
        Implementation::Method(handler, owner) => {
            let run = hooks::run(cx, site, *owner, |state, cx| {
                // A type can refuse what its schema allows, as a date does.
                handler(state, cx, Calls(&arguments)).unwrap_or_else(|problem| {
                    let told = refusal.insert(calls::invalid(&call.name, &problem));
                    Box::pin(ready(Ok(stay(told.clone()))))
                })
            });
            run.instrument(span.clone()).await
        }
        Implementation::External(handler) => {
            let pending = handler(arguments.swap_remove(0).1);
            let run = hooks::run(cx, site, None, |_, _| Box::pin(async { Ok(stay(pending.await?)) }));
            Box::pin(run).instrument(span.clone()).await
        }
    };
    cx.interrupts = outer;
    if let Some(told) = refusal {
        cx.frame.invalid_calls.note(call, &told);
    }
    if cx.turn.runtime.traces_content {
        let result = route.as_ref().ok().and_then(|route| route.0.feedback.as_deref());
        telemetry::content::record_call(&span, call, result);
    }
    route.inspect_err(|error| telemetry::record_error(&span, error.code()))
}
