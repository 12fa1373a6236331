//! Durable, multi-step LLM conversations, checked at compile time.
//!
//! A [`Flow`] lists steps. Each [`Step`] is a struct whose fields are its durable state, with a
//! prompt and `#[tool]` methods that return a [`Route`]. An [`Engine`] runs one [`Turn`] at a time,
//! and saves the session before it replies.
//!
//! ```
//! use picoflow::prelude::*;
//!
//! #[step]
//! struct AskName {
//!     name: String,
//! }
//!
//! #[step]
//! impl Step for AskName {
//!     fn prompt(&self, _cx: &Cx) -> &str {
//!         "Ask for the guest's name, then call save_name."
//!     }
//!
//!     /// Save the guest's name.
//!     #[tool]
//!     fn save_name(&mut self, name: String) -> Route {
//!         self.name = name;
//!         go::<EndSession>()
//!     }
//! }
//!
//! #[flow(steps(AskName, EndSession))]
//! struct Welcome;
//!
//! #[flow]
//! impl Flow for Welcome {
//!     fn model(&self) -> Model {
//!         Model::new("openai", "gpt-6-luna")
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<()> {
//! # use picoflow_testkit::{MockModel, json};
//! let model = MockModel::new().calls("save_name", json!({ "name": "Ada" })).says("Goodbye, Ada.");
//! let engine = Engine::builder().store(picoflow::store::MemoryStore::new()).flow::<Welcome>().provider("openai", model).build()?;
//!
//! let reply = engine.run(Turn::new("Welcome").message("I'm Ada")).await?;
//! assert_eq!(reply.text(), "Goodbye, Ada.");
//! # Ok(()) }
//! ```
//!
//! # Where to look
//!
//! Most flows need only the [`prelude`], and of that only these:
//!
//! | To | Use |
//! |---|---|
//! | Write a stage of the conversation | [`#[step]`](macro@step) with [`Step`], [`FormStep`] or [`LogicStep`] |
//! | Give a model tools, and types for them | [`#[tool]`](macro@tool), [`#[data]`](macro@data) |
//! | Say what happens next | [`stay`], [`go`], [`direct`], [`finish`], [`detour`], [`back`] |
//! | Reach the session and your services | [`Cx`] |
//! | List the steps | [`#[flow]`](macro@flow) with [`Flow`] and a [`Model`] |
//! | Run a turn | [`Engine`], [`Turn`], [`Reply`] |
//!
//! An engine also needs a [`provider`] and a [`store`]. Each other module is one topic, which you can leave until you need it.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `openai` | `provider::OpenAi`, for OpenAI, Azure and compatible servers |
//! | `anthropic` | `provider::Anthropic`, for Claude |
//! | `gemini` | `provider::Gemini`, for the Gemini API and Vertex AI |
//! | `sqlite` | `store::SqliteStore` |
//! | `postgres` | `store::PostgresStore` |
//! | `encryption` | `store::Keys`, to encrypt any store |
//! | `knowledge` | `knowledge`: answers from your documents, with sources |
//! | `server` | `server`: an HTTP API, routes for AI SDK and AG-UI clients, and a playground, as axum routers |
//! | `mcp` | `mcp`: tools of MCP servers |
//! | `mcp-server` | `mcp_server`: flows as the tools of an MCP server |
//! | `messaging` | `messaging`: what any gateway for text messages needs |
//! | `voice` | `voice`: phone calls, through a gateway that does the speech |
//! | `twilio` | `twilio`: SMS, WhatsApp and calls through Twilio |
//! | `metrics` | `metrics`: counters, histograms and gauges, through the crate of that name |
//! | `prices` | `provider::Prices::listed`: the list prices of models |

#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The macros name this crate `picoflow`, also when they are used inside it.
extern crate self as picoflow;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
mod cancel;
mod clock;
mod data;
mod document;
mod engine;
mod error;
mod event;
mod flow;
mod hook;
mod id;
mod journaling;
mod json;
#[cfg(feature = "knowledge")]
pub mod knowledge;
mod limits;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "mcp-server")]
pub mod mcp_server;
#[cfg(feature = "messaging")]
pub mod messaging;
#[cfg(feature = "metrics")]
pub mod metrics;
pub mod middleware;
pub mod provider;
mod queue;
mod replay;
mod runner;
mod schema;
#[cfg(feature = "server")]
pub mod server;
mod session;
pub mod store;
mod telemetry;
#[cfg(any(
    feature = "anthropic",
    feature = "gemini",
    feature = "mcp",
    feature = "openai",
    feature = "postgres",
    feature = "twilio"
))]
mod tls;
#[cfg(feature = "twilio")]
pub mod twilio;
#[cfg(feature = "voice")]
pub mod voice;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[data]
/// struct Guest {
///     name: String,
/// }
/// ```
pub use picoflow_macros::data;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// # #[step]
/// # struct Greet;
/// # #[step]
/// # impl Step for Greet {
/// #     fn prompt(&self, _cx: &Cx) -> &str {
/// #         "Greet the guest."
/// #     }
/// # }
/// #[flow(steps(Greet))]
/// struct Reception;
///
/// #[flow]
/// impl Flow for Reception {
///     fn model(&self) -> Model {
///         Model::new("openai", "gpt-6-luna")
///     }
/// }
/// ```
pub use picoflow_macros::flow;
/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[form]
/// struct Delivery {
///     /// The street and number.
///     street: String,
///     note: Option<String>,
/// }
///
/// let known = DeliveryDraft { street: Some("1 Main Street".into()), ..Default::default() };
/// ```
pub use picoflow_macros::form;
/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// # #[signal] struct Paid { cents: u32 }
/// # #[step] struct Payment;
/// # #[step] impl Step for Payment {
/// # fn prompt(&self, _cx: &Cx) -> &str { "Ask the customer to pay." }
/// #[on_signal]
/// fn paid(&self, paid: Paid) -> Route {
///     finish(format!("We received {} cents.", paid.cents))
/// }
/// # }
/// ```
pub use picoflow_macros::on_signal;
/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[proof]
/// pub struct Verified {
///     email: String,
/// }
/// ```
pub use picoflow_macros::proof;
/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[signal]
/// struct Paid {
///     cents: u32,
/// }
/// ```
pub use picoflow_macros::signal;
/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[state]
/// struct Basket {
///     items: Vec<String>,
/// }
/// ```
pub use picoflow_macros::state;
/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// # #[state] pub struct Customer { email: Option<String> }
/// # #[step] pub struct AskCode;
/// # #[step] impl Step for AskCode { fn prompt(&self, _cx: &Cx) -> &str { "Ask for the code." } }
/// #[step_set(steps(AskCode), state(Customer))]
/// pub struct Identity;
/// ```
pub use picoflow_macros::step_set;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[questions]
/// struct Mood {
///     /// Is the guest angry?
///     angry: Probability,
/// }
/// ```
pub use picoflow_macros::questions;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// #[step]
/// struct Greet;
///
/// #[step]
/// impl Step for Greet {
///     fn prompt(&self, _cx: &Cx) -> &str {
///         "Greet the guest."
///     }
/// }
/// ```
pub use picoflow_macros::step;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// # struct Desk;
/// # #[tool_set]
/// # impl Desk {
/// /// Price a stay.
/// #[tool]
/// fn quote(&self, nights: u32) -> u32 {
///     nights * 90
/// }
/// # }
/// ```
pub use picoflow_macros::tool;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// struct Desk;
///
/// #[tool_set]
/// impl Desk {
///     /// Say when breakfast is served.
///     #[tool]
///     fn breakfast(&self) -> String {
///         "From 7 to 10".into()
///     }
/// }
/// ```
pub use picoflow_macros::tool_set;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// # #[data]
/// # struct Room { number: u32 }
/// # #[step]
/// # struct Hold;
/// # #[step]
/// # impl Step for Hold {
/// # fn prompt(&self, _cx: &Cx) -> &str { "Hold rooms." }
/// /// Hold one room.
/// #[tool]
/// fn hold(&self, #[args] _room: Room) {}
///
/// #[tools("hold")]
/// fn hold_together(&self, rooms: Vec<Room>) -> Route {
///     direct(format!("{} rooms are held.", rooms.len()))
/// }
/// # }
/// ```
pub use picoflow_macros::tools;

