use picoflow::prelude::*;

#[data]
enum Speed {
    Standard,
    Express,
}

#[step]
struct Delivery {
    speed: Speed,
}

fn main() {}
