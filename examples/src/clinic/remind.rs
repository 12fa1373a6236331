use picoflow::prelude::*;

use super::wording::{CALL_US, CONFIRM, CONFIRMED};
use super::{Appointment, Language, Practice};

#[signal]
struct Unanswered;

/// Texted a day before an appointment, whether or not a conversation is under way.
#[step(input = (Appointment, Language))]
pub struct Remind;

#[step]
impl LogicStep for Remind {
    /// A session with a timer is not idle, so the answer may take hours.
    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        let (appointment, _) = cx.input::<Self>()?;
        Ok(cx.schedule_at::<Unanswered>(
            "unanswered",
            appointment.at.timestamp().try_into()?,
            &Unanswered,
        )?)
    }

    fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
        cx.unschedule("unanswered");
        Ok(())
    }

    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let (appointment, language) = cx.input::<Self>()?;
        let question = format!("{} {appointment}", CONFIRM.to(language));
        Ok(match cx.answer_to(&question) {
            Some(true) if cx.service::<Practice>()?.confirm(&appointment) => {
                direct(format!("{} {appointment}", CONFIRMED.to(language))).and_back()
            }
            Some(true) => direct(CALL_US.to(language)).and_back(),
            _ if cx.user_message().is_some() => back(),
            _ => direct(question),
        })
    }

    #[on_signal]
    fn give_up(&self, cx: &mut Cx, _: Unanswered) -> Result<Route> {
        cx.complete()?;
        Ok(wait())
    }
}
