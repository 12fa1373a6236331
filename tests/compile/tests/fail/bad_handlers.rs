use picoflow::prelude::*;

#[signal]
struct Paid;

#[data]
struct Forgotten;

#[step]
struct Payment;

#[step]
impl Step for Payment {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask the customer to pay."
    }

    #[on_signal]
    fn no_signal(&self, _cx: &mut Cx) {}

    #[on_signal(Paid)]
    fn with_option(&self, _: Paid) {}

    #[on_signal]
    fn not_a_signal(&self, _: Forgotten) {}

    #[on_signal]
    fn returns_text(&self, _: Paid) -> String {
        "Thanks".into()
    }

    /// Refund.
    #[tool(approval, expires = std::time::Duration::MAX)]
    fn refund(&self) {}
}

fn main() {}
