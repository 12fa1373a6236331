use picoflow::prelude::*;

struct Address {}

#[step]
struct Ask;

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }

    type Output = Address;
}

fn main() {}
