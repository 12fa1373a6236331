use std::time::Duration;

use picoflow::prelude::*;

use crate::support::Log;

pub fn model() -> Model {
    Model::new("main", "m")
}

#[step(memory = "shop")]
pub struct Counter;

#[step]
impl Step for Counter {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve the customer."
    }

    fn on_llm_error(&mut self, cx: &mut Cx, error: &LlmError) -> Result<Recovery> {
        let has_spare = cx.service::<Spare>().is_ok() && !error.is_alternate();
        Ok(if has_spare {
            Recovery::RetryWith(Model::new("spare", "m"))
        } else {
            Recovery::Delegate
        })
    }

    /// Book seats.
    #[tool]
    fn book(&self, cx: &Cx, seats: u8) -> String {
        cx.service::<Log>().unwrap().push(format!("book {seats}"));
        "BOOKED".into()
    }

    /// Refund an order.
    #[tool(approval)]
    fn refund(&self, cx: &Cx, order: u32) -> String {
        cx.service::<Log>().unwrap().push(format!("refund {order}"));
        "Refunded".into()
    }
}

pub struct Spare;

#[flow(steps(Counter))]
pub struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        model()
    }

    fn call_policy(&self) -> CallPolicy {
        CallPolicy::new().backoff(Duration::from_millis(1))
    }
}

#[data]
pub struct Address {
    postcode: String,
}

#[step]
pub struct Read;

#[step]
impl Step for Read {
    type Output = Address;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Read the address as JSON."
    }
}

#[flow(steps(Read))]
pub struct Extract;

#[flow]
impl Flow for Extract {
    fn model(&self) -> Model {
        model()
    }
}

#[step(mcp_tools("remote"))]
pub struct Relay;

#[step]
impl Step for Relay {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Use the remote tool."
    }
}

#[flow(steps(Relay))]
pub struct Remote;

#[flow]
impl Flow for Remote {
    fn model(&self) -> Model {
        model()
    }
}
