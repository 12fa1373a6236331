use picoflow::prelude::*;

#[step]
struct Ask;

impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }
}

picoflow_compile_tests::shop!(Ask);

fn main() {}
