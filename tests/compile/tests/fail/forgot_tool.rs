use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// A tool.
    fn save_name(&mut self, _name: String) -> Route {
        direct("Saved.")
    }
}

fn main() {}
