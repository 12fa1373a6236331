use std::time::Duration;

use crate::error::{Error, ErrorCode};

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr,)*) => {
        /// Bounds on what one turn or session may use. The time for a model call is part of
        /// [`CallPolicy`](crate::CallPolicy).
        ///
        /// | `Limits` method | Default | Error |
        /// |---|---|---|
        /// | `model_calls` a turn | 64 | `LIMIT_EXCEEDED` |
        /// | `transitions` a turn | 64 | `LIMIT_EXCEEDED` |
        /// | `nesting_depth` | 16 | `LIMIT_EXCEEDED` |
        /// | `detours`, as suspended steps | 8 | `LIMIT_EXCEEDED` |
        /// | `branches` a turn | 1,000 | `LIMIT_EXCEEDED` |
        /// | `answer_bytes` of one reply, as a built-in provider receives it | 32 MiB | `MODEL_FAILED` |
        /// | `tool_result_bytes` | 1 MiB | `LIMIT_EXCEEDED` |
        /// | `document_bytes`, with files and without the journal | 64 MiB | `LIMIT_EXCEEDED` |
        /// | `message_bytes`, with attachments | 8 MiB | `INPUT_TOO_LARGE` |
        /// | `queued_turns` a session | 32 | `SESSION_BUSY` |
        /// | `lease_wait`, for a session that another replica holds | 1 min | `SESSION_BUSY` |
        /// | `lease`, which a dead replica keeps | 15 s | None |
        /// | `model_silence` | 30 s | `MODEL_TIMEOUT` |
        /// | `tool_timeout` | 10 min | `TOOL_TIMEOUT` |
        /// | `waiting_signals` a session, and as many timers and messages of staff | 100 | `TOO_MANY_SIGNALS`, or for a timer `LIMIT_EXCEEDED` |
        /// | `signal_bytes` | 256 KiB | `INPUT_TOO_LARGE`, or for a timer `LIMIT_EXCEEDED` |
        /// | `delivery_timeout` | 10 s | `DELIVERY_FAILED` |
        /// | `worker_attempts`, `worker_retry_delay` | 40, and 1 s: about 35 minutes in all | None: the work is parked |
        /// | `worker_interval`, `worker_sessions` | 250 ms, 256 | None |
        /// | `follow_interval` | 250 ms | None |
        /// | `row_bytes`, `cache_bytes` | 16 KiB, 64 MiB | None |
        /// | `kept_diagnostics`, `kept_sequence`, `kept_requests`, `kept_signals` | 50, 500, 100, 200 | None: the oldest entries go |
        ///
        /// A session at `document_bytes` still records its failures and finished effects. Each parallel branch counts
        /// model calls and branches on from its fork, apart from the others. A timeout or a cancellation can stop your
        /// code only at an `.await`.
        ///
        /// ```
        /// use picoflow::{Engine, Limits};
        ///
        /// let builder = Engine::builder().limits(Limits::default().model_calls(20));
        /// ```
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct Limits {
            $(pub(crate) $name: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            $(
                $(#[$doc])*
                pub fn $name(mut self, limit: $type) -> Self {
                    self.$name = limit;
                    self
                }
            )*
        }
    };
}

const MIB: usize = 1 << 20;

limits! {
    /// Model calls a turn, retries included. Parallel branches each count on from the fork.
    /// The default is 64.
    model_calls: usize = 64,
    /// Transitions a turn. A logic step that stays counts as one. The default is 64.
    transitions: usize = 64,
    /// Children nested in one another. The default is 16.
    nesting_depth: usize = 16,
    /// Steps that detours keep suspended at once. The default is 8.
    detours: usize = 8,
    /// Parallel branches a turn. The default is 1,000.
    branches: usize = 1000,
    /// Bytes of a turn's message with its encoded attachments, and of its context.
    /// The default is 8 MiB.
    message_bytes: usize = 8 * MIB,
    /// Bytes that a built-in provider reads of one answer, with the framing of a stream.
    /// The default is 32 MiB.
    answer_bytes: usize = 32 * MIB,
    /// Bytes of one tool result. The default is 1 MiB.
    tool_result_bytes: usize = MIB,
    /// Bytes of a session document with its files, and without its journal. The default is 64 MiB.
    document_bytes: usize = 64 * MIB,
    /// Bytes of a document that is stored as one row. A larger one is split, so that a save writes
    /// only what changed. `usize::MAX` keeps every one whole.
    /// The default is 16 KiB.
    row_bytes: usize = 16 * 1024,
    /// Roughly how much memory the sessions take that the engine keeps between turns, so as not to
    /// read them again. The default is 64 MiB.
    cache_bytes: usize = 64 * MIB,
    /// Turns that wait behind the running turn of a session. The default is 32.
    queued_turns: usize = 32,
    /// How long a replica that died, or stalled, keeps a session from the others. A running turn
    /// renews its lease after each third of this. The default is 15 s.
    lease: Duration = Duration::from_secs(15),
    /// How long a turn waits for a session that another replica holds. The default is 1 minute.
    lease_wait: Duration = Duration::from_secs(60),
    /// How often a [follower](crate::journal::Journal::follow) asks the store for a new save.
    /// The default is 250 ms.
    follow_interval: Duration = Duration::from_millis(250),
    /// How long a model may send nothing at all, where no [`CallPolicy::timeout`](crate::CallPolicy::timeout) is set. The turn's
    /// next attempt has half of it, and a second silence is not retried. The default is 30 s.
    model_silence: Duration = Duration::from_secs(30),
    /// Time for one tool call, with any children that it runs. The default is 10 minutes.
    tool_timeout: Duration = Duration::from_secs(600),
    /// Newest warnings, and newest errors, that a session keeps. The default is 50.
    kept_diagnostics: usize = 50,
    /// Newest entries of the sequence that a session keeps. The default is 500.
    kept_sequence: usize = 500,
    /// Newest request ids whose replies a session keeps. The default is 100.
    kept_requests: usize = 100,
    /// Newest signals whose ids a session keeps. The default is 200.
    kept_signals: usize = 200,
    /// Signals that wait in one session. Its timers, its approvals that wait for staff, and the follow-ups of one turn each have
    /// the same limit. The default is 100.
    waiting_signals: usize = 100,
    /// Bytes of one signal's JSON. The default is 256 KiB.
    signal_bytes: usize = 256 * 1024,
    /// Tries at a signal or a delivery, after which it is parked. The default is 40, over about 35 minutes.
    worker_attempts: u32 = 40,
    /// The wait after the first failed try. Each later one is twice as long, up to a minute.
    /// The default is 1 s.
    worker_retry_delay: Duration = Duration::from_secs(1),
    /// Time for one call of the delivery function. The default is 10 s.
    delivery_timeout: Duration = Duration::from_secs(10),
    /// How often an idle [worker](crate::Engine::worker) asks the store what is due.
    /// The default is 250 ms.
    worker_interval: Duration = Duration::from_millis(250),
    /// Sessions that a worker sees to at once, and also calls of its delivery function. The default is 256.
    worker_sessions: u32 = 256,
}

impl Limits {
    /// For what comes from outside, and waits in a session.
    pub(crate) fn check_signal_bytes(&self, what: &str, bytes: usize) -> Result<(), Error> {
        let limit = self.signal_bytes;
        if bytes <= limit {
            return Ok(());
        }
        let message = format!("{what} has {bytes} bytes, and the limit is {limit}");
        Err(Error::new(ErrorCode::InputTooLarge, message))
    }

    pub(crate) fn retry_after(&self, failures: u32) -> Duration {
        let longest = Duration::from_secs(60).max(self.worker_retry_delay);
        let doubled = 2u32.saturating_pow(failures.saturating_sub(1));
        self.worker_retry_delay.saturating_mul(doubled).min(longest)
    }
}

/// Fails when `used` is past `limit`, naming the [`Limits`] method that raises it.
pub(crate) fn within(used: usize, limit: usize, setting: &str) -> Result<(), Error> {
    if used <= limit {
        return Ok(());
    }
    let message = format!("The turn went past Limits::{setting}, which is {limit}");
    Err(Error::new(ErrorCode::LimitExceeded, message))
}

/// For an id or a name that the application gives, and that a store looks up.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    const NAME_BYTES: usize = 255;
    match name.trim().is_empty() || name.len() > NAME_BYTES || name.contains('\0') {
        true => Err(Error::invalid(format!(
            "{what} has 1 to {NAME_BYTES} bytes, and is not blank"
        ))),
        false => Ok(()),
    }
}
