use picoflow::prelude::*;

#[step]
struct Menu;

#[step]
impl Step for Menu {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

#[step]
struct Faq;

#[step]
impl Step for Faq {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }
}

#[step_set(steps(Faq))]
struct Help;

#[step_set(steps(Faq))]
struct Sales;

#[flow(steps(Menu), include(Help, Sales))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
