use picoflow::prelude::*;

struct Address {}

#[step]
struct Ask {
    address: Option<Address>,
}

#[step]
impl Step for Ask {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }
}

fn main() {}
