use picoflow::prelude::*;

use super::Triage;

#[step]
pub struct Greet;

#[step]
impl LogicStep for Greet {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match cx.user_message() {
            // A message that no step answers travels on with each transition.
            Some(_) => go::<Triage>(),
            None => direct("Hello, this is support. What has gone wrong?"),
        })
    }
}
