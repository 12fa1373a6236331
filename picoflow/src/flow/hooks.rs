//! The hooks that several kinds of step have.

macro_rules! shared_hooks {
    () => {
        /// Runs on the initial step of a new session, before `on_enter`. If it, that `on_enter` or
        /// `on_crossing` fails, the next turn starts again from here.
        fn on_start(&mut self, cx: &mut Cx) -> impl Future<Output = Result<$crate::Start>> + Send {
            async { Ok($crate::Start::Enter) }
        }

        /// Runs on the current step when a turn resumes a stored session. Rebuild
        /// `#[serde(skip)]` fields here. `on_enter` does not run again.
        fn on_restore(&mut self, cx: &mut Cx) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }

        /// Runs each time the step becomes current or starts as a child, before the route's
        /// `with_state`, `with_prompt` and `with_content_type` apply.
        fn on_enter(&mut self, cx: &mut Cx) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }

        /// Runs when the cursor leaves the step, and when it ends as a child, even in failure.
        /// It does not run at the end of a turn.
        fn on_exit(&mut self, cx: &mut Cx) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }

        /// Chooses the message that the step gets on arrival from step `from`.
        ///
        /// `message` is the route's, or else the user's if the last step left it unanswered. In a
        /// new session, `message` and `from` are `None`. If a model then has nothing to answer, the
        /// engine adds "Start".
        fn on_crossing(
            &self,
            cx: &Cx,
            message: Option<$crate::Message>,
            from: Option<&str>,
        ) -> impl Future<Output = Result<Option<$crate::Message>>> + Send {
            async { Ok(message) }
        }

        /// Runs when a [`detour`](crate::detour) that this step took comes back, from step `from`. By
        /// default the step carries on with the turn. Rebuild `#[serde(skip)]` fields here too.
        fn on_return(
            &mut self,
            cx: &mut Cx,
            from: &str,
        ) -> impl Future<Output = Result<Route>> + Send {
            async { Ok($crate::stay("")) }
        }

        /// The content type of the step's replies. With `None` they are plain text, or JSON for
        /// structured output that was not rewritten.
        fn content_type(&self) -> Option<$crate::ContentType> {
            None
        }

        /// What [`Reply::completed`](crate::Reply::completed) reports. It does not change the
        /// session's status.
        fn is_end(&self, cx: &Cx) -> bool {
            cx.is_completed()
        }
    };
}

macro_rules! request_hook {
    () => {
        /// Changes the request of this pass. Retrieve here, and
        /// [add](crate::provider::ModelRequest::add_context) what was found.
        fn on_request(
            &self,
            cx: &Cx,
            request: &mut $crate::provider::ModelRequest,
        ) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }
    };
}

macro_rules! chat_hooks {
    () => {
        /// The step's model, in place of the flow's. A flow's
        /// [configuration](crate::StepConfig::model) and [`Cx::set_model`] override it.
        fn model(&self) -> Option<$crate::Model> {
            None
        }

        /// Settings that replace those of the flow's policy. It is also called on the default state,
        /// when the engine is built.
        fn call_policy(&self) -> $crate::CallPolicy {
            $crate::CallPolicy::new()
        }

        /// Whether this pass offers `tool`, which is one of those that the step exposes.
        ///
        /// A call that already waits for approval still runs. Refuse that in the tool's `check`.
        fn offers(&self, cx: &Cx, tool: &str) -> bool {
            true
        }

        /// When a streamed turn shows the model's text. It is always held if it is structured output, or if
        /// `check_response`, `on_response` or a middleware's `on_reply` may yet change it.
        fn streaming(&self) -> $crate::Streaming {
            $crate::Streaming::Live
        }

        /// Judges each answer of the model, before any of its tool calls run. A rejected answer is not
        /// stored, and uses one attempt.
        fn check_response(
            &self,
            cx: &Cx,
            response: &$crate::provider::ModelResponse,
        ) -> Result<$crate::Verdict> {
            Ok($crate::Verdict::Accept)
        }

        /// Whether to spend another attempt after a provider's error. It cannot add attempts. `None` leaves it to the flow.
        fn should_retry_llm_error(&self, cx: &Cx, error: &$crate::LlmError) -> Option<bool> {
            None
        }

        /// Runs when no attempt gave an accepted answer.
        fn on_llm_error(
            &mut self,
            cx: &mut Cx,
            error: &$crate::LlmError,
        ) -> impl Future<Output = Result<$crate::Recovery>> + Send {
            async { Ok($crate::Recovery::Delegate) }
        }

        /// Runs when the model refuses or a safety filter stops it. A refusal is never retried. `None` leaves it to the flow.
        fn on_llm_blocked(
            &mut self,
            cx: &mut Cx,
            refusal: &$crate::Refusal,
        ) -> impl Future<Output = Result<Option<$crate::Route>>> + Send {
            async { Ok(None) }
        }
    };
}

pub(super) use {chat_hooks, request_hook, shared_hooks};
