//! Tests for picoflow steps, flows and stores, with no key and no network.
//!
//! | To | Use |
//! |---|---|
//! | Test one step alone | [`StepTest`] |
//! | Talk to a whole flow | [`Conversation`] |
//! | Script a model or a decision | [`MockModel`], [`MockDecider`] |
//! | Replay a real model offline | [`Recorder`], [`Replay`] |
//! | Catch a change that strands stored sessions | [`assert_sessions_survive`] |
//! | Check a store of your own | [`check_store`] |

#![warn(missing_docs)]

mod conversation;
mod lease_suite;
mod mock;
mod outcome;
mod recording;
mod shape;
mod step_test;
mod store_suite;

pub use conversation::Conversation;
pub use lease_suite::check_leases;
pub use mock::{MockDecider, MockModel, check_transcript};
pub use outcome::Outcome;
pub use recording::{Recorder, Replay};
#[doc(no_inline)]
pub use serde_json::json;
pub use shape::assert_sessions_survive;
pub use step_test::StepTest;
pub use store_suite::check_store;
