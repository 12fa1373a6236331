//! Loads a stored session, and brings it up to its flow as that is today.

use super::Core;
use crate::data::SessionId;
use crate::document::Document;
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Interrupts, Site};
use crate::flow::plan::Plan;
use crate::flow::restore::{Restore, StoredSession};
use crate::hook::Hook;
use crate::session::Saved;
use crate::store::Stamp;
use crate::store::split::{self, Found};

/// Whatever its owner and flow.
pub(super) async fn load_any(core: &Core, id: SessionId) -> Result<Option<Saved>, Error> {
    let cached = core.cache.take(id);
    let known = cached
        .as_ref()
        .map(|saved| Stamp::of_document(&saved.loaded.document));
    Ok(match split::load(&core.runtime.store, id, known).await? {
        Some(Found::Loaded(loaded)) => Some(Saved {
            loaded,
            baseline: None,
        }),
        Some(Found::Unchanged) => cached,
        None => None,
    })
}

/// `None` if it is absent or someone else's.
pub(super) async fn load(
    core: &Core,
    id: SessionId,
    plan: &Plan,
    owner: Option<&str>,
) -> Result<Option<Saved>, Error> {
    let found = load_any(core, id).await?;
    let Some(saved) = found.filter(|saved| saved.loaded.document.is_visible_to(owner)) else {
        return Ok(None);
    };
    let stored_flow = &*saved.loaded.document.progress.flow;
    if stored_flow != plan.id() && !plan.def.info.aliases.contains(&stored_flow) {
        let message = format!(
            "Session {id} belongs to flow '{stored_flow}', not to '{}'",
            plan.id()
        );
        return Err(Error::new(ErrorCode::SessionFlowMismatch, message));
    }
    Ok(Some(saved))
}

/// Gives it the flow's present names and version. `None` if the flow rejects it.
pub(super) async fn restore(
    mut document: Box<Document>,
    plan: &Plan,
    interrupts: &Interrupts,
) -> Result<Option<Box<Document>>, Error> {
    let version = plan.def.info.version;
    if document.progress.version > version {
        let stored = format!(
            "version {} of flow '{}'",
            document.progress.version,
            plan.id()
        );
        let message = format!(
            "Session {} is from {stored}, and this is version {version}",
            document.id
        );
        return Err(Error::new(ErrorCode::SessionTooNew, message));
    }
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
    document.progress.version = version;
    Ok(Some(document))
}
