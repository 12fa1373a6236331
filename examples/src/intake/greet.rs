use picoflow::prelude::*;

use super::{AskBirthDate, AskName, DATE_QUESTION, known_name};

/// Opens a session that began with no message.
#[step]
pub struct Greet;

#[step]
impl LogicStep for Greet {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match known_name(cx)? {
            Some(name) => {
                direct(format!("Welcome, {name}. {DATE_QUESTION}")).and_go::<AskBirthDate>()
            }
            None => direct("Welcome to the clinic. What is your full name?").and_go::<AskName>(),
        })
    }
}
