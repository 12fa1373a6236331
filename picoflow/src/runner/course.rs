//! Works out where a route leads, and refuses one that cannot be followed before any hook runs.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::calls;
use crate::data::{Answer, CallResult, Message, MessageKind, ToolCall};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::flow::directions::{Directions, Ending, Extras, Movement};
use crate::flow::plan::{Admitted, StepPlan};
use crate::flow::route::Route;
use crate::flow::tables::Kind;
use crate::limits::within;

pub(super) enum Way {
    /// With an input that replaces the step's own.
    Stay(Option<Arc<RawValue>>),
    Go(Admitted),
    Detour(Admitted),
    Back,
}

fn check_child(cx: &Cx, directions: &Directions) -> Result<(), Error> {
    let plan = &cx.turn.plan;
    let what = match &directions.movement {
        Movement::Go(to) if plan.find(&to.step)? != cx.frame.step => {
            format!("goto '{}'", plan.steps[plan.find(&to.step)?].def.id())
        }
        Movement::Detour(to) => format!("take a detour to '{}'", to.step.name()),
        Movement::Back => "go back".into(),
        _ if directions.extras.drops_detours => "drop the detours".into(),
        _ => return Ok(()),
    };
    Err(invalid(format!(
        "Cannot {what} from a child execution frame. Return a result to the owning step instead."
    )))
}

/// Also says how many suspended steps stay.
fn plot(cx: &Cx, directions: &mut Directions) -> Result<(Way, usize), Error> {
    let plan = &cx.turn.plan;
    let depth = cx.session.flow.suspended().len();
    let mut keeps = if directions.extras.drops_detours {
        0
    } else {
        depth
    };
    let depth_of = |to: &Admitted| cx.session.flow.depth_of(plan.steps[to.step].def.id());
    let way = match &directions.movement {
        Movement::Stay => Way::Stay(None),
        Movement::Go(to) => match plan.admit(to)? {
            own if own.step == cx.frame.step && !directions.extras.enters_anew => {
                Way::Stay(own.input)
            }
            to => {
                // A step is never both current and suspended.
                keeps = keeps.min(depth_of(&to).unwrap_or(depth));
                Way::Go(to)
            }
        },
        Movement::Detour(to) => {
            let to = plan.admit(to)?;
            if to.step == cx.frame.step || depth_of(&to).is_some_and(|depth| depth < keeps) {
                decline_detour(cx, directions, plan.steps[to.step].def.id())?;
                return Ok((Way::Stay(None), depth));
            }
            within(keeps + 1, cx.limits().detours, "detours")?;
            Way::Detour(to)
        }
        Movement::Back if depth == 0 => {
            let step = cx.step_id();
            return Err(invalid(format!(
                "Step '{step}' goes back, but no step is suspended. Reach it with `detour`, or look at cx.suspended_steps() first"
            )));
        }
        Movement::Back => {
            keeps = keeps.max(1);
            Way::Back
        }
    };
    Ok((way, keeps))
}

/// A reply stands without its move. Otherwise the model is told, and a step that has none would only
/// ask again.
fn decline_detour(cx: &Cx, directions: &mut Directions, target: &str) -> Result<(), Error> {
    let step = cx.step_id();
    let has_model = matches!(cx.step().def.kind, Kind::Chat(_));
    if !has_model && directions.ending.is_none() {
        let problem = "which is current or suspended already";
        return Err(invalid(format!(
            "Step '{step}' takes a detour to '{target}', {problem}"
        )));
    }
    let advice = match target == step {
        true => "that is what you are doing now. Carry on with it yourself",
        false => "that is already under way, and waits for you to finish this",
    };
    // The rest was meant for the target.
    let data = directions.extras.data.take();
    directions.extras = Default::default();
    match directions.ending {
        Some(_) => directions.extras.data = data,
        None => directions.extras.feedback = Some(format!("Nothing changed: {advice}.")),
    }
    Ok(())
}

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::InvalidRoute, message)
}

/// The end of the turn or child, or `None` if another pass follows.
pub(super) type Outcome = Result<Option<Answer>, Error>;

/// What returned the route.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Hook,
    /// `on_response`, with a reply in place of this message. The reply keeps its reasoning.
    Answer(&'a Message),
    /// The handler of these calls.
    Tool(&'a [ToolCall]),
}

/// A route that was admitted. It is passed in a box, since each `async fn` on its way would keep two copies.
pub(super) struct Leg<'a> {
    pub way: Way,
    /// How many suspended steps stay. Those above them are left first.
    pub keeps: usize,
    pub extras: Extras,
    pub source: Source<'a>,
}

/// With no ending, the turn goes on.
pub(super) type Admission<'a> = (Box<Leg<'a>>, Option<Ending>);

impl<'a> Leg<'a> {
    pub fn admit(cx: &mut Cx, route: Route, source: Source<'a>) -> Result<Admission<'a>, Error> {
        let mut directions = *route.0;
        if cx.is_child() {
            check_child(cx, &directions)?;
        }
        let (way, keeps) = plot(cx, &mut directions)?;
        let Directions {
            ending, mut extras, ..
        } = directions;
        if let Source::Tool(_) = source {
            let bytes = extras.feedback.as_ref().map_or(0, String::len);
            within(bytes, cx.limits().tool_result_bytes, "tool_result_bytes")?;
        } else if !matches!(way, Way::Back) {
            extras.message = extras.message.or(extras.feedback.take().map(Message::user));
        }
        let leg = Box::new(Self {
            way,
            keeps,
            extras,
            source,
        });
        // A logic step that stays calls no model, so nothing else would bound it.
        if leg.moves() || matches!(source, Source::Hook) && ending.is_none() {
            cx.spent.transitions += 1;
            within(cx.spent.transitions, cx.limits().transitions, "transitions")?;
        }
        if ending.as_ref().is_some_and(|ending| ending.finishes) {
            cx.check_may_complete()?;
        }
        Ok((leg, ending))
    }

    pub fn moves(&self) -> bool {
        !matches!(self.way, Way::Stay(_))
    }
}

/// Call it last, so that the model is never told of a move that then failed.
pub(super) fn apply_extras(
    cx: &mut Cx,
    origin: &StepPlan,
    extras: Extras,
    source: Source<'_>,
    default_result: CallResult<'_>,
) {
    let visit = cx.visit_mut();
    visit.prompt = extras.prompt.or(visit.prompt.take());
    visit.content_type = extras.content_type.or(visit.content_type.take());
    if let Source::Tool(answered) = source {
        let feedback = extras
            .feedback
            .as_deref()
            .filter(|it| !it.trim().is_empty());
        let mut result = feedback.map_or(default_result, CallResult::ran);
        if extras.refuses_call {
            result.kind = MessageKind::NotRun;
        }
        calls::answer(cx, origin, answered, result);
    }
}
