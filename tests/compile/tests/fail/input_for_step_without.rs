use picoflow::prelude::*;

#[step]
struct Order;

#[step]
impl Step for Order {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

#[step]
struct Menu;

#[step]
impl Step for Menu {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    /// Act.
    #[tool]
    fn order(&self) -> Route {
        go_with::<Order>(1001)
    }
}

#[flow(steps(Menu, Order))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
