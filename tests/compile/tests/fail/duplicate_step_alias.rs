use picoflow::prelude::*;

#[step(aliases("Library"))]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }
}

picoflow_compile_tests::shop!(picoflow_compile_tests::Library, Ask);

fn main() {}
