use picoflow::prelude::*;

use super::birth_date::BirthDate;
use super::{ADDRESS_QUESTION, AskAddress, AskBirthDate, DATE_QUESTION};

#[step]
pub struct AskName {
    pub name: Option<String>,
}

#[data]
pub struct FullName {
    /// The first and last name, as the patient gave them.
    name: String,
}

impl FullName {
    fn checked(&self) -> Result<String, &'static str> {
        match self.name.split_whitespace().collect::<Vec<_>>() {
            words if words.len() > 1 => Ok(words.join(" ")),
            _ => Err("Not saved. Ask for both a first and a last name."),
        }
    }
}

#[step]
impl Step for AskName {
    fn prompt(&self, _cx: &Cx) -> &str {
        "You register patients at a clinic. Call save_name with the name that the patient gives."
    }

    /// Save the patient's full name.
    #[tool]
    fn save_name(&mut self, cx: &Cx, #[args] name: FullName) -> Result<Route> {
        match name.checked() {
            Ok(name) => self.name = Some(name),
            Err(problem) => return Ok(stay(problem)),
        }
        Ok(match cx.state::<AskBirthDate>()?.date {
            Some(_) => direct(ADDRESS_QUESTION).and_go::<AskAddress>(),
            None => direct(DATE_QUESTION).and_go::<AskBirthDate>(),
        })
    }

    /// Takes both facts at once. One by one, the first call would leave the step before the second ran.
    #[tools("save_name", "save_birth_date")]
    fn save_both(&mut self, names: Vec<FullName>, dates: Vec<BirthDate>) -> Route {
        // A group runs only if each of its tools was called, and the last call is the correction.
        match (
            names[names.len() - 1].checked(),
            dates[dates.len() - 1].checked(),
        ) {
            (Ok(name), Ok(date)) => {
                self.name = Some(name);
                direct(ADDRESS_QUESTION)
                    .and_go::<AskAddress>()
                    .with_state(move |step: &mut AskBirthDate| step.date = Some(date))
            }
            (Ok(name), Err(_)) => {
                self.name = Some(name);
                direct(DATE_QUESTION).and_go::<AskBirthDate>()
            }
            (Err(problem), _) => stay(problem),
        }
    }
}
