use picoflow::prelude::*;

#[flow(steps(EndSession))]
struct Shop;

impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
