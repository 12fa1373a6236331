use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::data::{Reply, Timestamp, WorkId};
use crate::document::{Outgoing, Outlook};
use crate::error::{Error, ErrorCode, Result};

/// A reply that the application is to pass on to the user.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(super) id: WorkId,
    at: Timestamp,
    reply: Reply,
    flow: String,
    key: Option<String>,
    owner: Option<String>,
}

impl Delivery {
    pub(in crate::engine) fn new(outgoing: &Outgoing, session: Outlook<'_>) -> Self {
        let document = session.document;
        Self {
            id: outgoing.id,
            at: outgoing.at,
            reply: Reply::new(document.id, outgoing.reply.clone()),
            flow: session.progress.flow.clone(),
            key: document.keyed.as_ref().and_then(|keyed| keyed.key.clone()),
            owner: document.owner.clone(),
        }
    }

    /// The same for every try at this reply. Hand it to the outside service, so that it sends one copy.
    pub fn id(&self) -> WorkId {
        self.id
    }

    /// When the reply was made.
    pub fn at(&self) -> SystemTime {
        self.at.into()
    }

    /// The reply, which also names the session.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// The flow's id.
    pub fn flow(&self) -> &str {
        &self.flow
    }

    /// The session's [key](crate::Turn::key). One that came over HTTP is not given, since a client
    /// could name someone else's address in it.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The session's [owner](crate::Turn::owner).
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }
}

/// The application's delivery function.
#[derive(Clone)]
pub(crate) struct Courier(Arc<dyn Fn(Delivery) -> BoxFuture<'static, Result<()>> + Send + Sync>);

impl Courier {
    pub fn new<Sending>(deliver: impl Fn(Delivery) -> Sending + Send + Sync + 'static) -> Self
    where
        Sending: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Arc::new(move |delivery| deliver(delivery).boxed()))
    }

    pub(super) async fn deliver(&self, delivery: Delivery, timeout: Duration) -> Result<(), Error> {
        const WHAT: &str = "The delivery function";
        let sending = AssertUnwindSafe(async { self.0(delivery).await }).catch_unwind();
        match tokio::time::timeout(timeout, sending).await {
            Ok(Ok(sent)) => sent.map_err(|error| error.into_error(ErrorCode::DeliveryFailed, WHAT)),
            Ok(Err(panic)) => Err(Error::panicked(WHAT, &*panic)),
            Err(_) => {
                let message =
                    format!("{WHAT} went past Limits::delivery_timeout, which is {timeout:?}");
                Err(Error::new(ErrorCode::DeliveryFailed, message))
            }
        }
    }
}
