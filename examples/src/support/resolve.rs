use std::fmt::Write;
use std::time::Duration;

use picoflow::Role;
use picoflow::prelude::*;

use super::{AskCode, Billing, CheckSource, Customer, Order, Refund, Triage};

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
        let mut prompt = format!(
            "You answer a shop's support tickets. {tone} Call refund if money is owed, and close_ticket when the customer is done."
        );
        // From the records, since a model's summary may lose a number.
        if let Some(customer) = &cx.state::<Customer>()?.verified {
            for order in cx.service::<Billing>()?.orders(customer) {
                let Order {
                    number,
                    item,
                    cents,
                    charges,
                } = order;
                let price = euros(*cents);
                write!(
                    prompt,
                    "\n- Order {number}: {item}, {price} ({cents} cents), times charged: {charges}"
                )?;
            }
        }
        for finding in &cx.state::<CheckSource>()?.findings {
            write!(prompt, "\n- {finding}")?;
        }
        Ok(prompt)
    }

    /// The complaint that a customer was verified for is no side question.
    fn offers(&self, cx: &Cx, tool: &str) -> bool {
        let is_verified = cx.state::<Customer>().is_ok_and(|it| it.verified.is_some());
        tool != "ask_question" || !is_verified || cx.messages().len() > 1
    }

    /// Pay money back for an order.
    #[tool(check = may_refund, approval = cents > 5000, staff_approval = cents > 10_000, expires = Duration::from_hours(24))]
    async fn refund(
        &mut self,
        cx: &mut Cx,
        /// The order's number, as the records have it.
        order: u32,
        /// The amount in cents, as the records have it.
        #[schemars(range(min = 1))]
        cents: u32,
    ) -> Result<Route> {
        let customer = cx.state::<Customer>()?.verified.as_ref();
        let customer = customer.ok_or("the customer is not verified")?;
        let billing = cx.service::<Billing>()?;
        let pay = async |effect: picoflow::Effect| {
            Ok(billing
                .refund(customer, effect.idempotency_key(), Refund { order, cents })
                .await?)
        };
        let paid = cx.once(&format!("refund order {order}"), pay).await?;
        self.refunded_orders.push(order);
        cx.outcome("refunded");
        // Code says so, since a model may go on to another tool without a word.
        let refunded = format!("Refunded {} for order {order}.", euros(paid));
        Ok(direct(format!("{refunded} Is there anything else?")).with_tool_feedback(refunded))
    }

    fn may_refund(&self, cx: &Cx, order: u32, cents: u32) -> Result<Option<Route>> {
        if cx.state::<Customer>()?.verified.is_none() {
            let later = "Not refunded yet. Call it again once the customer is verified.";
            let verify = direct(AskCode::QUESTION).and(detour::<AskCode>());
            return Ok(Some(verify.with_tool_feedback(later)));
        }
        let problem = match cx.service::<Billing>()?.price_in_cents(order) {
            None => "there is no such order",
            Some(_) if self.refunded_orders.contains(&order) => "it was already refunded",
            Some(price) if cents > price => "it cost less than that",
            Some(_) => return Ok(None),
        };
        Ok(Some(stay(format!("Not refunded: {problem}."))))
    }

    /// End the conversation, once the customer says that they are done.
    #[tool]
    fn close_ticket(&self, cx: &mut Cx) -> Route {
        let newest = cx.messages().iter().rev();
        let since_customer = newest.take_while(|message| message.role() != Role::User);
        match since_customer
            .flat_map(Message::calls)
            .any(|call| call.name() == "refund")
        {
            true => {
                stay("The ticket stays open. First tell the customer what became of the refund.")
            }
            false => {
                cx.outcome("closed");
                go::<EndSession>()
            }
        }
    }
}

fn euros(cents: u32) -> String {
    format!("€{}.{:02}", cents / 100, cents % 100)
}
