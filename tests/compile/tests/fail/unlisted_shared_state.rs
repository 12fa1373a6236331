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
    fn name(&self, cx: &Cx) -> Result<String> {
        Ok(cx.state::<Customer>()?.name.clone())
    }
}

#[flow(steps(Menu))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
