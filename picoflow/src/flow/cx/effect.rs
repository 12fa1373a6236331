use std::pin::pin;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::Cx;
use crate::data::digest;
use crate::error::{Error, ErrorCode, Result};
use crate::journaling::Fact;
use crate::json;
use crate::session::EffectStatus;

/// What the action of [`Cx::once`] is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    idempotency_key: String,
    is_retry: bool,
}

impl Effect {
    /// 32 hex digits that are the same for every attempt at this effect in this session. Hand them
    /// to the outside service.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// Whether an earlier attempt began and left no result, so that its outcome is unknown.
    pub fn is_retry(&self) -> bool {
        self.is_retry
    }
}

impl Cx {
    /// Runs an outside effect, such as a booking or a payment, until it has succeeded once for this
    /// `key` in this session. After that it returns the stored result, and `action` does not run.
    ///
    /// The intent is saved first, with a revision check, so a turn that lost a race never starts
    /// the action. The result is saved before this returns. If the process dies between the two
    /// saves, or the action fails, the next call runs it again with the same
    /// [idempotency key](Effect::idempotency_key) and [`is_retry`](Effect::is_retry) set.
    ///
    /// A hook that changes its state and then fails keeps that change, so call this first, or see
    /// [`FlowConfig::discard_failed_writes`](crate::FlowConfig::discard_failed_writes).
    ///
    /// Cancellation waits for a running action, which has [`Limits::tool_timeout`](crate::Limits::tool_timeout).
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// # async fn charge(cents: u64, idempotency_key: &str) -> std::io::Result<String> { Ok("receipt".into()) }
    /// async fn pay(cx: &Cx, order: u32, cents: u64) -> Result<String> {
    ///     let key = format!("pay order {order}");
    ///     Ok(cx.once(&key, |effect| async move { Ok(charge(cents, effect.idempotency_key()).await?) }).await?)
    /// }
    /// ```
    pub async fn once<T, Action>(
        &self,
        key: &str,
        action: impl FnOnce(Effect) -> Action,
    ) -> Result<T, Error>
    where
        T: Serialize + DeserializeOwned,
        Action: Future<Output = Result<T>>,
    {
        let site = format!("Effect '{key}'");
        let decode = |result: &RawValue| {
            json::decode(result.get(), format_args!("The result of effect '{key}'"))
        };
        let (status, _turn_at_gate) = self.session.ledger().enter_effect(key).await;
        let started_in = match status {
            EffectStatus::Finished(result) => return decode(&result),
            EffectStatus::Started(session) => Some(session),
            EffectStatus::New => None,
        };
        let is_retry = started_in.is_some();
        self.interrupts.check(&site)?;
        let _shield = self.interrupts.shield();
        self.trace(|| Fact::EffectStarted {
            key: key.into(),
            is_retry,
        });
        self.session.start_effect(key).await?;

        let session = started_in.unwrap_or(self.session_id());
        let effect = Effect {
            idempotency_key: digest(&[&session.to_string(), key]),
            is_retry,
        };
        let interrupts = self.interrupts.only_timeout(self.limits().tool_timeout);
        let returned = interrupts
            .run(&site, pin!(async { action(effect).await }))
            .await?;
        let encoded = json::encode(
            &returned.map_err(|error| error.into_error(ErrorCode::EffectFailed, &site))?,
            &site,
        );
        // The action has run, so it is recorded as finished even if its result cannot be.
        let recorded = match &encoded {
            Ok(result) => result.clone(),
            Err(error) => json::encode(&json!({ "unstorableResult": error.to_string() }), &site)?,
        };
        self.trace(|| Fact::EffectFinished { key: key.into() });
        self.session.finish_effect(key, recorded).await?;
        // Decoded again, so that the first call returns exactly what later ones will.
        decode(&encoded?)
    }
}
