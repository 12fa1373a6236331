use picoflow::prelude::*;

use super::Register;

#[step]
pub struct Greet;

#[step]
impl LogicStep for Greet {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match cx.user_message() {
            Some(_) => go::<Register>(),
            None => {
                direct("Welcome to the clinic. I need your full name, date of birth and address.")
                    .and_go::<Register>()
            }
        })
    }
}
