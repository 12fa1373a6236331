//! Session keys. A key is stored as the origin of its newest session.

use super::Core;
use crate::data::{SessionId, digest};
use crate::error::{Error, ErrorCode};
use crate::flow::plan::Plan;
use crate::store::Store;

const KEY_BYTES: usize = 255;
/// A UUID without its dashes.
const UNGUESSABLE_BYTES: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct SessionKey {
    pub text: String,
    /// It came over HTTP, and not from the application's own code.
    pub is_clients: bool,
}

impl SessionKey {
    pub fn check(&self, owner: Option<&str>) -> Result<(), Error> {
        let problem = match self.text.len() {
            bytes if !(1..=KEY_BYTES).contains(&bytes) => {
                format!("A session key has 1 to {KEY_BYTES} bytes")
            }
            ..UNGUESSABLE_BYTES if self.is_anonymous(owner) => format!(
                "A key from a caller with no owner must be random, with {UNGUESSABLE_BYTES} bytes or more"
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorCode::InvalidRequest, problem))
    }

    fn is_anonymous(&self, owner: Option<&str>) -> bool {
        self.is_clients && owner.is_none()
    }

    /// Sessions store it, so what goes into it must never change.
    pub fn origin(&self, flow: &str, owner: Option<&str>) -> String {
        let space = match owner {
            Some(_) => "owner",
            None if self.is_clients => "anonymous",
            None => "application",
        };
        digest(&["key", flow, space, owner.unwrap_or_default(), &self.text])
    }

    /// The key's newest session with its origin, which may be from before the flow was renamed.
    pub async fn find(
        &self,
        core: &Core,
        plan: &Plan,
        owner: Option<&str>,
    ) -> Result<Option<(SessionId, String)>, Error> {
        let store = &core.runtime.store;
        store.needed_schedule("A session key")?;
        let flow = plan.def.info;
        for name in std::iter::once(&flow.id).chain(flow.aliases) {
            let origin = self.origin(name, owner);
            if let Some(id) = store.find_origin(&origin).await? {
                return Ok(Some((id, origin)));
            }
        }
        Ok(None)
    }
}
