//! A support desk. It shows a decision step with a fallback, parallel children with a reducer, and
//! a tool that needs approval.

mod billing;
mod check_source;
mod greet;
mod investigate;
mod resolve;
mod triage;

use picoflow::prelude::*;

pub use billing::{Billing, Source};
pub use check_source::CheckSource;
pub use greet::Greet;
pub use investigate::Investigate;
pub use resolve::Resolve;
pub use triage::{Topic, Triage};

#[flow(
    id = "support",
    steps(Greet, Triage, Investigate, CheckSource, Resolve, EndSession)
)]
pub struct Support;

#[flow]
impl Flow for Support {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }

    /// A customer should not wait long for mere routing.
    fn decision_policy(&self) -> DecisionPolicy {
        DecisionPolicy::new().retries(1)
    }
}
