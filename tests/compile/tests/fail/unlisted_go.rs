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
    fn next(&self) -> Route {
        go::<picoflow_compile_tests::Library>()
    }
}

picoflow_compile_tests::shop!(Ask);

fn main() {}
