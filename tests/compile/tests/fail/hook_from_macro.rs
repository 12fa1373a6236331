use picoflow::prelude::*;

#[allow(unused_macros)]
macro_rules! no_tools {
    () => {
        fn offers(&self, _cx: &Cx, _tool: &str) -> bool {
            false
        }
    };
}

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    no_tools!();
}

fn main() {}
