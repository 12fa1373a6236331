//! Works out where a route leads, and refuses one that cannot be followed before any hook runs.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::routing::Source;
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::flow::directions::{Directions, Movement};
use crate::flow::plan::Admitted;
use crate::flow::tables::Kind;
use crate::limits::within;

pub(super) struct Course {
    pub way: Way,
    /// How many suspended steps stay. Those above them are left first.
    pub keeps: usize,
}

pub(super) enum Way {
    /// With an input that replaces the step's own.
    Stay(Option<Arc<RawValue>>),
    Go(Admitted),
    Detour(Admitted),
    Back,
}

impl Course {
    pub fn moves(&self) -> bool {
        !matches!(self.way, Way::Stay(_))
    }
}

pub(super) fn admit(
    cx: &mut Cx,
    directions: &mut Directions,
    source: Source<'_>,
) -> Result<Course, Error> {
    if cx.is_child() {
        check_child(cx, directions)?;
    }
    let course = plot(cx, directions)?;
    if let Source::Tool(_) = source {
        let result_bytes = directions.extras.feedback.as_ref().map_or(0, String::len);
        within(
            result_bytes,
            cx.limits().tool_result_bytes,
            "tool_result_bytes",
        )?;
    }
    // A logic step that stays calls no model, so nothing else would bound it.
    if course.moves() || matches!(source, Source::Hook) && directions.ending.is_none() {
        cx.spent.transitions += 1;
        within(cx.spent.transitions, cx.limits().transitions, "transitions")?;
    }
    Ok(course)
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

fn plot(cx: &Cx, directions: &mut Directions) -> Result<Course, Error> {
    let plan = &cx.turn.plan;
    let depth = cx.session.progress.suspended().len();
    let mut keeps = if directions.extras.drops_detours {
        0
    } else {
        depth
    };
    let depth_of = |to: &Admitted| cx.session.progress.depth_of(plan.steps[to.step].def.id());
    let way = match &directions.movement {
        Movement::Stay => Way::Stay(None),
        Movement::Go(to) => match plan.admit(to)? {
            own if own.step == cx.frame.step => Way::Stay(own.input),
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
                return Ok(Course {
                    way: Way::Stay(None),
                    keeps: depth,
                });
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
    Ok(Course { way, keeps })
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
