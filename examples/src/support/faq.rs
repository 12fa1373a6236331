use picoflow::prelude::*;

/// A shop would search its help centre. Each passage has the stems that find it.
const PASSAGES: [(&[&str], &str); 4] = [
    (
        &["deliver", "ship"],
        "Delivery takes two working days, and is free from €40.",
    ),
    (
        &["refund", "money"],
        "A refund reaches your account within five working days.",
    ),
    (
        &["return", "send back"],
        "You can return anything within 30 days.",
    ),
    (&["code", "app"], "Your code is in our app, under Account."),
];

/// Answers one side question, and goes back to whatever step was current.
#[step]
pub struct Faq;

#[step]
impl Step for Faq {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Answer the customer's question from the passages alone. If they lack the answer, say so."
    }

    fn offers(&self, _cx: &Cx, _tool: &str) -> bool {
        false
    }

    fn on_request(&self, cx: &Cx, request: &mut ModelRequest) -> Result<()> {
        let question = cx.user_message().map_or("", Message::text).to_lowercase();
        for (stems, passage) in PASSAGES {
            if stems.iter().any(|stem| question.contains(stem)) {
                request.add_context(format!("- {passage}"));
            }
        }
        Ok(())
    }

    fn on_response(&mut self, _cx: &mut Cx, answer: String) -> Result<Route> {
        Ok(direct(answer).and_back())
    }
}
