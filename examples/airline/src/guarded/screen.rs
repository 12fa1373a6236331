use picoflow::ToolCall;
use picoflow::middleware::Call;
use picoflow::prelude::*;
use serde_json::{Value, json};

use super::Serve;
use crate::domain::Db;
use crate::policy::{Permit, Request};

/// An approval comes before its tool runs. This applies the rules earlier still, so that the
/// customer is not asked to confirm what would then be refused.
pub(super) struct Screen;

impl Middleware for Screen {
    async fn on_call(&self, cx: &mut Cx, call: ToolCall) -> Result<Call> {
        // A lookup, or arguments that the engine will mend or refuse. The tool checks again.
        let Some(request) = as_request(&call) else {
            return Ok(Call::Pass(call));
        };
        let customer = cx.input::<Serve>()?;
        let db = cx.service::<Db>()?;
        Ok(match Permit::check(&db.lock(), &customer, request) {
            Ok(_) => Call::Pass(call),
            Err(denial) => Call::Refuse(format!("Error: {denial}")),
        })
    }
}

fn as_request(call: &ToolCall) -> Option<Request> {
    let arguments: Value = serde_json::from_str(call.arguments()).ok()?;
    serde_json::from_value(json!({ "name": call.name(), "arguments": arguments })).ok()
}
