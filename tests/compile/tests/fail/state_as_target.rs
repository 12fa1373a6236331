use picoflow::prelude::*;

#[state]
struct Customer {
    name: String,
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
        go::<Customer>()
    }
}

#[flow(steps(Menu), state(Customer))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
