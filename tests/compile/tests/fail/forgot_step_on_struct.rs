use picoflow::prelude::*;

struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }
}

fn main() {}
