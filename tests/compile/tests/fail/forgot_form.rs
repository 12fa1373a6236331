use picoflow::prelude::*;

#[data]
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

fn main() {}
