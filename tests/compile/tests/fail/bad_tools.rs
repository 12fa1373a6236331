use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// A tool.
    #[tool(name = "look up")]
    fn spaced(&self) {}

    /// A tool.
    #[tool]
    fn réserver(&self) {}

    #[tool]
    fn undescribed(&self) {}

    /// A tool.
    #[tool]
    fn selfless(name: String) {}

    /// A tool.
    #[tool]
    fn owned_context(&self, cx: Cx) {}
}

fn main() {}
