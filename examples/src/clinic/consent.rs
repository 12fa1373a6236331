use picoflow::prelude::*;

use super::wording::{CALL_US, CONSENT, THANKS};
use super::{Desk, Verified};

/// What the clinic remembers from one conversation to the next, besides the model's notes.
#[state(customer)]
pub struct Patient {
    pub consented_at: Option<jiff::Timestamp>,
}

/// No model words the question or reads the answer.
#[step(input = Verified, memory = "chat")]
pub struct Consent;

#[step]
impl LogicStep for Consent {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let desk = go_with::<Desk>(cx.input::<Self>()?);
        if cx.state::<Patient>()?.consented_at.is_some() {
            return Ok(desk);
        }
        Ok(match cx.answer_to(CONSENT.say(cx)) {
            Some(true) => {
                cx.state_mut::<Patient>()?.consented_at = Some(cx.now().try_into()?);
                direct(THANKS.say(cx)).and(desk)
            }
            Some(false) => finish(CALL_US.say(cx)),
            None => direct(CONSENT.say(cx)),
        })
    }
}
