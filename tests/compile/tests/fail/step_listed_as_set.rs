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

#[flow(steps(Menu), include(Faq))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
