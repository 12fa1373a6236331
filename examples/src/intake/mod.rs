//! A clinic's intake: three facts, each validated. It shows an initial step that is chosen from the
//! context, and a group handler.

mod address;
mod birth_date;
mod name;

use picoflow::prelude::*;

pub use address::AskAddress;
pub use birth_date::AskBirthDate;
pub use name::AskName;

#[flow(id = "intake", steps(AskName, AskBirthDate, AskAddress))]
pub struct Intake;

#[flow]
impl Flow for Intake {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-4o-mini").with_temperature(0.0)
    }

    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        Ok(if known_name(cx)?.is_some() { start_at::<AskBirthDate>() } else { start_at::<AskName>() })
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
    let from_page = cx.context::<Context>()?.config.and_then(|patient| patient.name);
    Ok(cx.state::<AskName>()?.name.clone().or(from_page).filter(|name| !name.trim().is_empty()))
}
