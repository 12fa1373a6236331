use picoflow::prelude::*;

#[proof]
struct Verified(());

#[form]
struct Delivery {
    who: Verified,
}

fn main() {}
