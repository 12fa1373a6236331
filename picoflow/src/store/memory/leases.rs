use std::future::ready;

use tokio::time::Instant;

use super::{MemoryStore, Row, Tables};
use crate::data::SessionId;
use crate::store::{Lease, Leases, Pending};

/// A session's last lease.
pub(super) struct Held {
    lease: Lease,
    /// `None` once it is given up.
    since: Option<Instant>,
}

impl Held {
    pub fn new(lease: Lease) -> Self {
        let since = (!lease.time().is_zero()).then(Instant::now);
        Self { lease, since }
    }

    fn is_valid_for(&self, lease: Lease) -> bool {
        self.since.is_some()
            && self.lease.holder() == lease.holder()
            && self.lease.number() == lease.number()
    }

    fn yields_to(&self, lease: Lease) -> bool {
        if self.lease.holder() == lease.holder() {
            return self.lease.number() < lease.number() || self.is_valid_for(lease);
        }
        self.since
            .is_none_or(|since| since.elapsed() >= self.lease.time())
    }
}

impl Row {
    pub(super) fn renew(&mut self, lease: Lease) -> bool {
        let is_valid = self
            .held
            .as_ref()
            .is_some_and(|held| held.is_valid_for(lease));
        if is_valid {
            self.held = Some(Held::new(lease));
        }
        is_valid
    }
}

impl Tables {
    fn take(&mut self, id: SessionId, lease: Lease) -> bool {
        let Some(row) = self.sessions.get_mut(&id) else {
            return true;
        };
        let is_free = row.held.as_ref().is_none_or(|held| held.yields_to(lease));
        if is_free {
            row.held = Some(Held::new(lease));
        }
        is_free
    }
}

impl Leases for MemoryStore {
    fn take(&self, session: SessionId, lease: Lease) -> Pending<'_, bool> {
        Box::pin(ready(Ok(self.0.lock().take(session, lease))))
    }

    fn renew(&self, session: SessionId, lease: Lease) -> Pending<'_, ()> {
        if let Some(row) = self.0.lock().sessions.get_mut(&session) {
            row.renew(lease);
        }
        Box::pin(ready(Ok(())))
    }
}
