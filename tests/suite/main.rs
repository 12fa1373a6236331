//! One test binary, since each one more costs a link.

mod approval;
mod decision;
#[rustfmt::skip]
mod first_flow;
mod lifecycle;
mod memory;
mod nested;
mod recovery;
mod streaming;
mod support;
