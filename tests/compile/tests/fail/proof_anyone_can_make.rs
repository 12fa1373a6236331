use picoflow::prelude::*;

#[proof]
pub struct Confirmed;

#[proof]
pub struct Verified {
    pub email: String,
}

#[proof]
#[derive(Default)]
pub struct Paid(());

fn main() {}