/// # Example
///
/// ```
/// # use picoflow::prelude::*;
/// struct Polite;
///
/// #[middleware]
/// impl Middleware for Polite {
///     fn on_request(&self, _cx: &mut Cx, request: &mut ModelRequest) -> Result<()> {
///         request.add_context("Be polite.");
///         Ok(())
///     }
/// }
/// ```
pub use picoflow_macros::middleware;

pub use self::flow::config::{Bursts, Compaction, FlowConfig, StepConfig};
pub use cancel::CancelToken;
pub use data::{
    Approval, ApprovalId, Attachment, ContentType, Diagnostic, Message, Model, Reply, Role,
    SequenceEntry, SessionId, Source, Status, ToolCall, Usage,
};
pub use engine::{Engine, EngineBuilder, Session, Turn, TurnStream};
pub use error::{Error, ErrorCode, HookError, Result};
pub use event::{Event, TransitionKind};
pub use flow::cx::{Cx, Effect, Tally};
pub use flow::decision::DecisionStep;
pub use flow::definition::{AfterError, Flow, InitialStep, start_at, start_with};
pub use flow::end_session::EndSession;
pub use flow::form::FormStep;
pub use flow::hand_over::HandOver;
pub use flow::middleware::Middleware;
pub use flow::parallel::{Branch, BranchResult, Parallel, branch, branch_with};
pub use flow::policy::{CallPolicy, DecisionPolicy};
pub use flow::questions::{Probability, Score};
pub use flow::recovery::{
    DecisionError, DecisionErrorKind, LlmError, LlmErrorKind, Recovery, Refusal,
};
pub use flow::restore::{Restore, StoredSession};
pub use flow::route::{
    Route, back, detour, detour_with, direct, finish, go, go_named, go_with, stay, wait,
};
pub use flow::step::{LogicStep, Start, Step, Streaming, Verdict};
pub use flow::tables::RegisteredFlow;
pub use hook::Hook;
pub use limits::Limits;
pub use runner::RunSteps;
pub use telemetry::Measurement;

