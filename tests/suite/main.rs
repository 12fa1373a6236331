#[rustfmt::skip]
mod first_flow;
