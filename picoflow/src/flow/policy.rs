//! Attempt budgets, timeouts and backoff.

use std::time::Duration;

use crate::data::Model;
use crate::error::Error;
use crate::provider::ProviderError;

/// How a chat step calls its model. A setting that is left out is inherited: a step's from its
/// flow, and a flow's from the defaults.
///
/// Lost connections, timeouts, rate limits, server errors and malformed replies are retried after a wait. Empty,
/// rejected and truncated answers are retried at once. A wrong key, an exhausted quota, an invalid request and a
/// refusal are not retried. A server's `x-should-retry` overrides that, and its `Retry-After` or `retryDelay` sets the
/// wait.
///
/// After a silence, the second attempt has half of `Limits::model_silence`, and there is no third. To tell a silent
/// model from a slow one, the built-in providers always stream. Pings count as a sign of life for 90 s.
///
/// ```
/// use std::time::Duration;
///
/// let patient = picoflow::CallPolicy::new().attempts(5).timeout(Duration::from_secs(300));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CallPolicy {
    attempts: Option<u32>,
    timeout: Option<Duration>,
    backoff: Option<Duration>,
    max_wait: Option<Duration>,
}

impl CallPolicy {
    /// A policy that inherits everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Attempts at one answer, the first included. The default is 3.
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.attempts = Some(attempts);
        self
    }

    /// Time for one attempt, however silent the model is. With none, it has 10 minutes while it keeps writing, and
    /// [`Limits::model_silence`](crate::Limits::model_silence) while it does not.
    ///
    /// One that has written for all of those 10 minutes is not asked again.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// The wait after a provider's first error. It doubles after each further one, and a random
    /// part of up to half is taken off. The default is 500 ms.
    pub fn backoff(mut self, backoff: Duration) -> Self {
        self.backoff = Some(backoff);
        self
    }

    /// The longest wait between attempts. The default is 20 s. If `Retry-After` asks for more, the call
    /// fails at once, and [`Error::retry_after`] has the time.
    pub fn max_wait(mut self, max_wait: Duration) -> Self {
        self.max_wait = Some(max_wait);
        self
    }

    pub(crate) fn over(self, inherited: Self) -> Self {
        Self {
            attempts: self.attempts.or(inherited.attempts),
            timeout: self.timeout.or(inherited.timeout),
            backoff: self.backoff.or(inherited.backoff),
            max_wait: self.max_wait.or(inherited.max_wait),
        }
    }

    pub(crate) fn budget(self, owner: &str) -> Result<Budget, Error> {
        let invalid = |problem| Err(Error::config(format!("The policy of '{owner}' {problem}")));
        if self.attempts == Some(0) {
            return invalid("needs at least 1 attempt");
        }
        if self.timeout == Some(Duration::ZERO) {
            return invalid("has a timeout of zero");
        }
        Ok(Budget {
            attempts: self.attempts.unwrap_or(3),
            timeout: self.timeout.unwrap_or(Duration::from_mins(10)),
            limits_silence: self.timeout.is_none(),
            backoff: self.backoff.unwrap_or(Duration::from_millis(500)),
            max_wait: self.max_wait.unwrap_or(Duration::from_secs(20)),
            retries_invalid: true,
        })
    }
}

/// How a decision step calls its provider. A setting that is left out is inherited: a step's from
/// its flow, and a flow's from the defaults. Waits follow the flow's [`CallPolicy`].
///
/// `retries` counts attempts after the first, and is 2 by default. Only a provider's retryable errors are retried.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct DecisionPolicy {
    pub(crate) model: Option<Model>,
    retries: Option<u32>,
    retry_invalid: Option<bool>,
    timeout: Option<Duration>,
}

impl DecisionPolicy {
    /// A policy that inherits everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// The model that decides. The default is the flow's.
    pub fn model(mut self, model: Model) -> Self {
        self.model = Some(model);
        self
    }

    /// Attempts after the first. The default is 2.
    pub fn retries(mut self, retries: u32) -> Self {
        self.retries = Some(retries);
        self
    }

    /// Whether answers that do not fit the questions use a retry, in which the provider is told what
    /// was wrong. By default they go straight to `on_decision_error`.
    pub fn retry_invalid(mut self, retries_invalid: bool) -> Self {
        self.retry_invalid = Some(retries_invalid);
        self
    }

    /// Time for one attempt. The default is that of the flow's [`CallPolicy`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub(crate) fn over(self, inherited: &Self) -> Self {
        Self {
            model: self.model.or_else(|| inherited.model.clone()),
            retries: self.retries.or(inherited.retries),
            retry_invalid: self.retry_invalid.or(inherited.retry_invalid),
            timeout: self.timeout.or(inherited.timeout),
        }
    }

    pub(crate) fn budget(&self, waits: CallPolicy, owner: &str) -> Result<Budget, Error> {
        let calls = CallPolicy {
            attempts: Some(self.retries.unwrap_or(2).saturating_add(1)),
            timeout: self.timeout.or(waits.timeout),
            ..waits
        };
        Ok(Budget {
            retries_invalid: self.retry_invalid.unwrap_or(false),
            ..calls.budget(owner)?
        })
    }
}

/// A policy with every setting resolved and valid.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub attempts: u32,
    pub timeout: Duration,
    pub limits_silence: bool,
    /// Whether an answer that is not accepted may be asked for again.
    pub retries_invalid: bool,
    backoff: Duration,
    max_wait: Duration,
}

impl Budget {
    /// An attempt that came sooner than the provider asked would only be refused again.
    pub fn allows_retry(&self, attempt: u32, error: &ProviderError) -> bool {
        attempt < self.attempts && error.retry_after().is_none_or(|wait| wait <= self.max_wait)
    }

    pub fn wait_after(&self, attempt: u32, error: &ProviderError) -> Duration {
        if let Some(asked) = error.retry_after() {
            return asked;
        }
        let full = self
            .backoff
            .saturating_mul(2u32.saturating_pow(attempt - 1))
            .min(self.max_wait);
        full - (full / 2).mul_f64(fastrand::f64())
    }
}
