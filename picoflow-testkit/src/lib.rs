//! Tests for picoflow steps, flows and stores, with no key and no network.
//!
//! | To | Use |
//! |---|---|
//! | Test one step alone | [`StepTest`] |
//! | Talk to a whole flow | [`Conversation`] |
//! | Script a model or a decision | [`MockModel`], [`MockDecider`] |
//! | Make a proof without its checks | [`forge`] |
//! | Replay a real model offline | [`Recorder`], [`Replay`] |
//! | Replay a stored session | [`Trace`] |
//! | Search a flow for faults, with no model | [`explore`] |
//! | Measure how often conversations succeed | `eval`, with the feature of that name |
//! | Catch a change that strands stored sessions | [`assert_sessions_survive`] |
//! | Check a store of your own | [`check_store`], [`check_leases`], [`check_shelves`], [`check_search`], [`check_tallies`], [`check_schedule`] |

#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod clock;
mod conversation;
#[cfg(feature = "eval")]
pub mod eval;
pub mod explore;
mod files;
mod forge;
mod lease_suite;
mod mock;
mod outcome;
mod play;
mod recording;
mod schedule_suite;
mod search_suite;
mod setup_error;
mod shape;
mod shelf_suite;
mod step_test;
mod store_suite;
mod tally_suite;
mod trace;

pub use conversation::Conversation;
pub use forge::forge;
pub use lease_suite::check_leases;
pub use mock::{MockDecider, MockModel, check_transcript};
pub use outcome::Outcome;
pub use play::{Called, Ending, Move, Played, Trial};
pub use recording::{Recorder, Replay};
pub use schedule_suite::check_schedule;
pub use search_suite::check_search;
#[doc(no_inline)]
pub use serde_json::json;
pub use setup_error::SetupError;
pub use shape::assert_sessions_survive;
pub use shelf_suite::check_shelves;
pub use step_test::StepTest;
pub use store_suite::check_store;
pub use tally_suite::check_tallies;
pub use trace::Trace;
