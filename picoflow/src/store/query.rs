use std::time::SystemTime;

use super::SessionSummary;
use crate::data::{SessionId, Status, Timestamp};
use crate::error::ErrorCode;

/// Whose sessions something reaches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Tenants {
    /// Every session.
    #[default]
    All,
    /// Those of this [tenant](crate::Turn::tenant) or, with `None`, those that have none.
    Only(Option<String>),
}

impl Tenants {
    /// Whether a session of `tenant` is among them.
    pub fn include(&self, tenant: Option<&str>) -> bool {
        *self == Self::All || self.name() == tenant
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::All => None,
            Self::Only(tenant) => tenant.as_deref(),
        }
    }
}

/// Selects sessions. Each condition narrows it.
///
/// With an owner, a listing reads that owner's sessions. Any other costs the same in a table of any size, and grows
/// only with the number of different failures, statuses, flows and steps that sessions have.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use picoflow::{Status, store::Filter};
///
/// let month_ago = SystemTime::now() - Duration::from_secs(30 * 86_400);
/// let stale = Filter::all().with_status(Status::Completed).with_updated_before(month_ago);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    flow: Option<String>,
    step: Option<String>,
    status: Option<Status>,
    pub(super) owner: Option<String>,
    pub(crate) tenants: Tenants,
    failure: Option<Option<ErrorCode>>,
    pub(super) updated_before: Option<Timestamp>,
}

impl Filter {
    /// Every session.
    pub fn all() -> Self {
        Self {
            flow: None,
            step: None,
            status: None,
            owner: None,
            tenants: Tenants::All,
            failure: None,
            updated_before: None,
        }
    }

    /// Only sessions of the flow with this id.
    pub fn with_flow(mut self, flow: impl Into<String>) -> Self {
        self.flow = Some(flow.into());
        self
    }

    /// Only sessions at the step with this id.
    pub fn with_step(mut self, step: impl Into<String>) -> Self {
        self.step = Some(step.into());
        self
    }

    /// Only sessions with this status.
    pub fn with_status(mut self, status: Status) -> Self {
        self.status = Some(status);
        self
    }

    /// Only sessions bound to this owner.
    pub fn with_owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Only sessions of this tenant.
    pub fn with_tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenants = Tenants::Only(Some(tenant.into()));
        self
    }

    /// Only sessions whose last turn failed: with `code`, or with any.
    pub fn with_failure(mut self, code: Option<ErrorCode>) -> Self {
        self.failure = Some(code);
        self
    }

    /// Only sessions last saved before this time, to the millisecond.
    pub fn with_updated_before(mut self, time: SystemTime) -> Self {
        self.updated_before = Some(time.into());
        self
    }

    /// The flow to match.
    pub fn flow(&self) -> Option<&str> {
        self.flow.as_deref()
    }

    /// The step to match.
    pub fn step(&self) -> Option<&str> {
        self.step.as_deref()
    }

    /// The status to match.
    pub fn status(&self) -> Option<Status> {
        self.status
    }

    /// The owner to match.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// The tenants to match.
    pub fn tenants(&self) -> &Tenants {
        &self.tenants
    }

    /// What was given to [`with_failure`](Self::with_failure), if that was called.
    pub fn failure(&self) -> Option<Option<ErrorCode>> {
        self.failure
    }

    /// The time that a match was last saved before.
    pub fn updated_before(&self) -> Option<SystemTime> {
        self.updated_before.map(Into::into)
    }

    /// Whether a [purge](super::Store::purge) by it erases a person: it has an owner, and at most a flow and a tenant besides.
    pub fn is_erasure(&self) -> bool {
        let picks_some = self.step.is_some() || self.status.is_some() || self.failure.is_some();
        self.owner.is_some() && !picks_some && self.updated_before.is_none()
    }

    /// Whether `session` meets every condition.
    pub fn matches(&self, session: &SessionSummary) -> bool {
        let has_failed_with = |code: Option<ErrorCode>| {
            let is_wanted = |failure| code.is_none_or(|code| code.as_str() == failure);
            session.failure().is_some_and(is_wanted)
        };
        self.flow().is_none_or(|flow| flow == session.flow())
            && self.tenants.include(session.tenant())
            && self.failure.is_none_or(has_failed_with)
            && self.step().is_none_or(|step| step == session.step())
            && self.status.is_none_or(|status| status == session.status())
            && self
                .owner()
                .is_none_or(|owner| Some(owner) == session.owner())
            && self
                .updated_before
                .is_none_or(|time| session.updated_at < time)
    }
}

/// One page of a listing. Pages are keyed, so deleting sessions between them skips none.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Page {
    size: u32,
    pub(super) after: Option<(Timestamp, SessionId)>,
}

impl Page {
    /// The first `size` sessions.
    pub fn first(size: u32) -> Self {
        Self { size, after: None }
    }

    /// The `size` sessions that follow `last`, which ended the page before.
    pub fn after(last: &SessionSummary, size: u32) -> Self {
        Self {
            size,
            after: Some((last.updated_at, last.id())),
        }
    }

    /// The most sessions to return.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The update time and id that every session on this page sorts below.
    pub fn bound(&self) -> Option<(SystemTime, SessionId)> {
        self.after.map(|(time, id)| (time.into(), id))
    }
}

/// Selects [totals](super::Total).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TotalsQuery {
    /// Only this flow's.
    pub flow: &'static str,
    /// Only these tenants'.
    pub tenants: Tenants,
    /// Only those of this day or later.
    pub first_day: u32,
    /// Only those that do not end by then.
    pub now: SystemTime,
}
