use picoflow::prelude::*;

#[form]
struct Empty;

#[data]
struct Address {
    street: String,
}

#[form]
struct Delivery {
    boxes: u8,
    #[serde(flatten)]
    address: Address,
}

fn main() {}
