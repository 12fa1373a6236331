//! Loads a stored session, brings it up to its flow as that is today, and opens its ledger.

use std::sync::Arc;

use super::Core;
use super::keys::Party;
use crate::data::SessionId;
use crate::document::{Document, Handlers, Tag};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Interrupts, Site};
use crate::flow::plan::Plan;
use crate::flow::restore::{Restore, StoredSession};
use crate::hook::Hook;
use crate::journaling::Recorder;
use crate::session::{HeldLease, Ledger, Saved};
use crate::store::split::{self, Loaded};
use crate::store::{AnyStore, Head, Store};

/// With no lease, and whatever its owner and flow.
pub(super) async fn load(core: &Core, id: SessionId) -> Result<Option<Saved>, Error> {
    let store = &core.runtime.store;
    let cached = core.slots.take_cached(id);
    match store.head(id, cached.as_ref().map(Saved::stamp)).await? {
        Some(head) => from_head(store, id, head, cached).await,
        None => Ok(None),
    }
}

/// The document without its parts, which costs the same in any session.
pub(super) async fn head(store: &AnyStore, id: SessionId) -> Result<Option<Document>, Error> {
    let json = split::head_of(store, id).await?;
    json.map(|json| Document::decode_head(id, &json))
        .transpose()
}

/// `cached` has the stamp that the store was asked with.
pub(super) async fn from_head(
    store: &AnyStore,
    id: SessionId,
    head: Head,
    cached: Option<Saved>,
) -> Result<Option<Saved>, Error> {
    let Head::Document(head) = head else {
        return Ok(cached);
    };
    let loaded = Box::pin(Loaded::join(store, id, head)).await?;
    Ok(loaded.map(Saved::from))
}

/// Whether a turn of `plan` may have the session. Someone else's looks absent, and another flow's is an error.
pub(super) fn is_for(
    core: &Core,
    document: &Document,
    plan: &Plan,
    party: Party<'_>,
) -> Result<bool, Error> {
    if !document.is_visible_to(party.tenant, party.owner) {
        return Ok(false);
    }
    let stored_flow = &*document.flow.name;
    if stored_flow != plan.id() && !plan.def.info.aliases.contains(&stored_flow) {
        let (id, flow) = (document.id, plan.id());
        let message = format!("Session {id} belongs to flow '{stored_flow}', not to '{flow}'");
        // A newer replica may know this flow under that name.
        let code = match core.flows.contains_key(stored_flow) {
            true => ErrorCode::SessionFlowMismatch,
            false => ErrorCode::SessionTooNew,
        };
        return Err(Error::new(code, message));
    }
    Ok(true)
}

pub(super) fn check_version(document: &Document, plan: &Plan) -> Result<(), Error> {
    let (stored, own) = (document.flow.version, plan.def.info.version);
    if stored <= own {
        return Ok(());
    }
    let (id, flow) = (document.id, plan.id());
    let message = format!(
        "Session {id} is from version {stored} of flow '{flow}', and this is version {own}"
    );
    Err(Error::new(ErrorCode::SessionTooNew, message))
}

/// A step can be added or renamed within a version, so a newer replica may have one that this lacks.
fn check_steps(document: &Document, plan: &Plan) -> Result<(), Error> {
    let mut steps = document.flow.visits().map(|(step, _)| step);
    let Some(step) = steps.find(|step| plan.find_name(step).is_none()) else {
        return Ok(());
    };
    let (id, flow) = (document.id, plan.id());
    let message = format!(
        "Session {id} is at step '{step}', which flow '{flow}' lacks. \
         Unless a newer replica has that step, add an alias, or move it in `restore`"
    );
    Err(Error::new(ErrorCode::SessionTooNew, message))
}

/// Gives it the flow's present names and version. `None` if the flow rejects it.
pub(super) async fn restore(
    mut saved: Saved,
    plan: &Plan,
    interrupts: &Interrupts,
) -> Result<Option<Saved>, Error> {
    let mut document = saved.document;
    check_version(&document, plan)?;
    let is_this_version = document.flow.version == plan.def.info.version;
    plan.resolve_aliases(&mut document);
    if plan.def.body.hooks.has(Hook::Restore) {
        let site = Site::Hook(plan.id(), Hook::Restore);
        let mut session = StoredSession(document);
        let choice = interrupts
            .run(site, plan.def.hooks.restore(&mut session))
            .await?;
        if choice.map_err(|error| error.into_error(ErrorCode::HookFailed, site))? == Restore::Reject
        {
            return Ok(None);
        }
        document = session.0;
        // The hook may have used old names.
        plan.resolve_aliases(&mut document);
    }
    if is_this_version {
        check_steps(&document, plan)?;
    }
    document.flow.version = plan.def.info.version;
    saved.document = document;
    Ok(Some(saved))
}

impl Core {
    /// `None` if this engine cannot know which signals the session's steps handle.
    pub(super) fn handlers(&self, document: &Document) -> Option<Arc<dyn Handlers>> {
        let plan = self.flows.get(&*document.flow.name)?;
        (document.flow.version <= plan.def.info.version).then(|| Arc::clone(plan) as _)
    }

    /// The id of the record with the states of the session's customer, if its flow has such states.
    pub(super) fn customers_record(&self, document: &Document) -> Option<String> {
        let customer = document.customer_or_owner()?;
        let plan = self.flows.get(&*document.flow.name)?;
        plan.has_customer_states
            .then(|| Tag::customer(document.tenant.as_deref(), customer))
    }

    /// Call it before anything changes the stored flow state.
    pub(super) fn recorder(&self, saved: &mut Saved) -> Result<Option<Recorder>, Error> {
        let open = |level| Recorder::open(level, &saved.document, saved.baseline.take());
        let recorder = self.runtime.journal.map(open).transpose();
        recorder.map_err(Document::unwritable)
    }

    pub(super) fn ledger(
        &self,
        saved: Saved,
        recorder: Option<Recorder>,
        lease: Option<HeldLease>,
    ) -> Ledger {
        let handlers = self.handlers(&saved.document);
        Ledger::new(saved, recorder, Arc::clone(&self.runtime), handlers, lease)
    }
}
