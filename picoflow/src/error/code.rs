use std::fmt;

macro_rules! error_codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal,)*) => {
        /// Why something failed. Each code has a stable name, such as `SESSION_CONFLICT`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* $variant,)*
        }

        impl ErrorCode {
            /// The name that sessions store and HTTP clients see.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            #[cfg(feature = "server")]
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

error_codes! {
    /// The engine, a flow, a provider or a store is set up wrongly.
    InvalidConfig = "INVALID_CONFIG",
    /// The turn is malformed.
    InvalidRequest = "INVALID_REQUEST",
    /// The turn's message or context is past its limit.
    InputTooLarge = "INPUT_TOO_LARGE",
    /// The engine has no flow of that name.
    FlowNotFound = "FLOW_NOT_FOUND",
    /// The request id was already used with other content.
    RequestIdReused = "REQUEST_ID_REUSED",
    /// The request's first attempt did not finish, and now cannot: a later turn took the session, or
    /// it was aborted or rejected. Part of the turn may have taken effect.
    RequestAbandoned = "REQUEST_ABANDONED",
    /// The session belongs to another flow.
    SessionFlowMismatch = "SESSION_FLOW_MISMATCH",
    /// Another process saved the session first. Send the turn again.
    SessionConflict = "SESSION_CONFLICT",
    /// Too many turns are queued on the session, or another replica held it for too long.
    SessionBusy = "SESSION_BUSY",
    /// A newer picoflow, or a newer version of the flow, wrote the session.
    SessionTooNew = "SESSION_TOO_NEW",
    /// The stored session does not decode, or is at a step that the flow lacks.
    SessionUnreadable = "SESSION_UNREADABLE",
    /// The store could not be read or written.
    StoreFailed = "STORE_FAILED",
    /// The provider returned an error.
    ModelFailed = "MODEL_FAILED",
    /// The provider did not answer in time.
    ModelTimeout = "MODEL_TIMEOUT",
    /// The provider refused to answer.
    ModelBlocked = "MODEL_BLOCKED",
    /// The model answered with nothing.
    EmptyResponse = "EMPTY_RESPONSE",
    /// The step rejected the model's answer, or it did not fit the step's output type.
    ResponseRejected = "RESPONSE_REJECTED",
    /// The model's output was cut at the token limit.
    OutputTruncated = "OUTPUT_TRUNCATED",
    /// The conversation does not fit the model's context window.
    ContextOverflow = "CONTEXT_OVERFLOW",
    /// A decision's answers do not fit its questions.
    InvalidDecision = "INVALID_DECISION",
    /// A hook returned an error.
    HookFailed = "HOOK_FAILED",
    /// A tool returned an error.
    ToolFailed = "TOOL_FAILED",
    /// A tool did not finish in time.
    ToolTimeout = "TOOL_TIMEOUT",
    /// The action of [`Cx::once`](crate::Cx::once) returned an error.
    EffectFailed = "EFFECT_FAILED",
    /// A hook, tool or provider panicked.
    Panicked = "PANICKED",
    /// The turn was cancelled.
    Cancelled = "CANCELLED",
    /// The engine is shutting down and takes no new turns.
    ShuttingDown = "SHUTTING_DOWN",
    /// The turn went past one of its [`Limits`](crate::Limits).
    LimitExceeded = "LIMIT_EXCEEDED",
    /// The flow does not list the step.
    StepNotFound = "STEP_NOT_FOUND",
    /// The route cannot be followed from here: a child cannot move the cursor or complete the
    /// session, and `back` needs a detour.
    InvalidRoute = "INVALID_ROUTE",
    /// The state belongs to a step whose hook or tool is running.
    StateInUse = "STATE_IN_USE",
    /// A value cannot be stored as JSON, or JSON does not fit the type asked for.
    InvalidData = "INVALID_DATA",
    /// Parallel branches made changes that cannot be combined.
    BranchConflict = "BRANCH_CONFLICT",
    /// The engine was given no service of that type.
    ServiceMissing = "SERVICE_MISSING",
    /// The turn answers an approval that the session is not waiting for.
    ApprovalNotPending = "APPROVAL_NOT_PENDING",
    /// A child called a tool that needs approval.
    ApprovalUnavailable = "APPROVAL_UNAVAILABLE",
    /// The session was deleted during the turn, or the turn
    /// [demanded](crate::Turn::existing_session) one that is missing or over. Do not send it again: in
    /// a new session its effects would run again. Also the error for the journal of a missing session.
    SessionGone = "SESSION_GONE",
    /// The provider cannot take one of the message's files.
    FileRefused = "FILE_REFUSED",
    /// The session's journal has no such turn, entry or file, or nothing is parked under that id.
    EntryNotFound = "ENTRY_NOT_FOUND",
    /// The rewind would pass a [`Barrier`](crate::journal::Barrier).
    RewindRefused = "REWIND_REFUSED",
    /// A step was reached without its [input](crate::traits::TakesInput).
    InputMissing = "INPUT_MISSING",
    /// [Middleware](crate::Middleware) [refused](crate::Error::refused) to go on.
    Refused = "REFUSED",
    /// Nothing in the flow handles the [signal](crate::signals::Signal).
    SignalNotHandled = "SIGNAL_NOT_HANDLED",
    /// The session has as many signals waiting as [`Limits::waiting_signals`](crate::Limits::waiting_signals) allows.
    TooManySignals = "TOO_MANY_SIGNALS",
    /// The application's [delivery function](crate::Engine::worker) failed, or took too long.
    DeliveryFailed = "DELIVERY_FAILED",
    /// The session is not [handed over](crate::HandOver) to staff.
    NotHandedOver = "NOT_HANDED_OVER",
    /// The stored result of an [effect](crate::Cx::once) may be that of a different action, so it was
    /// neither returned nor run again.
    EffectRepeated = "EFFECT_REPEATED",
    /// A customer's state was used in a session that has no [customer](crate::Cx::customer).
    CustomerUnknown = "CUSTOMER_UNKNOWN",
    /// A session that has one customer was [told](crate::Cx::identify) of another.
    CustomerMismatch = "CUSTOMER_MISMATCH",
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
