//! Code that stands around every step: the trait, and what its methods take and give.

mod chain;
mod redaction;
mod reply;
mod setup;

use std::future::{Ready, ready};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

pub(crate) use chain::{Chain, DynMiddleware, Layer, Point};
pub use reply::PendingReply;
pub use setup::Setup;

use super::cx::Cx;
use crate::data::{Message, Model, ToolCall, Usage};
use crate::error::Result;
use crate::provider::ModelRequest;

/// Sees, changes or refuses what goes in and out. Add it to an
/// [engine](crate::EngineBuilder::middleware), a [flow](crate::FlowConfig::middleware) or a
/// [step](crate::StepConfig::middleware).
///
/// Input, requests and calls pass the engine's, then the flow's, then the step's, each in the order
/// that they were added. Usage, results and replies pass them in reverse. An error fails the turn. A
/// step's middleware also sees the requests and calls of its children.
///
/// With [`#[middleware]`](macro@crate::middleware) on the impl, a method can be `fn` or `async fn`.
///
/// - An error or panic lets nothing through. `Error::refused` shows its message to HTTP clients.
/// - The engine's and the flow's `on_input` run before any hook but `restore`. Their result is `cx.user_message()`, and
///   a refused message is kept nowhere.
/// - A refused reply's route still moves.
/// - A decision's `on_request` shows its prompt and messages, and not its questions or facts.
///
/// ```
/// use picoflow::middleware::Input;
/// use picoflow::prelude::*;
///
/// struct Brevity;
///
/// #[middleware]
/// impl Middleware for Brevity {
///     fn on_input(&self, _cx: &mut Cx, message: Message) -> Result<Input> {
///         Ok(match message.text().len() {
///             0..2000 => Input::Pass(message),
///             _ => Input::Refuse("Please keep it shorter.".into()),
///         })
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Middleware: Send + Sync + 'static {
    /// Rewrites each text from outside, before any other method sees it: a message with its text files
    /// and their names, a denial's reason, a client's `config`, what staff write, and the strings of a signal.
    ///
    /// On an engine or a flow, only its result is stored. On a step it gets only the step's messages.
    fn redact(&self, text: String) -> String {
        text
    }

    /// Takes the user's message, or their reason for a denial.
    ///
    /// On an engine or a flow it runs before anything is stored, and only its result is. It also runs
    /// on a repeated request, and must then change the message in the same way. On a step it gets each
    /// message that the step is handed, and changes only what that step remembers.
    fn on_input(
        &self,
        cx: &mut Cx,
        message: Message,
    ) -> impl Future<Output = Result<Input>> + Send {
        Unchanged::with(Input::Pass(message))
    }

    /// Takes each attempt to call a model: of a chat, a decision, a summary or
    /// [`Cx::call_model`]. To stop it, return [`Error::refused`](crate::Error::refused).
    fn on_request(
        &self,
        cx: &mut Cx,
        request: &mut ModelRequest,
    ) -> impl Future<Output = Result<()>> + Send {
        Unchanged::with(())
    }

    /// Learns the tokens of each call that a model answered.
    fn on_usage(
        &self,
        cx: &mut Cx,
        model: &Model,
        usage: Usage,
    ) -> impl Future<Output = Result<()>> + Send {
        Unchanged::with(())
    }

    /// Takes a tool call, before its arguments are checked and any approval is asked for. Once a
    /// person has approved it, it comes again, and can then be refused but not changed.
    fn on_call(&self, cx: &mut Cx, call: ToolCall) -> impl Future<Output = Result<Call>> + Send {
        Unchanged::with(Call::Pass(call))
    }

    /// Takes what a tool returned, before the model is told.
    fn on_result(
        &self,
        cx: &mut Cx,
        call: &ToolCall,
        result: String,
    ) -> impl Future<Output = Result<String>> + Send {
        Unchanged::with(result)
    }

    /// Takes a reply or a [remark](crate::Reply::remarks), before the user or the memory gets it, and
    /// before its route moves. Where a middleware has this method, a stream holds the model's text.
    fn on_reply(
        &self,
        cx: &mut Cx,
        reply: &mut PendingReply,
    ) -> impl Future<Output = Result<()>> + Send {
        Unchanged::with(())
    }

    /// Runs when the engine is built, so that a wrong setting fails there.
    fn validate(&self, setup: &Setup<'_>) -> Result<()> {
        Ok(())
    }
}

/// The choice of [`Middleware::on_input`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Input {
    /// Go on with this message.
    Pass(Message),
    /// End the turn with this reply. No model is shown the message.
    Refuse(String),
}

/// The choice of [`Middleware::on_call`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    /// Go on with this call's arguments.
    Pass(ToolCall),
    /// Do not run it, and tell the model this.
    Refuse(String),
}

/// What each default method returns. Its type shows that the method was left out.
struct Unchanged<T>(Ready<Result<T>>);

impl<T> Unchanged<T> {
    fn with(value: T) -> Self {
        Self(ready(Ok(value)))
    }
}

impl<T> Future for Unchanged<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(task)
    }
}

impl<M: Middleware> Middleware for Arc<M> {
    fn redact(&self, text: String) -> String {
        M::redact(self, text)
    }

    fn on_input(
        &self,
        cx: &mut Cx,
        message: Message,
    ) -> impl Future<Output = Result<Input>> + Send {
        M::on_input(self, cx, message)
    }

    fn on_request(
        &self,
        cx: &mut Cx,
        request: &mut ModelRequest,
    ) -> impl Future<Output = Result<()>> + Send {
        M::on_request(self, cx, request)
    }

    fn on_usage(
        &self,
        cx: &mut Cx,
        model: &Model,
        usage: Usage,
    ) -> impl Future<Output = Result<()>> + Send {
        M::on_usage(self, cx, model, usage)
    }

    fn on_call(&self, cx: &mut Cx, call: ToolCall) -> impl Future<Output = Result<Call>> + Send {
        M::on_call(self, cx, call)
    }

    fn on_result(
        &self,
        cx: &mut Cx,
        call: &ToolCall,
        result: String,
    ) -> impl Future<Output = Result<String>> + Send {
        M::on_result(self, cx, call, result)
    }

    fn on_reply(
        &self,
        cx: &mut Cx,
        reply: &mut PendingReply,
    ) -> impl Future<Output = Result<()>> + Send {
        M::on_reply(self, cx, reply)
    }

    fn validate(&self, setup: &Setup<'_>) -> Result<()> {
        M::validate(self, setup)
    }
}
