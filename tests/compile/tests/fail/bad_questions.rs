use picoflow::prelude::*;

#[questions]
struct Mood {
    angry: Probability,
    /// Why?
    reason: String,
}

fn main() {}
