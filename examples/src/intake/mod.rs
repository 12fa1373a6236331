//! A clinic's intake: three facts, each validated. It shows an initial step that is chosen from the
//! context, and a group handler.
//!
//! Each question is a `direct` reply. That saves a model call, and a model that has a tool to save
//! with, and no answer yet, may make one up.

mod address;
mod birth_date;
mod greet;
mod name;

use picoflow::prelude::*;

pub use address::AskAddress;
pub use birth_date::AskBirthDate;
pub use greet::Greet;
pub use name::AskName;

const DATE_QUESTION: &str = "What is your date of birth?";
const ADDRESS_QUESTION: &str = "What is your home address?";

#[flow(id = "intake", steps(Greet, AskName, AskBirthDate, AskAddress))]
pub struct Intake;

#[flow]
impl Flow for Intake {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna").with_temperature(0.0)
    }

    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        Ok(match (cx.user_message(), known_name(cx)?) {
            (None, _) => start_at::<Greet>(),
            (Some(_), None) => start_at::<AskName>(),
            (Some(_), Some(_)) => start_at::<AskBirthDate>(),
        })
    }
}

#[data]
struct Context {
    config: Option<Patient>,
}

#[data]
struct Patient {
    name: Option<String>,
}

/// The patient's name, from this conversation or from the page that started it.
fn known_name(cx: &Cx) -> Result<Option<String>> {
    let from_page = cx
        .context::<Context>()?
        .config
        .and_then(|patient| patient.name);
    Ok(cx
        .state::<AskName>()?
        .name
        .clone()
        .or(from_page)
        .filter(|name| !name.trim().is_empty()))
}
