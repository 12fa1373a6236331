use std::time::SystemTime;

use jiff::ZonedDateTime;
use jiff::civil::Weekday;
use picoflow::customers::TakeNotes;
use picoflow::prelude::*;
use picoflow::twilio::Twilio;

use super::wording::{BOOKED, FEE};
use super::{Branch, DAY, Practice, Remind, Verified, Visit};

#[data]
#[derive(Copy)]
pub enum Day {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
}

#[step(input = Verified, memory = "chat", include(TakeNotes))]
pub struct Desk {
    offered: Vec<ZonedDateTime>,
}

#[step]
impl Step for Desk {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let language = format!("{:?}", cx.state::<Visit>()?.language);
        Ok(prompt!("desk.md", language))
    }

    /// What changes goes here and not in the prompt, which the provider can then cache.
    fn on_request(&self, cx: &Cx, request: &mut ModelRequest) -> Result<()> {
        let today = Branch::of(cx)?.time(cx.now())?;
        request.add_context(format!("Today is {}.", today.strftime("%A %F")));
        for appointment in cx.service::<Practice>()?.appointments(&cx.input::<Self>()?) {
            request.add_context(format!(
                "Appointment {} is on {appointment}.",
                appointment.id
            ));
        }
        Ok(())
    }

    /// List the free times of a day.
    #[tool]
    fn find_times(
        &mut self,
        cx: &Cx,
        day: Day,
        /// 0 for the coming such day, 1 for the one after it, and so on.
        #[serde(default)]
        weeks_later: u8,
    ) -> Result<String> {
        let branch = Branch::of(cx)?;
        let weekday = Weekday::from_monday_zero_offset(day as i8)?;
        let day = branch
            .time(cx.now())?
            .nth_weekday(1 + i32::from(weeks_later), weekday)?;
        self.offered = cx.service::<Practice>()?.free_times(branch, &day)?;
        let hours = Vec::from_iter(
            self.offered
                .iter()
                .map(|it| it.strftime("%H:%M").to_string()),
        );
        Ok(format!(
            "Free on {}: {}.",
            day.strftime("%A %F"),
            hours.join(", ")
        ))
    }

    /// Book one of the times that find_times gave.
    #[tool]
    async fn book(
        &self,
        cx: &mut Cx,
        /// From 0 to 23.
        hour: i8,
        /// Only to move an appointment: its number.
        replaces: Option<u32>,
    ) -> Result<Route> {
        let Some(at) = self.offered.iter().find(|it| it.hour() == hour) else {
            return Ok(stay("Not booked: call find_times, and offer one of those."));
        };
        let (patient, practice, branch) = (
            cx.input::<Self>()?,
            cx.service::<Practice>()?,
            Branch::of(cx)?,
        );
        let book = async |effect: Effect| {
            Ok(practice.book(effect.idempotency_key(), branch, &patient, at, replaces))
        };
        // A patient may book a time again that they have cancelled.
        let appointment = match cx
            .once_more(&format!("book {at} for {replaces:?}"), book)
            .await?
        {
            Ok(appointment) => appointment,
            Err(problem) => return Ok(stay(format!("Not booked: {problem}."))),
        };
        cx.outcome("booked");
        let (name, day_before) = (
            reminder_of(appointment.id),
            SystemTime::try_from(at.timestamp())? - DAY,
        );
        cx.cancel_follow_up(&name)?;
        if day_before > cx.now() {
            let reminder = (appointment.clone(), cx.state::<Visit>()?.language);
            cx.follow_up::<Remind>(&name, day_before, reminder)?
                .to(practice.mobile(&patient), &Twilio::via(branch.number))?;
        }
        // From the record, so that the patient sees it if the model has picked another day.
        Ok(direct(format!("{} {appointment}.", BOOKED.say(cx))))
    }

    /// Cancel an appointment.
    #[tool(approval, check = is_unknown, ask = FEE.say(cx))]
    fn cancel(&self, cx: &mut Cx, number: u32) -> Result<&str> {
        cx.service::<Practice>()?
            .cancel(&cx.input::<Self>()?, number);
        cx.cancel_follow_up(&reminder_of(number))?;
        Ok("Cancelled.")
    }

    fn is_unknown(&self, cx: &mut Cx, number: u32) -> Result<Option<Route>> {
        let own = cx.service::<Practice>()?.appointments(&cx.input::<Self>()?);
        let is_unknown = own.iter().all(|it| it.id != number);
        Ok(is_unknown.then(|| stay("The patient has no appointment with that number.")))
    }
}

/// A moved appointment keeps its number, so its new reminder replaces the old.
fn reminder_of(appointment: u32) -> String {
    format!("reminder of {appointment}")
}
