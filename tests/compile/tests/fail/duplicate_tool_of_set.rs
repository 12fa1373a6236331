use picoflow::prelude::*;

#[step]
struct Faq;

#[step]
impl Step for Faq {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    /// Act.
    #[tool]
    fn order(&self) -> Route {
        back()
    }
}

#[step_set(steps(Faq))]
struct Help;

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

#[flow(steps(Menu), include(Help))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
