use jiff::civil::Date;
use picoflow::prelude::*;

use super::{ADDRESS_QUESTION, AskAddress, AskName, known_name};

#[step]
pub struct AskBirthDate {
    pub date: Option<Date>,
}

#[data]
pub struct BirthDate {
    /// As YYYY-MM-DD.
    #[schemars(with = "String")]
    date: Date,
}

impl BirthDate {
    pub(super) fn checked(&self) -> Result<Date, &'static str> {
        let today = crate::today();
        if self.date <= today && self.date.year() >= 1900 {
            Ok(self.date)
        } else {
            Err("Not saved. Nobody alive was born then. Ask again.")
        }
    }
}

#[step]
impl Step for AskBirthDate {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let name = known_name(cx)?.unwrap_or_default();
        Ok(format!(
            "You register {name} at a clinic. Call save_birth_date with the date that they give."
        ))
    }

    /// Save the patient's date of birth.
    #[tool]
    fn save_birth_date(&mut self, cx: &Cx, #[args] date: BirthDate) -> Result<Route> {
        match date.checked() {
            Ok(date) => self.date = Some(date),
            Err(problem) => return Ok(stay(problem)),
        }
        // `AskName` offers this tool too, so the name may still be missing.
        Ok(if known_name(cx)?.is_some() {
            direct(ADDRESS_QUESTION).and_go::<AskAddress>()
        } else {
            go::<AskName>().with_tool_feedback("Saved. Now ask for the name.")
        })
    }
}
