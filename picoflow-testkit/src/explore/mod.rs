//! Searches a flow for faults, with no model.
//!
//! From a seed, an [`Explorer`] plays the user, staff, time and a model that makes valid, borderline
//! and invalid calls from the tools' schemas. After each move it checks your invariants and its own.
//! It shrinks a failure, and prints it as a test.
//!
//! ```
//! # use picoflow::prelude::*;
//! use picoflow_testkit::explore::Explorer;
//!
//! # #[flow(steps(EndSession))] struct Support;
//! # #[flow] impl Flow for Support { fn model(&self) -> Model { Model::new("openai", "gpt-6-luna") } }
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! Explorer::new::<Support>(Engine::builder)
//!     .invariant("no refund without verification", |played| {
//!         Ok(!played.has_called("refund") || played.has_called("check_code"))
//!     })
//!     .assert_no_fault()
//!     .await;
//! # }
//! ```

mod actor;
mod chance;
mod explorer;
mod finding;
mod run;
mod script;
mod shrink;
mod values;
mod words;

pub use explorer::Explorer;
pub use finding::{Exploration, Finding};
pub use script::Script;
