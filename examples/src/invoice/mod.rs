//! Turns an attached invoice into typed JSON, in one turn. It shows attachments and structured output.

mod extract;
mod receive;

use picoflow::prelude::*;

pub use extract::{Extract, Invoice, Line};
pub use receive::Receive;

#[flow(id = "invoice", steps(Receive, Extract))]
pub struct InvoiceReader;

#[flow]
impl Flow for InvoiceReader {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6.2-sol")
            .with_temperature(0.0)
            .with_max_tokens(8000)
    }
}
