use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    #[tool(handles = "look_up")]
    fn mine(&self) {}
}

picoflow_compile_tests::shop!(picoflow_compile_tests::Library, Ask);

fn main() {}
