use picoflow::prelude::*;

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
        stay("")
    }
}

#[flow(steps(Menu))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }

    /// Act.
    #[tool(everywhere)]
    fn order(&self) -> Route {
        stay("")
    }
}

fn main() {}
