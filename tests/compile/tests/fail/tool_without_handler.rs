use picoflow::prelude::*;

#[step(use_tools("pay"))]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    /// A tool.
    #[tool]
    fn pay(&self, cents: u32);
}

picoflow_compile_tests::shop!(Ask);

fn main() {}
