use std::time::Duration;

use super::Input;
use crate::provider::ModelRequest;
use crate::traits::StepState;
use crate::{Cx, Error, HandOver, Message, Middleware, Model, Result, Tally, Usage};

/// A session's messages are a tally too, whose row must go some day.
const SESSION_PERIOD: Duration = Duration::from_hours(365 * 24);
const BYTES_A_TOKEN: usize = 4;

/// Caps tokens, money or messages: of a call, a session, an owner, a customer or a tenant, on all replicas together.
///
/// Once tokens or money are spent, the next model call fails its turn with [`ErrorCode::Refused`](crate::ErrorCode::Refused), whose
/// message is the [refusal](Self::refusal). A turn that is [delivered](crate::Turn::deliver) has that as its reply. Both are known
/// only after a call, so the calls that are under way at the limit go past it. A message past its cap gets the refusal as its reply.
///
/// ```
/// use std::time::Duration;
/// use picoflow::middleware::{Budget, Cap};
///
/// let day = Duration::from_hours(24);
/// let budget = Budget::new()
///     .per_session(Cap::Dollars(0.50))
///     .per_customer(Cap::Messages(200), day)
///     .per_tenant(Cap::Dollars(40.0), day);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Budget {
    /// The narrowest first, so that a message which one refuses is not counted against the wider ones.
    caps: Vec<(Scope, Cap)>,
    name: String,
    refusal: Option<String>,
}

/// How much a [`Budget`] allows. A plain number converts to tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cap {
    /// Input and output together.
    Tokens(u64),
    /// At the engine's [prices](crate::EngineBuilder::prices). A model that has none is not called, since it could not be capped.
    Dollars(f64),
    /// The user's. A repeated request counts once, and none counts in a hand-over.
    Messages(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Call,
    Session,
    Owner(Duration),
    Customer(Duration),
    Tenant(Duration),
}

impl From<u64> for Cap {
    fn from(tokens: u64) -> Self {
        Self::Tokens(tokens)
    }
}

impl Cap {
    /// Tallies are whole numbers, so money is in millionths of a dollar.
    fn limit(self) -> u64 {
        match self {
            Self::Tokens(limit) | Self::Messages(limit) => limit,
            Self::Dollars(limit) => (limit * 1e6).round() as u64,
        }
    }

    /// `None` for messages.
    fn spent_by(self, usage: Usage) -> Option<u64> {
        match self {
            Self::Tokens(_) => Some(usage.tokens()),
            Self::Dollars(_) => Some(usage.nanodollars().div_ceil(1000)),
            Self::Messages(_) => None,
        }
    }

    /// Tallies are stored under it, so it must never change.
    fn unit(self) -> &'static str {
        match self {
            Self::Tokens(_) => "token",
            Self::Dollars(_) => "money",
            Self::Messages(_) => "message",
        }
    }
}

impl Budget {
    /// One with no limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses a call that would be past the cap by itself. Its text is reckoned at 4 bytes a token, and its answer at the
    /// model's [`max_tokens`](Model::with_max_tokens), if that is set.
    pub fn per_call(self, cap: impl Into<Cap>) -> Self {
        self.with(Scope::Call, cap.into())
    }

    /// Limits each session.
    pub fn per_session(self, cap: impl Into<Cap>) -> Self {
        self.with(Scope::Session, cap.into())
    }

    /// Limits all sessions of an [owner](crate::Turn::owner) together, in each `period`. It is a
    /// [tally](Cx::tally), which replicas share and a deleted session does not lower. A session with no
    /// owner has no such limit.
    pub fn per_owner(self, cap: impl Into<Cap>, period: Duration) -> Self {
        self.with(Scope::Owner(period), cap.into())
    }

    /// The same for a [customer](Cx::customer). Until a session has one, it counts for its [key](crate::Turn::key).
    pub fn per_customer(self, cap: impl Into<Cap>, period: Duration) -> Self {
        self.with(Scope::Customer(period), cap.into())
    }

    /// The same for a [tenant](crate::Turn::tenant). All sessions that have none count as one tenant's.
    pub fn per_tenant(self, cap: impl Into<Cap>, period: Duration) -> Self {
        self.with(Scope::Tenant(period), cap.into())
    }

    /// Counts apart from other budgets of the same period. Without that they share one
    /// count, across flows and steps.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets what the user is told once the budget is spent.
    pub fn refusal(mut self, reply: impl Into<String>) -> Self {
        self.refusal = Some(reply.into());
        self
    }

