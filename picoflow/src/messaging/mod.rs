//! Text messages through any gateway. It needs the feature `messaging`.
//!
//! You write a [`Channel`], which sends one text, and a webhook that calls [`Messaging::receive`]. [`Messaging`] does
//! the rest: sessions by address, repeats, bursts, long replies, Markdown and opt-outs.

mod incoming;
mod opt_out;
mod plain;
mod split;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use incoming::Incoming;
pub use opt_out::{Keyword, OptOuts};
pub use plain::plain_text;

use crate::signals::Delivery;
use crate::store::Store;
use crate::{ContentType, Engine, Error, ErrorCode, Reply, Result};

/// For so long after a reply was made, a retry knows which of its texts were sent.
const PROGRESS_KEPT: Duration = Duration::from_hours(24 * 30);

/// A gateway that sends text messages.
///
/// ```
/// use picoflow::messaging::{Channel, Text};
///
/// struct Console;
///
/// impl Channel for Console {
///     const NAME: &str = "console";
///
///     async fn send(&self, text: Text<'_>) -> picoflow::Result<()> {
///         println!("To {}: {}", text.to, text.body);
///         Ok(())
///     }
/// }
/// ```
pub trait Channel: Send + Sync + 'static {
    /// One word that tells its replies from those of other channels. Sessions store it.
    const NAME: &'static str;

    /// Sends one text. After an error it is tried again, unless that is [`Error::refused`].
    fn send(&self, text: Text<'_>) -> impl Future<Output = Result<()>> + Send;

    /// The longest text that can go from one of your addresses, in UTF-16 code units, as gateways count. The default is 1,600.
    fn max_length(&self, _from: &str) -> usize {
        1600
    }
}

/// One text to send: a reply, or a part of a long one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Text<'a> {
    /// The same for every try. If the gateway takes an idempotency key, a crash then sends no second copy.
    pub id: &'a str,
    /// Your address that the customer last wrote to.
    pub from: &'a str,
    /// The customer's address.
    pub to: &'a str,
    /// Plain text.
    pub body: &'a str,
    /// The reply that it is from.
    pub delivery: &'a Delivery,
}

/// Holds conversations over one [`Channel`]. Clones share it.
pub struct Messaging<C> {
    engine: Engine,
    channel: Arc<C>,
    apology: Arc<str>,
}

impl<C: Channel> Messaging<C> {
    /// For the flows of `engine`.
    pub fn new(engine: Engine, channel: C) -> Self {
        Self {
            engine,
            channel: channel.into(),
            apology: "Sorry, something went wrong. Please write again in a moment.".into(),
        }
    }

    /// Sets what the customer is told when their turn fails.
    #[must_use]
    pub fn apology(mut self, text: &str) -> Self {
        self.apology = text.into();
        self
    }

    /// The channel.
    pub fn channel(&self) -> &C {
        &self.channel
    }

    /// What a turn's [`via`](crate::Turn::via) must be for its replies to go from this address of yours. With that and the
    /// customer's address as the [key](crate::Turn::key), your own code can begin a conversation.
    pub fn via(from: &str) -> String {
        format!("{} {from}", C::NAME)
    }

    /// Takes a message in for a flow. Acknowledge the webhook once this succeeds: the message is then
    /// [stored](Engine::enqueue), and its turn runs in the background.
    ///
    /// A [`Keyword`] only opts out, or in again. Other messages of someone who has opted out reach the flow, but get no reply.
    pub async fn receive(&self, flow: &str, incoming: Incoming) -> Result<(), Error> {
        let opt_outs = OptOuts::new(&self.engine, incoming.tenant.as_deref());
        match incoming.keyword {
            Some(Keyword::Stop) => return opt_outs.add(&incoming.from).await,
            Some(Keyword::Start) if opt_outs.remove(&incoming.from).await? => return Ok(()),
            _ if incoming.message.is_empty() => return Ok(()),
            _ => {}
        }
        let turn = incoming.to_turn(flow).via(Self::via(&incoming.to));
        let enqueue = |message| {
            self.engine
                .enqueue(turn.clone().message(message), &*self.apology)
        };
        let has_files = !incoming.message.attachments().is_empty();
        match enqueue(incoming.message.clone()).await {
            Err(error) if has_files && error.code() == ErrorCode::InputTooLarge => {
                let text = incoming.message.text();
                enqueue(format!("{text}\n[The customer sent a file that is too large.]").into())
                    .await
            }
            outcome => outcome,
        }
    }

    /// Sends a reply: call it from the [worker](Engine::worker)'s delivery function. It does nothing with a reply for
    /// another channel, so that function can call each in turn.
    pub async fn deliver(self, delivery: Delivery) -> Result<()> {
        match delivery
            .via()
            .and_then(|via| via.strip_prefix(&Self::via("")))
        {
            Some(from) => self.deliver_from(from, &delivery).await,
            None => Ok(()),
        }
    }

    /// Sends a reply from this address of yours, whichever way its customer came by: while another gateway is down, say.
    pub async fn deliver_from(&self, from: &str, delivery: &Delivery) -> Result<()> {
        let to = delivery
            .key()
            .ok_or_else(|| Error::refused("the customer's address is not known"))?;
        if OptOuts::new(&self.engine, delivery.tenant())
            .has(to)
            .await?
        {
            return Err(Error::refused("the customer has opted out").into());
        }
        let whole = text_of(delivery.reply());
        let parts = split::at_sentences(&whole, self.channel.max_length(from));
        let (store, progress) = (
            self.engine.store(),
            format!("texts sent of {}", delivery.id()),
        );
        let kept_until = delivery.at() + PROGRESS_KEPT;
        let sent = match parts.len() {
            0 | 1 => 0,
            _ => store.count(&progress, kept_until).await? as usize,
        };
        for (index, body) in parts.iter().enumerate().skip(sent) {
            let id = &format!("{}-{index}", delivery.id());
            self.channel
                .send(Text {
                    id,
                    from,
                    to,
                    body,
                    delivery,
                })
                .await?;
            if index + 1 < parts.len() {
                store.add_count(&progress, kept_until, 1).await?;
            }
        }
        Ok(())
    }
}

/// Its remarks, its text, and the links of its sources.
fn text_of(reply: &Reply) -> String {
    // Models write Markdown whatever the content type says. Staff do not.
    let is_prose = [ContentType::TEXT, ContentType::MARKDOWN].contains(reply.content_type());
    let text = match is_prose && reply.author().is_none() {
        true => plain_text(reply.text()),
        false => reply.text().into(),
    };
    let links = reply.sources().iter().filter_map(|source| source.link());
    let links = links.filter(|link| !link.starts_with('/') && !text.contains(link));
    let links = Vec::from_iter(links).join("\n");
    let remarks = reply.remarks().iter().map(|remark| plain_text(remark));
    Vec::from_iter(remarks.chain([text, links])).join("\n\n")
}

impl<C> Clone for Messaging<C> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            channel: Arc::clone(&self.channel),
            apology: Arc::clone(&self.apology),
        }
    }
}

impl<C: Channel> fmt::Debug for Messaging<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Messaging").field(&C::NAME).finish()
    }
}
