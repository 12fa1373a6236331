use picoflow_macros::step;

use super::cx::Cx;
use super::recovery::{LlmError, Recovery, Refusal};
use super::route::{Route, finish};
use super::step::Step;
use crate::data::Message;
use crate::error::Result;

const OVER: &str = "[The conversation is over. Say goodbye to the user.]";
const PLAIN_GOODBYE: &str = "Goodbye.";

/// The built-in last step: it completes the session, and has the model say goodbye.
///
/// List it in the flow and `go` to it. Use [`with_prompt`](Route::with_prompt) to choose the
/// words. If the model fails, the reply is a plain "Goodbye."
#[step]
#[derive(Debug)]
pub struct EndSession;

#[step]
impl Step for EndSession {
    fn prompt(&self, _cx: &Cx) -> &str {
        "The conversation is over. Thank the user and say goodbye in one short sentence. Ask nothing."
    }

    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        Ok(cx.complete()?)
    }

    fn on_crossing(
        &self,
        _cx: &Cx,
        message: Option<Message>,
        _: Option<&str>,
    ) -> Result<Option<Message>> {
        Ok(message.or_else(|| Some(OVER.into())))
    }

    fn on_response(&mut self, _cx: &mut Cx, goodbye: String) -> Result<Route> {
        Ok(finish(goodbye))
    }

    fn on_llm_error(&mut self, _cx: &mut Cx, _error: &LlmError) -> Result<Recovery> {
        Ok(finish(PLAIN_GOODBYE).into())
    }

    fn on_llm_blocked(&mut self, _cx: &mut Cx, _refusal: &Refusal) -> Result<Option<Route>> {
        Ok(finish(PLAIN_GOODBYE).into())
    }
}
