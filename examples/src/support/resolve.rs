use std::time::Duration;

use picoflow::prelude::*;

use super::{AskCode, Billing, CheckSource, Customer, Refund, Triage};

#[step]
pub struct Resolve {
    pub refunded_orders: Vec<u32>,
}

#[step]
impl Step for Resolve {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let tone = if cx.state::<Triage>()?.is_urgent {
            "It is urgent, so be brief."
        } else {
            "Be friendly."
        };
        let findings: String = cx
            .state::<CheckSource>()?
            .findings
            .iter()
            .map(|finding| format!("\n- {finding}"))
            .collect();
        Ok(format!(
            "You answer a shop's support tickets. {tone} Call refund if money is owed, and close_ticket when the customer is done.{findings}"
        ))
    }

    /// Pay money back for an order.
    #[tool(approval = cents > 5000, staff_approval = cents > 10_000, expires = Duration::from_hours(24))]
    async fn refund(
        &mut self,
        cx: &Cx,
        order: u32,
        #[schemars(range(min = 1))] cents: u32,
    ) -> Result<Route> {
        let Some(customer) = &cx.state::<Customer>()?.verified else {
            return Ok(detour::<AskCode>().with_tool_feedback(
                "Not refunded yet. Call it again once the customer is verified.",
            ));
        };
        let billing = cx.service::<Billing>()?;
        if self.refunded_orders.contains(&order)
            || billing
                .price_in_cents(order)
                .is_none_or(|price| cents > price)
        {
            return Ok(stay(
                "Not refunded: there is no such order, it was already refunded, or it cost less than that.",
            ));
        }
        let pay = async |effect: picoflow::Effect| {
            Ok(billing
                .refund(customer, effect.idempotency_key(), Refund { order, cents })
                .await?)
        };
        let paid = cx.once(&format!("refund order {order}"), pay).await?;
        self.refunded_orders.push(order);
        Ok(stay(format!(
            "Refunded €{}.{:02} for order {order}.",
            paid / 100,
            paid % 100
        )))
    }

    /// End the conversation.
    #[tool]
    fn close_ticket(&self, cx: &Cx) -> Route {
        match cx.awaits_staff() {
            true => direct("Goodbye for now. I will write as soon as the manager has decided."),
            false => go::<EndSession>(),
        }
    }
}
