//! Where a turn's saves stand.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::QueuedRecord;
use crate::data::WorkId;
use crate::error::Error;
use crate::queue::TurnLock;
use crate::store::split::Layout;
use crate::store::{Lease, Predecessor};

/// A lease, with the turns of this process that have or await its session.
#[derive(Clone)]
pub(crate) struct HeldLease {
    pub lease: Lease,
    pub queue: Arc<TurnLock>,
}

impl HeldLease {
    /// A turn that waits here has posted no ticket, so a later one elsewhere must not get in first. It
    /// takes the lease over, as a newer one of the same holder does.
    pub fn passes_on(&self) -> bool {
        self.queue.is_awaited()
    }
}

/// What a turn's newest save has done.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Saves {
    #[default]
    None,
    /// The lease is kept for more.
    Continue,
    /// It was the last, and the lease is left to a turn that waits here.
    PassedOn,
    /// It was the last, and gave the lease up.
    LetGo,
}

#[derive(Default)]
pub(super) struct Writer {
    pub origin: Option<String>,
    pub predecessor: Option<Predecessor>,
    pub layout: Layout,
    /// The inbox rows up to this one have been removed.
    pub taken: u64,
    pub lease: Option<HeldLease>,
    /// The id of the record that the next save deletes, and the version that it must have.
    pub takes_record: Option<Box<(String, u64)>>,
    /// Only the next save needs it. Later ones have a receipt to go by, and must not lose an effect's result.
    pub queued: Option<Box<QueuedRecord>>,
    /// How many of the turn's own follow-ups are saved.
    pub saved_follow_ups: usize,
    /// The store has the tag of the session's customer.
    pub has_customers_tag: bool,
    /// The save that is under way. It lives here and not in its caller, whom users' code may drop:
    /// the next save would then build on a revision that may be another replica's.
    pub in_flight: Option<BoxFuture<'static, Result<(), Error>>>,
    /// After a failed save, the stored revision is unknown or another turn's. Nothing more is saved.
    pub failure: Option<Error>,
    pub saves: Saves,
    pub reserved: Option<WorkId>,
}

impl Writer {
    pub async fn finish_save(&mut self) -> Result<(), Error> {
        if let Some(save) = &mut self.in_flight {
            self.failure = save.await.err();
            self.in_flight = None;
            if self.failure.is_none() {
                self.saves = Saves::Continue;
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
