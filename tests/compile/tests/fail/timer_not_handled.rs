use std::time::Duration;

use picoflow::prelude::*;

#[signal]
struct Reminder;

#[step]
struct Payment;

#[step]
impl LogicStep for Payment {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        cx.schedule::<Reminder>("reminder", Duration::from_secs(60), &Reminder)?;
        Ok(wait())
    }
}

#[flow(steps(Payment))]
struct Tickets;

#[flow]
impl Flow for Tickets {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
