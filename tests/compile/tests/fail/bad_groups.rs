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

    #[tools()]
    fn empty(&self) {}

    #[tools("a", "a")]
    fn repeated(&self, _x: Vec<Query>, _y: Vec<Query>) {}

    #[tools("a", "b")]
    fn first(&self, _a: Vec<Query>, _b: Vec<Query>) {}

    #[tools("b", "a")]
    fn second(&self, _b: Vec<Query>, _a: Vec<Query>) {}

    #[tools("c", "d")]
    fn short(&self, _c: Vec<Query>) {}
}

fn main() {}
