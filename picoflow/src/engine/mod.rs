//! Takes a turn from its request to its saved reply. That begins in [`run`].

mod amend;
mod boundary;
mod builder;
mod customer;
mod cut_off;
mod discard;
mod handle;
mod in_flight;
mod input;
mod journal;
mod keys;
mod lease;
mod line;
#[cfg(feature = "server")]
mod live;
mod new_session;
mod polling;
mod reach;
mod report;
mod run;
mod shared;
mod slots;
mod stored;
mod stream;
mod tenant;
mod turn;
mod view;
mod work;

pub use builder::EngineBuilder;
pub(crate) use builder::FlowEntry;
pub use customer::{Customer, Erased};
pub use handle::Engine;
pub use journal::{Excerpt, Follower, Journal};
#[cfg(feature = "server")]
pub(crate) use keys::check_unguessable;
#[cfg(feature = "server")]
pub(crate) use live::{Item, Requests, Run, Stoppable, Thread};
pub use report::{Figures, Interval, Report, StepFigures};
use shared::Core;
pub use stream::TurnStream;
pub use tenant::Tenant;
pub use turn::Turn;
pub use view::Session;
pub use work::{
    Address, Backlog, Cursor, Delivery, Parked, Sending, Sent, Staff, StaffApproval, Work, Worker,
};
pub(crate) use work::{Deliverer, JobLoop};
