use picoflow::prelude::*;

use super::Serve;
use crate::domain::Db;
use crate::lookups::reject;
use crate::policy::Customer;

/// Reaches no record but the profile of the id that it is given.
#[step(memory = "chat", use_tools("transfer_to_human_agents"))]
pub struct Identify;

#[step]
impl Step for Identify {
    fn prompt(&self, _cx: &Cx) -> &str {
        "You are an airline's agent, who books, changes and cancels flights. \
         First ask for the customer's user id, and then call identify_customer."
    }

    /// Look the customer up, by the user id that they gave.
    #[tool]
    fn identify_customer(&self, cx: &Cx, user_id: String) -> Result<Route> {
        let db = cx.service::<Db>()?;
        let db = db.lock();
        let customer = match Customer::identify(&db, &user_id) {
            Ok(customer) => customer,
            Err(fault) => return Ok(reject(fault)),
        };
        let profile = serde_json::to_string(db.user(&user_id)?)?;
        Ok(go_with::<Serve>(customer).with_tool_feedback(profile))
    }
}
