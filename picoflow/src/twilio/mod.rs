//! SMS, WhatsApp and phone calls through Twilio. It needs the feature `twilio`.
//!
//! ```no_run
//! # async fn serve(engine: picoflow::Engine) -> picoflow::Result<()> {
//! use picoflow::twilio::Twilio;
//!
//! let twilio = Twilio::builder("AC…", "the auth token").build(engine.clone())?;
//! let app = twilio.router();
//! tokio::spawn(engine.worker(move |delivery| twilio.clone().deliver(delivery))?.run());
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
//! # Ok(()) }
//! ```

mod api;
mod builder;
mod calls;
mod media;
mod messages;
mod relay;
mod webhook;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
pub use builder::{Line, TwilioBuilder};
pub use messages::Undelivered;
use tokio::sync::Semaphore;

use crate::messaging::Messaging;
use crate::signals::Delivery;
use crate::voice::Voice;
use crate::{Engine, Result};
use api::Api;

/// A webhook has at most 1,600 characters of text, and ten links to files.
const BODY_BYTES: usize = 64 * 1024;

/// One Twilio account. Clones share it.
///
/// # Texts
///
/// | What happens | Result |
/// |---|---|
/// | A picture or a PDF comes | It is an attachment, of at most 5 MiB, fetched only from Twilio's API. Of any other file the model gets a note. |
/// | An SMS says only CANCEL, END, QUIT or REVOKE | It opts out as STOP does, since Twilio blocks the number then. YES opts in again. |
/// | Twilio answers 429, 401 or 5xx | The text is retried, after any `Retry-After` |
/// | Twilio refuses the text, as for a wrong number | It is cancelled, the session records why, and later replies go on |
/// | Twilio reports that a text did not arrive | The session gets the signal `twilio::Undelivered`, if its flow handles that |
/// | A WhatsApp reply is due over 24 hours after the customer's last message | It goes in `Line::whatsapp_template`. With no template it is cancelled. |
///
/// # Calls
///
/// | What happens | Result |
/// |---|---|
/// | The model writes | Each word is spoken at once. A step with `check_response`, `on_response` or a guard speaks once that has passed. |
/// | It writes words and then calls a tool, or its answer breaks off | Those words stand, as a remark in the transcript. `Streaming::Held` keeps a step silent until its reply is saved. |
/// | The caller interrupts | The model stops, and the memory and the transcript keep only what was heard. A running tool finishes. |
/// | They interrupt a question about an approval | Their yes approves nothing, and they are asked again |
/// | They press keys | The keys are one message, at `#` or after 2 s |
/// | A tool takes 1.5 s | "One moment, please." |
/// | They are silent for 10 s | "Are you still there?", and 10 s later a goodbye |
/// | The flow hands over | The call goes to `Line::transfer_to` |
/// | They hang up | The turn finishes, with its effects |
///
/// A webhook or a WebSocket message may have 64 KiB, and a call may send 100 messages a second. Past that, only that
/// request or call is refused.
#[derive(Clone)]
pub struct Twilio {
    engine: Engine,
    messaging: Messaging<Api>,
    voice: Arc<Voice>,
    free_calls: Arc<Semaphore>,
}

impl Twilio {
    /// The routes that Twilio calls. Each answers 403 to a request that Twilio has not signed.
    ///
    /// | Route | Is |
    /// |---|---|
    /// | `/twilio/messages/FLOW` | The webhook of a number or a WhatsApp sender, for messages |
    /// | `/twilio/voice/FLOW` | A number's webhook for calls, and each call's WebSocket |
    /// | `/twilio/status`, `/twilio/after-call` | Where picoflow has Twilio report back |
    pub fn router(&self) -> Router {
        Router::new()
            .route("/twilio/messages/{flow}", post(messages::receive))
            .route("/twilio/status", post(messages::note_status))
            .route(
                "/twilio/voice/{flow}",
                post(calls::answer).get(relay::connect),
            )
            .route("/twilio/after-call", post(calls::conclude))
            .layer(DefaultBodyLimit::max(BODY_BYTES))
            .with_state(self.clone())
    }

    /// The [worker](Engine::worker)'s delivery function. A reply is spoken if its call is in this process, and is
    /// otherwise texted. It does nothing with one whose customer did not come through Twilio.
    pub async fn deliver(self, delivery: Delivery) -> Result<()> {
        match self.voice.deliver(&delivery).await {
            true => Ok(()),
            false => self.messaging.deliver(delivery).await,
        }
    }

    /// The [`via`](crate::Turn::via) for a conversation that your own code begins, from this number of yours.
    pub fn via(from: &str) -> String {
        Messaging::<Api>::via(from)
    }

    fn api(&self) -> &Api {
        self.messaging.channel()
    }
}

impl fmt::Debug for Twilio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Twilio").field(&self.api().account).finish()
    }
}
