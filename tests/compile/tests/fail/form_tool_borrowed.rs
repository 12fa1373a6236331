use picoflow::prelude::*;

#[form]
struct Delivery {
    street: String,
}

#[step]
struct Order;

#[step]
impl FormStep for Order {
    type Form = Delivery;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    fn on_complete(&mut self, _cx: &mut Cx, _form: Delivery) -> Result<Route> {
        Ok(finish("Done"))
    }
}

#[step(use_tools("update_delivery"))]
struct Menu;

#[step]
impl Step for Menu {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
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
