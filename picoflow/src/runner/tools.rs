//! Dispatches the calls of one response to their handlers.

use std::borrow::Cow;
use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::Value;

use super::calls::{self, Arguments};
use super::course::{Outcome, Source};
use super::{approval, handler, middleware, reviews, routing};
use crate::data::{Answer, CallResult, ToolCall};
use crate::error::Error;
use crate::flow::cx::{Cx, Site};
use crate::flow::middleware::{Call, Point};
use crate::flow::plan::{Binding, Implementation, StepPlan};
use crate::flow::route::Route;
use crate::flow::tables::{Calls, StaffRule};
use crate::provider::ToolSpec;

/// The calls of one response, with the step that made them.
pub(super) struct Round<'a> {
    pub step: &'a StepPlan,
    pub offered: &'a [ToolSpec],
    pub calls: &'a [ToolCall],
    /// False for some of the calls of a response that matched no group as a whole.
    pub may_group: bool,
    pub clearance: Clearance,
}

/// Who has approved a round's calls. Staff are asked after the customer.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Clearance {
    None,
    Customer,
    Staff,
}

/// Whose approval a call needs.
#[derive(Default)]
struct Needs {
    customer: bool,
    staff: Option<StaffRule>,
}

/// Breaks when the step was left or the turn has its answer.
type Handled = Result<ControlFlow<Option<Answer>>, Error>;

impl<'a> Round<'a> {
    pub async fn dispatch(&self, cx: &mut Cx, arguments: Vec<Arguments>) -> Outcome {
        let answer = match self.group_for(self.calls).filter(|_| self.may_group) {
            Some(group) => self
                .handle(cx, self.calls, arguments, Some(group))
                .await?
                .break_value()
                .flatten(),
            None => self.one_by_one(cx, arguments).await?,
        };
        // A child in this namespace has spoken since, and the model must answer the results, not that.
        let history = cx.session.flow.history(&self.step.namespace);
        if answer.is_none() && history.is_some_and(|history| !history.awaits_model()) {
            cx.session
                .flow
                .history_mut(&self.step.namespace)
                .move_exchange_to_end(&self.calls[0].id);
        }
        Ok(answer)
    }

