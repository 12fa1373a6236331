//! The same airline, with the policy in code. A write needs a
//! [`Customer`](crate::policy::Customer), a [`Permit`](crate::policy::Permit), and an approval.

mod identify;
mod screen;
mod serve;

use picoflow::prelude::*;

pub use identify::Identify;
pub use serve::Serve;

#[flow(id = "airline-guarded", steps(Identify, Serve))]
pub struct Guarded;

#[flow]
impl Flow for Guarded {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }

    fn configure(&self, config: &mut FlowConfig) {
        config.step::<Serve>().middleware(screen::Screen);
    }
}
