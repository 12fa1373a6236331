//! One flow with every feature, in an old release and in new ones.

mod customer;
mod jobs;
mod releases;
mod steps;

pub use crate::depot::{Note, Wish};
pub use customer::{CUSTOMER, FollowUpChange, KEY, Mark, Wallet};
pub use jobs::{Books, Heard, Paid};
pub use releases::{Label, Ping, Release};
pub use steps::{EARLY_YES, QUESTION};

pub const FLOW: &str = "Simulated";
