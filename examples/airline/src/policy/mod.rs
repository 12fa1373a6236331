//! The airline's policy, in code. Only [`Permit::check`] can allow a write.

mod cancellation;
mod compensation;
mod customer;
mod permit;
mod rule;
mod trip;

pub use cancellation::{CancelRequest, Reason};
pub use compensation::{Compensation, Complaint};
pub use customer::Customer;
pub use permit::{Permit, Request};
pub use rule::{Denial, Rule};
