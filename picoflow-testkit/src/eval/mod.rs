//! Measures how often a flow's conversations succeed. It needs the feature `eval`.
//!
//! ```
//! # use picoflow::prelude::*;
//! # use picoflow_testkit::MockModel;
//! use picoflow_testkit::eval::{Scenario, Suite, User};
//!
//! # #[flow(steps(EndSession))] struct Farewell;
//! # #[flow] impl Flow for Farewell { fn model(&self) -> Model { Model::new("openai", "gpt-6-luna") } }
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<()> {
//! let leaving = Scenario::new("leaving", User::script(["That's all"])).says("bye").completes();
//! let report = Suite::new::<Farewell>(|_| Engine::builder().provider("openai", MockModel::new().says("Bye!")))
//!     .scenarios([leaving])
//!     .trials(4)
//!     .run()
//!     .await?;
//! assert_eq!(report.pass_k(4).map(|pass| pass.value), Some(1.0));
//! # Ok(()) }
//! ```

mod check;
mod judge;
mod log;
mod report;
mod scenario;
mod speaker;
mod suite;
mod trial;
mod user;

use std::path::Path;

use crate::files::about;

pub use report::{Comparison, Estimate, Report};
pub use scenario::Scenario;
pub use suite::Suite;
pub use trial::{TrialResult, TrialVerdict};
pub use user::User;

#[doc(no_inline)]
pub use crate::{Called, Ending, Move, Played, Trial};

fn read_text(path: &Path) -> std::io::Result<String> {
    let text = std::fs::read_to_string(path).map_err(|cause| about(path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
