//! Version 1 had a step for each fact.

use jiff::civil::Date;
use picoflow::prelude::*;

use super::register::{Known, Page, PatientDraft, Register};

#[data]
struct AskBirthDate {
    #[schemars(with = "Option<String>")]
    date: Option<Date>,
}

pub fn from_version_1(session: &mut StoredSession) -> Result<()> {
    if session.flow_version() > 1 || session.current_step() == "Greet" {
        return Ok(());
    }
    let sources = [
        session.state::<Known>("AskName")?,
        session.context::<Page>()?.config,
    ];
    let known = PatientDraft {
        name: sources.into_iter().flatten().find_map(|known| known.name),
        born: session
            .state::<AskBirthDate>("AskBirthDate")?
            .and_then(|step| step.date),
        address: None,
    };
    // The last question is there, which the next message answers.
    let asker = session.current_step().to_owned();
    session.rename_memory(&asker, "Register");
    session.set_current_step("Register");
    Ok(session.fill::<Register>(known)?)
}
