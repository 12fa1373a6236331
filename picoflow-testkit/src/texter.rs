use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use picoflow::messaging::{Channel, Incoming, Messaging, Text};
use picoflow::signals::Worker;
use picoflow::{Engine, Message, Result};

const BUSINESS: &str = "the business";

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A customer who texts a flow, with no gateway. It needs the feature `messaging`.
///
/// It is the engine's only worker, so give each engine one. It gets the texts to its address, whichever gateway they are for.
#[derive(Debug)]
pub struct Texter {
    flow: String,
    address: String,
    tenant: Option<String>,
    messaging: Messaging<Inbox>,
    worker: Worker,
}

#[derive(Default)]
struct Inbox(Mutex<Vec<String>>);

impl Channel for Inbox {
    const NAME: &str = "testkit";

    async fn send(&self, text: Text<'_>) -> Result<()> {
        self.0.lock().push(text.body.into());
        Ok(())
    }
}

impl Texter {
    /// One who writes from `address`.
    pub fn new(engine: &Engine, flow: impl Into<String>, address: impl Into<String>) -> Self {
        let messaging = Messaging::new(engine.clone(), Inbox::default());
        let address = address.into();
        let (sender, own) = (messaging.clone(), address.clone());
        let worker = engine.worker(move |delivery| {
            let (sender, is_own) = (sender.clone(), delivery.key() == Some(&own));
            async move {
                match is_own && delivery.via().is_some() {
                    true => sender.deliver_from(BUSINESS, &delivery).await,
                    false => Ok(()),
                }
            }
        });
        Self {
            flow: flow.into(),
            address,
            tenant: None,
            messaging,
            worker: worker.expect("the engine has a worker"),
        }
    }

    /// Has them write to this tenant.
    #[must_use]
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Sends a message, and gives the texts that come.
    pub async fn say(&self, message: impl Into<Message>) -> Vec<String> {
        self.send(message).await;
        self.texts().await
    }

    /// Sends a message and waits for nothing, as in a burst.
    pub async fn send(&self, message: impl Into<Message>) {
        let id = format!("text {}", NEXT_ID.fetch_add(1, Relaxed));
        let incoming = Incoming::new(&id, &self.address, BUSINESS, message);
        let incoming = self.tenant.iter().fold(incoming, Incoming::tenant);
        self.messaging
            .receive(&self.flow, incoming)
            .await
            .expect("the message is taken");
    }

    /// Runs all that is due, such as a follow-up, and gives the texts that have come since the last call.
    pub async fn texts(&self) -> Vec<String> {
        self.worker.run_due().await.expect("the store works");
        std::mem::take(&mut self.messaging.channel().0.lock())
    }
}
