//! A detour in which a person answers.

use picoflow_macros::{signal, step};
use uuid::Uuid;

use super::cx::Cx;
use super::route::{Route, back, direct, wait};
use super::step::LogicStep;
use super::tables::StepState;
use crate::data::{Message, Role};
use crate::error::Result;

/// The built-in step in which staff talk to the customer, and no model does.
///
/// List it in the flow, and take a [`detour`](crate::detour) to it. Each of the customer's turns then
/// gets a [silent](crate::Reply::is_silent) reply, until [staff](crate::Engine::staff) hand the
/// conversation back. The resumed step then gets what staff left unanswered. The memory `HandOver` has
/// all that was said in the last one.
///
/// Staff's messages pass `on_reply` middleware, and the flow's own signal handlers still run. What they leave to the
/// model, it is told after the hand-over. For a limit on the customer's wait, set a timer before the detour, have the
/// flow's handler go `back()`, and cancel the timer in `on_return`.
///
/// ```
/// # use picoflow::prelude::*;
/// use picoflow::HandOver;
///
/// fn ask_for_a_person() -> Route {
///     direct("A colleague will be with you shortly.").and(detour::<HandOver>())
/// }
/// ```
#[step]
#[derive(Debug)]
pub struct HandOver {
    /// Tells this hand-over from the next, so that it is handed back once.
    pub(crate) id: Uuid,
    /// How many messages its memory had when staff last wrote. One that release 0.1 began has none.
    answered: Option<usize>,
}

impl HandOver {
    /// In a hand-over, what the customer has written since staff last did.
    pub(crate) fn unanswered(cx: &Cx) -> Vec<Message> {
        if cx.step_id() == Self::INFO.id.text
            && let Ok(own) = cx.state::<Self>()
            && let Some(answered) = own.answered
        {
            let later = cx.messages().iter().skip(answered);
            let of_user = later.filter(|it| it.role() == Role::User);
            return of_user.cloned().collect();
        }
        Vec::new()
    }
}

#[signal(id = "picoflow.StaffMessage")]
pub(crate) struct StaffMessage {
    pub author: String,
    pub text: String,
}

#[signal(id = "picoflow.HandBack")]
pub(crate) struct HandBack {
    pub author: String,
    pub note: String,
    /// The one that was under way when it was sent.
    pub hand_over: Uuid,
}

#[step]
impl LogicStep for HandOver {
    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        if cx.suspended_steps().next().is_none() {
            return Err(
                "staff could not hand the conversation back. Reach it with `detour`".into(),
            );
        }
        self.id = Uuid::new_v4();
        self.answered = Some(0);
        cx.erase_memory();
        Ok(())
    }

    fn run(&mut self, _cx: &mut Cx) -> Result<Route> {
        Ok(wait())
    }

    #[on_signal]
    fn write(&mut self, cx: &Cx, message: StaffMessage) -> Route {
        self.answered = Some(cx.messages().len());
        direct(message.text).with_author(message.author)
    }

    #[on_signal]
    fn hand_back(&self, signal: HandBack) -> Option<Route> {
        // A timer may have ended that one first.
        if signal.hand_over != self.id {
            return None;
        }
        let ending = "A colleague has talked to the user, and you carry on from here.";
        Some(back().with_tool_feedback(match signal.note.trim() {
            "" => ending.into(),
            note => format!("{ending} Their note for you: {note}"),
        }))
    }
}
