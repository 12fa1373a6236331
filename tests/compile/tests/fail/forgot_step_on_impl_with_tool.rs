use picoflow::prelude::*;

#[step]
struct Ask;

impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// A tool.
    #[tool]
    fn save(&self, name: String) {}
}

fn main() {}