/// People across their sessions, and the businesses that they belong to: see [`Cx::identify`], [`Engine::customer`]
/// and [`Engine::tenant`].
pub mod customers {
    pub use crate::engine::{Customer, Erased, Tenant};
    pub use crate::flow::cx::FollowUp;
    pub use crate::flow::notes::{Notes, TakeNotes};
}

/// The picture of a flow, from [`Engine::diagram`].
pub mod diagram {
    pub use crate::flow::plan::{Diagram, DiagramEdge, DiagramStep, EdgeKind, StepKind};
}

/// What happened in a session, from [`Engine::journal`].
pub mod journal {
    pub use crate::data::File;
    pub use crate::document::Barrier;
    pub use crate::engine::{Excerpt, Follower, Journal};
    pub use crate::journaling::{Changed, Consent, Entry, Fact, Level, ModelCall, TurnId};
}

/// Outcomes, funnels and cost, from [`Engine::report`].
pub mod report {
    pub use crate::engine::{Figures, Interval, Report, StepFigures};
    pub use crate::flow::config::Variant;
}

/// What moves a session besides its user, and the way out for the replies: see [`Engine::signal`],
/// [`Engine::worker`] and [`Engine::staff`].
pub mod signals {
    pub use crate::data::WorkId;
    pub use crate::engine::{
        Address, Backlog, Cursor, Delivery, Parked, Sending, Sent, Staff, StaffApproval, Work,
        Worker,
    };
    pub use crate::flow::signal::Signal;
}

/// The bounds of generic functions. The macros implement these traits, so you need one only in generic code of your own.
pub mod traits {
    pub use crate::flow::form::Form;
    pub use crate::flow::input::{Proof, TakesInput};
    pub use crate::flow::questions::Questions;
    pub use crate::flow::step::IntoPrompt;
    pub use crate::flow::tables::{FlowSteps, RegisteredStep, StepState};
}

/// What a file of steps and flows needs: `use picoflow::prelude::*;`
pub mod prelude {
    #[doc(no_inline)]
    pub use picoflow_macros::middleware;

    #[doc(no_inline)]
    pub use crate::provider::{ModelRequest, ModelResponse, Question};
    #[doc(no_inline)]
    pub use crate::{
        AfterError, Bursts, CallPolicy, Compaction, ContentType, Cx, DecisionError, DecisionPolicy,
        DecisionStep, Effect, EndSession, Engine, Flow, FlowConfig, FormStep, HandOver,
        InitialStep, LlmError, LogicStep, Message, Middleware, Model, Parallel, Probability,
        Recovery, Refusal, Restore, Result, Route, RunSteps, Score, Start, Step, StoredSession,
        Streaming, Turn, Verdict, back, branch, branch_with, data, detour, detour_with, direct,
        finish, flow, form, go, go_named, go_with, on_signal, prompt, proof, questions, signal,
        start_at, start_with, state, stay, step, step_set, tool, tool_set, tools, wait,
    };
}