    fn with(mut self, scope: Scope, cap: Cap) -> Self {
        self.caps
            .retain(|(earlier, its)| (*earlier, its.unit()) != (scope, cap.unit()));
        self.caps.push((scope, cap));
        self.caps.sort_by_key(|(scope, _)| *scope);
        self
    }

    fn refusal_for(&self, scope: Scope, cap: Cap) -> String {
        let unit = cap.unit();
        self.refusal.clone().unwrap_or_else(|| match scope {
            Scope::Call => format!("This request is past its {unit} budget"),
            Scope::Session => format!("This conversation has used up its {unit} budget"),
            Scope::Owner(_) | Scope::Customer(_) => {
                format!("This account has used up its {unit} budget for now")
            }
            Scope::Tenant(_) => format!("This assistant has used up its {unit} budget for now"),
        })
    }

    fn tally(&self, cx: &Cx, scope: Scope, cap: Cap) -> Option<Tally> {
        let (whose, period) = match scope {
            Scope::Session if matches!(cap, Cap::Messages(_)) => {
                (cx.session_id().to_string(), SESSION_PERIOD)
            }
            Scope::Call | Scope::Session => return None,
            Scope::Owner(period) => (format!("{:?}", cx.owner()?), period),
            Scope::Customer(period) => match cx.customer() {
                Some(customer) => (format!("customer {customer:?}"), period),
                None => (format!("key {:?}", cx.key()?), period),
            },
            Scope::Tenant(period) => ("tenant".into(), period),
        };
        Some(cx.tally(&format!("{}s {:?} {whose}", cap.unit(), self.name), period))
    }
}

fn estimate(cx: &Cx, request: &ModelRequest) -> Usage {
    let texts = request.messages().iter().map(Message::text);
    let bytes: usize = texts.chain([request.prompt()]).map(str::len).sum();
    let answer = request.model().max_tokens().unwrap_or(1);
    cx.priced(
        request.model(),
        Usage::new((bytes / BYTES_A_TOKEN) as u64, answer.into()),
    )
}

impl Middleware for Budget {
    async fn on_input(&self, cx: &mut Cx, message: Message) -> Result<Input> {
        if cx.step_id() == HandOver::INFO.id.text {
            return Ok(Input::Pass(message));
        }
        for &(scope, cap) in &self.caps {
            if matches!(cap, Cap::Messages(_))
                && let Some(tally) = self.tally(cx, scope, cap)
                && cx.count_request(&tally).await? > cap.limit()
            {
                return Ok(Input::Refuse(self.refusal_for(scope, cap)));
            }
        }
        Ok(Input::Pass(message))
    }

    async fn on_request(&self, cx: &mut Cx, request: &mut ModelRequest) -> Result<()> {
        // Only a check of what staff write calls a model there, and they must still reach the customer.
        if cx.step_id() == HandOver::INFO.id.text && cx.user_message().is_none() {
            return Ok(());
        }
        for &(scope, cap) in &self.caps {
            let model = request.model();
            let has_price = || cx.priced(model, Usage::new(1, 1)).dollars().is_some();
            if matches!(cap, Cap::Dollars(_)) && !has_price() {
                let message = format!(
                    "A budget caps money, and model {model} has no price. Add it with .prices(..)"
                );
                return Err(Error::config(message).into());
            }
            let is_spent = match (scope, self.tally(cx, scope, cap)) {
                _ if matches!(cap, Cap::Messages(_)) => false,
                (Scope::Call, _) => cap.spent_by(estimate(cx, request)) > Some(cap.limit()),
                (Scope::Session, _) => cap.spent_by(cx.usage()) >= Some(cap.limit()),
                (_, Some(tally)) => tally.count().await? >= cap.limit(),
                (_, None) => false,
            };
            if is_spent {
                return Err(Error::refused(self.refusal_for(scope, cap)).into());
            }
        }
        Ok(())
    }

    async fn on_usage(&self, cx: &mut Cx, _: &Model, usage: Usage) -> Result<()> {
        for &(scope, cap) in &self.caps {
            if let Some((spent, tally)) = cap.spent_by(usage).zip(self.tally(cx, scope, cap))
                && cx.is_first_to_charge(&tally)
            {
                tally.add(spent.try_into().unwrap_or(u32::MAX)).await?;
            }
        }
        Ok(())
    }
}
