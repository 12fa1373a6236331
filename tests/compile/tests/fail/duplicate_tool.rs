use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// A tool.
    #[tool]
    fn lookup(&self) {}
}

#[flow(steps(picoflow_compile_tests::Library, Ask))]
struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

fn main() {}
