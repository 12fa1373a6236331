use picoflow::prelude::*;

#[step]
struct Ask;

#[step]
impl Step for Ask {
    async fn prompt(&self, _cx: &Cx) -> &str {
        "Ask."
    }
}

fn main() {}
