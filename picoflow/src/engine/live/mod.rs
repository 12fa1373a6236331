//! Turns that outlive their callers: any number of readers can join one, and a client can stop it.

mod registry;
mod run;
mod stop;
mod thread;

pub(super) use registry::Registry;
pub(crate) use run::{Item, Run, Stoppable};
pub(crate) use thread::{Requests, Thread};
