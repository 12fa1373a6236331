use picoflow::prelude::*;

struct Account;

#[step(input = Account)]
struct Order;

#[step]
impl Step for Order {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

fn main() {}
