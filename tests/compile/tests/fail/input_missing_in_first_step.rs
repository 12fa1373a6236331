use picoflow::prelude::*;

#[proof]
struct Verified(());

#[step(input = Verified)]
struct Order;

#[step]
impl Step for Order {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

#[flow(steps(Order))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