    /// The handler that takes exactly the tools of these calls.
    fn group_for(&self, calls: &[ToolCall]) -> Option<&'a Implementation> {
        let is_called = |tool: &&str| {
            calls.iter().any(|call| call.name == *tool) && self.binding(tool).is_some()
        };
        let mut groups = self.step.tools.groups.iter();
        let group = groups.find(|group| {
            group.tools.iter().all(is_called)
                && calls.iter().all(|call| group.tools.contains(&call.name()))
        });
        group.map(|group| &group.implementation)
    }

    async fn one_by_one(&self, cx: &mut Cx, arguments: Vec<Arguments>) -> Outcome {
        let mut rest = self.calls.iter().zip(arguments);
        while let Some((call, arguments)) = rest.next() {
            let call = std::slice::from_ref(call);
            let Break(answer) = self.handle(cx, call, vec![arguments], None).await? else {
                continue;
            };
            let waits = answer
                .as_ref()
                .is_some_and(|answer| answer.approval.is_some());

            let mut also_waiting = Vec::new();
            for (later, arguments) in rest {
                if waits
                    && let Some(later) = Box::pin(self.if_it_waits(cx, later, arguments)).await?
                {
                    also_waiting.push(later);
                } else {
                    calls::answer(cx, self.step, std::slice::from_ref(later), calls::NOT_RUN);
                }
            }
            if waits && (!also_waiting.is_empty() || self.group_for(call).is_some()) {
                cx.session.flow.queue_approvals(also_waiting);
            }
            return Ok(answer);
        }
        Ok(None)
    }

    /// The call as a person would be asked about it, if it needs approval.
    async fn if_it_waits(
        &self,
        cx: &mut Cx,
        call: &ToolCall,
        arguments: Arguments,
    ) -> Result<Option<ToolCall>, Error> {
        let may_wait = |binding: &Binding| binding.tool.needs_approval.is_some();
        if arguments.is_err() || !self.binding(&call.name).is_some_and(may_wait) {
            return Ok(None);
        }
        let Call::Pass(mut call) = middleware::on_call(cx, call.clone()).await? else {
            return Ok(None);
        };
        let arguments = calls::parse(&mut call);
        let waits = match self.check(&call, arguments) {
            Ok((arguments, needs)) if needs.customer => {
                self.objection(cx, &call, &arguments).await?.is_none()
            }
            _ => false,
        };
        Ok(waits.then_some(call))
    }

    /// The route that the tool's own check takes in place of the call.
    async fn objection(
        &self,
        cx: &mut Cx,
        call: &ToolCall,
        arguments: &(&str, Value),
    ) -> Result<Option<Route>, Error> {
        match self
            .binding(&call.name)
            .and_then(|binding| binding.tool.check)
        {
            Some(check) => Box::pin(handler::check(cx, check, call, arguments)).await,
            None => Ok(None),
        }
    }

    /// The calls as the middleware leaves them. If it refuses one, it answers them all.
    async fn screen(
        &self,
        cx: &mut Cx,
        batch: &[ToolCall],
        arguments: &mut [Arguments],
    ) -> Result<Option<Vec<ToolCall>>, Error> {
        let mut passed = batch.to_vec();
        for (index, arguments) in arguments
            .iter_mut()
            .enumerate()
            .filter(|(_, arguments)| arguments.is_ok())
        {
            match middleware::on_call(cx, batch[index].clone()).await? {
                // What runs must be what the person was shown.
                Call::Pass(_) if self.clearance > Clearance::None => {}
                Call::Pass(mut call) => {
                    *arguments = calls::parse(&mut call);
                    passed[index] = call;
                }
                Call::Refuse(reason) => {
                    calls::refuse(cx, self.step, &passed.remove(index), &reason);
                    calls::answer(cx, self.step, &passed, calls::GROUP_REFUSED);
                    return Ok(None);
                }
            }
        }
        Ok(Some(passed))
    }

    fn binding(&self, tool: &str) -> Option<&'a Binding> {
        let is_offered = self.offered.iter().any(|spec| spec.name() == tool);
        self.step.tools.binding(tool).filter(|_| is_offered)
    }

    /// Runs one handler: a tool's on one call, or a group's on all of them.
    async fn handle(
        &self,
        cx: &mut Cx,
        batch: &[ToolCall],
        mut arguments: Vec<Arguments>,
        group: Option<&'a Implementation>,
    ) -> Handled {
        let Some(first) = self.binding(&batch[0].name) else {
            self.refuse_unknown(cx, batch);
            return Ok(Continue(()));
        };
        let mut batch = Cow::Borrowed(batch);
        if middleware::sees(cx, Point::Call) {
            match Box::pin(self.screen(cx, &batch, &mut arguments)).await? {
                Some(passed) => batch = passed.into(),
                None => return Ok(Continue(())),
            }
        }
        let batch = &*batch;
        let checked: Vec<_> = batch
            .iter()
            .zip(arguments)
            .map(|(call, arguments)| self.check(call, arguments))
            .collect();
        if checked.iter().any(Result::is_err) {
            for (call, checked) in batch.iter().zip(checked) {
                match checked {
                    Err(problem) => {
                        calls::refuse(cx, self.step, call, &calls::invalid(&call.name, &problem))
                    }
                    Ok(_) => calls::answer(
                        cx,
                        self.step,
                        std::slice::from_ref(call),
                        calls::GROUP_NOT_RUN,
                    ),
                }
            }
            return Ok(Continue(()));
        }
        // Before each approval, so that nobody is asked in vain, and after the last, since time has passed.
        for (call, (arguments, _)) in batch.iter().zip(checked.iter().flatten()) {
            if let Some(route) = self.objection(cx, call, arguments).await.transpose() {
                return Box::pin(self.follow(cx, batch, route)).await;
            }
        }
        let needs = || checked.iter().flatten().map(|(_, needs)| needs);
        if self.clearance < Clearance::Customer && needs().any(|needs| needs.customer) {
            return approval::request(cx, self.step, batch).map(|answer| Break(Some(answer)));
        }
        if self.clearance < Clearance::Staff && needs().any(|needs| needs.staff.is_some()) {
            let expires = needs().filter_map(|needs| needs.staff?.expires).min();
            return reviews::request(cx, self.step, batch, group.is_some(), expires).map(Continue);
        }

        cx.interrupts.check(Site::Tool(&batch[0].name))?;
        let arguments: Vec<_> = checked
            .into_iter()
            .flatten()
            .map(|(arguments, _)| arguments)
            .collect();
        batch
            .iter()
            .for_each(|call| cx.history().set_result(&call.id, CallResult::UNFINISHED));
        let implementation = group.unwrap_or(&first.implementation);
        let route = handler::invoke(cx, implementation, batch, arguments).await;
        self.follow(cx, batch, route).await
    }

    async fn follow(
        &self,
        cx: &mut Cx,
        batch: &[ToolCall],
        route: Result<Route, Error>,
    ) -> Handled {
        let origin = cx.frame.step;
        let outcome = match route {
            Ok(route) => routing::follow(cx, route, Source::Tool(batch)).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(None) if cx.frame.step == origin => Ok(Continue(())),
            Ok(answer) => Ok(Break(answer)),
            Err(error) => {
                if cx.frame.step == origin && cx.interrupts.check("").is_ok() {
                    calls::answer(cx, self.step, batch, CallResult::FAILED);
                }
                Err(error)
            }
        }
    }

    /// The call's valid arguments, and whose approval they need.
    fn check<'c>(
        &self,
        call: &'c ToolCall,
        arguments: Arguments,
    ) -> Result<((&'c str, Value), Needs), String> {
        let named = [(call.name(), arguments?)];
        let mut needs = Needs::default();
        // A form checks each value apart, to keep the valid ones.
        let is_form = |binding: &&Binding| matches!(binding.implementation, Implementation::Form);
        if let Some(binding) = self.binding(&call.name).filter(|binding| !is_form(binding)) {
            binding.tool.current_spec().schema.check(&named[0].1)?;
            needs.customer = binding
                .tool
                .needs_approval
                .map_or(Ok(false), |decide| decide(Calls(&named)))?;
            if let Some(rule) = binding.tool.staff {
                needs.staff = (rule.applies)(Calls(&named))?.then_some(rule);
            }
        }
        let [named] = named;
        Ok((named, needs))
    }

    fn refuse_unknown(&self, cx: &mut Cx, batch: &[ToolCall]) {
        let name = &batch[0].name;
        let offered: Vec<_> = self.offered.iter().map(ToolSpec::name).collect();
        cx.warn(format!(
            "The model called '{name}', which this step did not offer"
        ));
        let result = match &offered[..] {
            [] => format!("There is no tool named {name}. No tools are on offer: answer in text."),
            offered => format!(
                "There is no tool named {name}. The tools on offer are: {}.",
                offered.join(", ")
            ),
        };
        calls::refuse(cx, self.step, &batch[0], &result);
    }
}
