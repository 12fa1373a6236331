//! A session that is not stored yet, and what it takes over from its key's last one.

use super::keys::Party;
use super::shared::Core;
use super::stored;
use crate::data::SessionId;
use crate::document::{Arrival, Context, Document, FlowState, Keyed, Receipt, Waiting};
use crate::error::Error;
use crate::flow::plan::Plan;
use crate::session::{HeldLease, Ledger, Saved, read_inbox};
use crate::store::Predecessor;

#[derive(Default)]
pub(super) struct NewSession {
    /// What later requests find it by.
    pub origin: Option<String>,
    pub predecessor: Option<Predecessor>,
    pub keyed: Option<Box<Keyed>>,
    /// Those of the turns that waited for its predecessor.
    pub tickets: Vec<Waiting>,
    pub context: Context,
    pub customer: Option<String>,
    pub address: Option<String>,
    pub via: Option<String>,
}

impl NewSession {
    pub fn with_origin(origin: String) -> Box<Self> {
        Box::new(Self {
            origin: Some(origin),
            ..Self::default()
        })
    }

    /// One that takes the key from `id`, with what it must remember of that one.
    pub async fn succeeding(
        core: &Core,
        id: SessionId,
        is_waiting: impl Fn(&Waiting, &[Receipt]) -> bool,
    ) -> Result<Box<Self>, Error> {
        let mut new = Box::<Self>::default();
        // The inbox first, since a worker may move its rows into the document meanwhile.
        let posted = read_inbox(&core.runtime.store, id, 0).await?;
        let Some(Saved { document, .. }) = stored::load(core, id).await? else {
            return Ok(new);
        };
        new.predecessor = Some(Predecessor::new(id, document.revision));
        new.via.clone_from(&document.via);
        new.tickets = document.flow.tickets_with(&posted);
        new.tickets.retain(|it| is_waiting(it, &document.receipts));
        if !document.is_discarded {
            let posted = posted.iter().map(|(_, posted)| posted);
            let signals = posted.filter(|it| !it.is_ticket()).map(|it| it.id);
            let earlier = document.predecessors_of_next(signals, core.runtime.limits.kept_requests);
            new.keyed = Some(Keyed { key: None, earlier }.into());
        }
        Ok(new)
    }

    pub fn open(
        self,
        core: &Core,
        id: SessionId,
        plan: &Plan,
        party: Party<'_>,
        lease: Option<HeldLease>,
    ) -> Result<Ledger, Error> {
        let mut flow = FlowState::new(plan.id(), plan.def.info.version, plan.steps[0].def.id());
        flow.owe(Arrival::Choose);
        flow.context = self.context;
        for ticket in self.tickets {
            flow.mailbox_mut().receive(0, ticket, 0);
        }
        let mut saved = Saved::new(Document::new(id, core.runtime.now(), flow));
        saved.document.tenant = party.tenant.map(Into::into);
        saved.document.owner = party.owner.map(Into::into);
        saved.document.customer = self.customer;
        saved.document.keyed = self.keyed;
        saved.document.address = self.address;
        saved.document.via = self.via;
        saved.document.funnel = core.runtime.keeps_reports.then(Default::default);
        saved.document.variant = plan.variant_for(&saved.document).map(Into::into);
        let recorder = core.recorder(&mut saved)?;
        let ledger = core.ledger(saved, recorder, lease);
        Ok(ledger.with_origin(self.origin, self.predecessor))
    }
}
