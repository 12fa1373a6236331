//! Finds out who the patient is. Only this file can make a [`Verified`].

use std::time::Duration;

use jiff::civil::Date;
use picoflow::ErrorCode;
use picoflow::prelude::*;

use super::wording::{CALL_US, GREETING, OTHER_PATIENT};
use super::{Branch, Consent, Practice};

const GUESSES_AN_HOUR: u64 = 5;
const HOUR: Duration = Duration::from_hours(1);

#[proof]
pub struct Verified {
    patient: String,
}

impl Verified {
    pub fn patient(&self) -> &str {
        &self.patient
    }
}

#[step(memory = "chat")]
pub struct Greet;

#[step]
impl LogicStep for Greet {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match cx.user_message() {
            Some(_) => go::<Verify>(),
            None => direct(GREETING.say(cx)).and_go::<Verify>(),
        })
    }
}

#[step(memory = "chat")]
pub struct Verify;

#[step]
impl Step for Verify {
    fn prompt(&self, _cx: &Cx) -> String {
        prompt!("verify.md")
    }

    /// Check who the patient is.
    #[tool]
    async fn verify(
        &self,
        cx: &mut Cx,
        /// The first and last name.
        name: String,
        /// The date of birth, as YYYY-MM-DD.
        #[schemars(with = "String")]
        born: Date,
    ) -> Result<Route> {
        let name = name.trim().to_lowercase();
        // A try counts before it is checked, since many may come at once.
        let tries = cx.tally(&format!("tries of {name}"), HOUR).add(1).await?;
        let successes = cx.tally(&format!("successes of {name}"), HOUR);
        if tries.saturating_sub(successes.count().await?) > GUESSES_AN_HOUR {
            return Ok(direct(CALL_US.say(cx)));
        }
        let Some(patient) = cx.service::<Practice>()?.find(Branch::of(cx)?, &name, born) else {
            return Ok(stay(
                "No patient has that name and date of birth. Ask for both again.",
            ));
        };
        successes.add(1).await?;
        Ok(match cx.identify(&patient).await {
            Ok(()) => go_with::<Consent>(Verified { patient })
                .with_tool_feedback("The patient is verified."),
            // A family may share a phone, on which another's reminder began this session.
            Err(error) if error.code() == ErrorCode::CustomerMismatch => {
                finish(OTHER_PATIENT.say(cx))
            }
            Err(error) => return Err(error.into()),
        })
    }
}
