use picoflow::prelude::*;

use super::{AskCode, Customer, Investigate, Resolve};

#[data]
#[derive(Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// Charges, payments and refunds.
    Billing,
    /// Something does not work.
    Technical,
    /// Anything else.
    Other,
}

#[questions]
pub struct Ticket {
    /// What is the ticket about?
    topic: Topic,
    /// How urgent is it, where 5 is the most?
    urgency: Score<1, 5>,
    /// Does the customer want money back?
    wants_refund: Probability,
}

#[step]
pub struct Triage {
    pub topic: Option<Topic>,
    pub is_urgent: bool,
    /// What the customer wrote, for after they are verified.
    pub ticket: String,
}

#[step]
impl DecisionStep for Triage {
    type Answers = Ticket;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Sort a ticket for the support desk of an online shop."
    }

    fn on_decision(&mut self, cx: &mut Cx, ticket: Ticket) -> Result<Route> {
        self.topic = Some(ticket.topic);
        self.is_urgent = ticket.urgency.get() >= 4;
        let needs_records = ticket.topic != Topic::Other || ticket.wants_refund.get() > 0.5;
        self.ticket = cx.user_message().map_or("", Message::text).into();
        Ok(if needs_records {
            direct(AskCode::QUESTION).and(detour::<AskCode>())
        } else {
            go::<Resolve>()
        })
    }

    fn on_return(&mut self, cx: &mut Cx, _from: &str) -> Result<Route> {
        let next = match cx.state::<Customer>()?.verified.clone() {
            Some(customer) => go_with::<Investigate>(customer),
            None => go::<Resolve>(),
        };
        Ok(next.with_message(&self.ticket))
    }

    /// Looking at the records is never wrong, only slower.
    fn on_decision_error(&mut self, cx: &mut Cx, error: &DecisionError) -> Result<Option<Route>> {
        cx.warn(format!("The ticket was not sorted: {:?}", error.kind()));
        self.ticket = cx.user_message().map_or("", Message::text).into();
        Ok(direct(AskCode::QUESTION).and(detour::<AskCode>()).into())
    }
}
