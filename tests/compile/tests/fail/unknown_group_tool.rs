use picoflow::prelude::*;

#[data]
struct Query {}

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    #[tools("look_up")]
    fn all(&self, _queries: Vec<Query>) {}
}

picoflow_compile_tests::shop!(picoflow_compile_tests::Library, Ask);

fn main() {}
