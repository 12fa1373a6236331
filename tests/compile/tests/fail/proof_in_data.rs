use picoflow::prelude::*;

#[proof]
struct Verified(());

#[data]
struct Request {
    who: Verified,
}

fn main() {}
