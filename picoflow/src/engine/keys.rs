//! Session keys. A key is stored as the origin of its newest session.

use std::collections::BTreeSet;

use super::Core;
use crate::data::{SessionId, digest};
use crate::error::Error;
use crate::flow::plan::Plan;
use crate::store::Store;

const ID_BYTES: usize = 255;
/// A UUID without its dashes.
const UNGUESSABLE_BYTES: usize = 32;
/// The AI SDK's `generateId` gives this many letters and digits, which is 95 bits.
const GENERATED_BYTES: usize = 16;
/// A random id of either length practically never has fewer.
const FEWEST_DIFFERENT_BYTES: usize = 6;

/// For a key, and for the id of a request or a signal.
pub(super) fn check_length(what: &str, id: &str) -> Result<(), Error> {
    match id.len() {
        1..=ID_BYTES => Ok(()),
        _ => Err(Error::invalid(format!("{what} has 1 to {ID_BYTES} bytes"))),
    }
}

/// Fails unless `id` looks random, for an id that is all that stands between a stranger and a session.
pub(crate) fn check_unguessable(what: &str, id: &str) -> Result<(), Error> {
    let bytes = id.as_bytes();
    let is_counted = || {
        let has_number = bytes.iter().rev().take(4).all(u8::is_ascii_digit);
        has_number && !bytes.iter().any(u8::is_ascii_uppercase)
    };
    let has_enough = match bytes.len() {
        GENERATED_BYTES => bytes.iter().all(u8::is_ascii_alphanumeric) && !is_counted(),
        length => length >= UNGUESSABLE_BYTES,
    };
    if has_enough && BTreeSet::from_iter(bytes).len() >= FEWEST_DIFFERENT_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{what} from a caller with no owner must be long and random, such as a UUID"
    )))
}

/// Whom a key or a request id counts for.
#[derive(Clone, Copy)]
pub(super) struct Party<'a> {
    pub tenant: Option<&'a str>,
    pub owner: Option<&'a str>,
}

impl Party<'_> {
    /// An origin. Sessions store it, so what goes into it must never change.
    pub fn digest(self, parts: &[&str]) -> String {
        match self.tenant {
            Some(tenant) => digest(&[parts, &["tenant", tenant]].concat()),
            None => digest(parts),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct SessionKey {
    pub text: String,
    /// It came over HTTP, and not from the application's own code.
    pub is_clients: bool,
}

impl SessionKey {
    pub fn of_application(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_clients: false,
        }
    }

    pub fn check(&self, owner: Option<&str>) -> Result<(), Error> {
        check_length("A session key", &self.text)?;
        match self.is_clients && owner.is_none() {
            true => check_unguessable("A key", &self.text),
            false => Ok(()),
        }
    }

    /// Sessions store it, so what goes into it must never change.
    pub fn origin(&self, flow: &str, party: Party<'_>) -> String {
        let space = match party.owner {
            Some(_) => "owner",
            None if self.is_clients => "anonymous",
            None => "application",
        };
        party.digest(&[
            "key",
            flow,
            space,
            party.owner.unwrap_or_default(),
            &self.text,
        ])
    }

    /// The key's newest session with its origin, which may be from before the flow was renamed.
    pub async fn find(
        &self,
        core: &Core,
        plan: &Plan,
        party: Party<'_>,
    ) -> Result<Option<(SessionId, String)>, Error> {
        find_origin(core, plan, |flow| self.origin(flow, party)).await
    }
}

/// The session that has the origin under any of the flow's names, oldest first, and that origin.
pub(super) async fn find_origin(
    core: &Core,
    plan: &Plan,
    origin_under: impl Fn(&str) -> String,
) -> Result<Option<(SessionId, String)>, Error> {
    let flow = plan.def.info;
    for name in flow.aliases.iter().chain([&flow.id]) {
        let origin = origin_under(name);
        if let Some(id) = core.runtime.store.find_origin(&origin).await? {
            return Ok(Some((id, origin)));
        }
    }
    Ok(None)
}
