use std::pin::pin;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Cx, Site};
use crate::data::{SessionId, digest};
use crate::document::EffectUse;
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

/// The outermost hook or tool that is running.
#[derive(Clone, Copy)]
pub(super) struct Code {
    acts: bool,
}

impl Effect {
    /// Outside services store it, so what goes into it must never change.
    pub(crate) fn key_in(session: SessionId, key: &str) -> String {
        digest(&[&session.to_string(), key])
    }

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
    /// Runs an outside effect, such as a payment, until it has succeeded once for this `key` in this
    /// session. A retry, or a repeat straight afterwards, gets the stored result, and `action` does not run.
    ///
    /// Once another tool, handler, logic step or effect has run, that result may no longer hold: the booking may
    /// have been cancelled. A tool, a handler, `run`, `on_complete`, `on_response`, `on_decision` or `on_return` then gets
    /// [`EffectRepeated`](ErrorCode::EffectRepeated). For an action that can rightly happen again, use
    /// [`once_more`](Self::once_more). Other hooks, such as `on_enter`, always get the stored result.
    ///
    /// The intent is saved first, with a revision check, so a turn that lost a race never starts
    /// the action. The result is saved before this returns. If the process dies between the two
    /// saves, or the action fails, the next call runs it again with the same
    /// [idempotency key](Effect::idempotency_key) and [`is_retry`](Effect::is_retry) set.
    ///
    /// Cancellation waits for a running action, which has [`Limits::tool_timeout`](crate::Limits::tool_timeout).
    ///
    /// The result is saved even if the session is at its size limit.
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
        let last = self.last_use_of(key);
        if last.is_past && self.code.is_some_and(|code| code.acts) {
            let message = format!(
                "Effect '{key}' has run before, and the conversation has gone on since, so its result may no longer hold. \
                 If it may happen again, use cx.once_more. If not, keep its result in the step's state"
            );
            return Err(Error::new(ErrorCode::EffectRepeated, message));
        }
        self.use_effect(last, action).await
    }

    /// As [`once`](Self::once), for an action that can rightly happen again, such as booking a slot that
    /// was cancelled. Once another tool, handler, logic step or effect has run, the same `key` starts a new action,
    /// with a new idempotency key. A retry still runs nothing twice.
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// # async fn reserve(slot: &str, idempotency_key: &str) -> std::io::Result<String> { Ok("B7".into()) }
    /// async fn book(cx: &Cx, slot: &str) -> Result<String> {
    ///     let action = async |effect: picoflow::Effect| Ok(reserve(slot, effect.idempotency_key()).await?);
    ///     Ok(cx.once_more(&format!("book {slot}"), action).await?)
    /// }
    /// ```
    pub async fn once_more<T, Action>(
        &self,
        key: &str,
        action: impl FnOnce(Effect) -> Action,
    ) -> Result<T, Error>
    where
        T: Serialize + DeserializeOwned,
        Action: Future<Output = Result<T>>,
    {
        let mut next = self.last_use_of(key);
        next.earlier += u32::from(next.is_past);
        self.use_effect(next, action).await
    }

    fn last_use_of(&self, key: &str) -> EffectUse {
        let last = self.session.flow.effects.of(key).cloned();
        last.unwrap_or_else(|| EffectUse {
            key: key.into(),
            earlier: 0,
            is_past: false,
        })
    }

    async fn use_effect<T, Action>(
        &self,
        mut used: EffectUse,
        action: impl FnOnce(Effect) -> Action,
    ) -> Result<T, Error>
    where
        T: Serialize + DeserializeOwned,
        Action: Future<Output = Result<T>>,
    {
        let result = self.run_effect(&used.name(), action).await?;
        used.is_past = false;
        self.session.ledger().used_effects.lock().push(used);
        Ok(result)
    }

    /// Says whether no other hook or tool is running, and then the caller must call [`Self::end_code`].
    pub(crate) fn begin_code(&mut self, site: Site<'_>) -> bool {
        let is_outermost = self.code.is_none();
        let acts = site.acts();
        if is_outermost && !site.is_part_of_route() {
            self.new_timer = None;
        }
        self.code.get_or_insert(Code { acts });
        is_outermost
    }

    /// Code that has failed leaves its effects to a retry.
    pub(crate) fn end_code(&mut self, site: Site<'_>, has_succeeded: bool) {
        self.code = None;
        let used = std::mem::take(&mut *self.session.ledger().used_effects.lock());
        if has_succeeded && (site.changes_the_world() || !used.is_empty()) {
            self.session.flow.effects.move_on_to(used);
        }
    }

    async fn run_effect<T, Action>(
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
            json::decode_stored(result.get(), format_args!("The result of effect '{key}'"))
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
            idempotency_key: Effect::key_in(session, key),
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
