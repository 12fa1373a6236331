//! A session's journal, as the application reads it.

mod aging;
mod edit;
mod follower;
mod page;
#[cfg(feature = "server")]
mod tail;

pub use follower::Follower;
pub use page::Excerpt;

use super::{Engine, Session, stored};
use crate::data::{Attachment, File, Message, SessionId};
use crate::document::Document;
use crate::error::{Error, ErrorCode};
use crate::journaling::{Entry, Fact, Past, Reader, TurnId, View};
use crate::provider::ModelRequest;

/// What happened in one session. Each method reads the store, and fails with
/// [`SessionGone`](ErrorCode::SessionGone) if the session is missing.
///
/// An entry is committed with the save that it describes.
///
/// - A repeat of a request id goes on with its turn, and adds no second message. The one exception is a request that
///   failed with its message in no step's memory, and is repeated after another turn. The transcript then shows that
///   message twice.
/// - A turn that is dropped, or whose save fails, leaves the entries of its last save.
/// - Turns that an engine took with no journal are one `Fact::Gap`.
/// - A row that is missing or damaged is `SESSION_UNREADABLE`, with the session's id. It is never a shorter history.
/// - A page costs the same in any journal. `request`, `state_before` and a rewind read it from its last snapshot before
///   that point. A fork copies all of it.
///
/// ```
#[doc = include_str!("../../doc_engine.txt")]
/// let reply = engine.run(Turn::new("Booking").message("Hello")).await?;
/// for entry in engine.journal(reply.session()).transcript().entries().await? {
///     println!("{entry}");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Journal {
    engine: Engine,
    session: SessionId,
    view: View,
    access: Access,
}

#[derive(Clone, Debug)]
enum Access {
    Application,
    Caller(Option<String>),
}

impl Journal {
    /// Gives only the entries that a customer may see: messages, replies, answers to approvals,
    /// failures' codes, rewinds and gaps. What was rewound is left out.
    pub fn transcript(mut self) -> Self {
        self.view = View::Transcript;
        self
    }

    /// Obeys the session's [owner](crate::Turn::owner) as a turn does: to any other caller, and to
    /// `None`, a session with an owner looks absent. So does one of a tenant, but to [that tenant's](crate::customers::Tenant::journal) journal.
    pub fn for_caller(mut self, owner: Option<&str>) -> Self {
        self.access = Access::Caller(owner.map(Into::into));
        self
    }

    /// At most `size` entries that follow number `after`. Start with 0.
    pub async fn page(&self, after: u64, size: usize) -> Result<Excerpt, Error> {
        self.page_of(&self.head().await?, after, size).await
    }

    /// All entries.
    pub async fn entries(&self) -> Result<Vec<Entry>, Error> {
        Ok(self.page(0, usize::MAX).await?.into_entries())
    }

    /// The entry with this number.
    pub async fn entry(&self, number: u64) -> Result<Entry, Error> {
        let page = self.page(number.saturating_sub(1), 1).await?;
        let entry = page
            .into_entries()
            .pop()
            .filter(|entry| entry.number() == number);
        entry.ok_or_else(|| {
            let message = format!("Session {} has no entry {number}", self.session);
            Error::new(ErrorCode::EntryNotFound, message)
        })
    }

    /// A file that one of its entries names, with the content.
    pub async fn file(&self, file: &File) -> Result<Attachment, Error> {
        let head = self.head().await?;
        self.unless_gone(self.reader(&head).attachment(file).await)
            .await
    }

    /// What the user sent in a turn, with its files: to send again after a [rewind](Self::rewind).
    pub async fn message(&self, turn: TurnId) -> Result<Option<Message>, Error> {
        let Fact::Said { text, files, .. } = self.entry(turn.into()).await?.into_fact() else {
            return Ok(None);
        };
        let mut message = Message::user(text);
        for file in &files {
            message = message.with_attachment(self.file(file).await?);
        }
        Ok(Some(message))
    }

    /// The prompt, messages, tools and schema of the [model call](Fact::ModelCalled) with this number.
    pub async fn request(&self, number: u64) -> Result<ModelRequest, Error> {
        let head = self.head().await?;
        let request = self.reader(&head).request(number).await;
        let mut request = self.unless_gone(request).await?;
        if let Some(owner) = &head.owner {
            request = request.with_owner(owner);
        }
        Ok(request.with_flow(&*head.flow.name))
    }

    /// The step, states, context, memory and approval that a turn began with. The session has no
    /// revision, usage, warnings or errors, since a journal does not follow those.
    pub async fn state_before(&self, turn: TurnId) -> Result<Session, Error> {
        let head = self.head().await?;
        let reader = self.reader(&head);
        let rebuilt = async { self.rebuilt(&head, reader.before(turn).await?).await };
        self.unless_gone(rebuilt.await).await
    }

    async fn rebuilt(&self, head: &Document, past: Past<'_>) -> Result<Session, Error> {
        let mut document = Document::new(head.id, head.created_at, past.flow_state().await?.0)
            .for_customer_of(head);
        document.updated_at = past.saved_at().unwrap_or(head.created_at);
        Ok(self.engine.0.view(document))
    }

    async fn page_of(&self, head: &Document, after: u64, size: usize) -> Result<Excerpt, Error> {
        let reader = self.reader(head);
        let (entries, last) = self
            .unless_gone(reader.entries(after, size, self.view).await)
            .await?;
        Ok(Excerpt::new(entries, last, last < reader.end(), head))
    }

    /// The document without its parts, so that reading a page costs the same in any session.
    async fn head(&self) -> Result<Document, Error> {
        let head = stored::head(self.engine.store(), self.session).await?;
        head.filter(|head| self.may_see(head)).ok_or_else(gone)
    }

    fn may_see(&self, document: &Document) -> bool {
        match &self.access {
            Access::Application => self.engine.1.has(document),
            Access::Caller(owner) => self.engine.1.shows(document, owner.as_deref()),
        }
    }

    fn reader(&self, document: &Document) -> Reader<'_> {
        Reader::new(self.engine.store(), document)
    }

    /// Rows that vanish under a reader are damage only if the session is still there.
    async fn unless_gone<T>(&self, read: Result<T, Error>) -> Result<T, Error> {
        match read {
            Err(error) if error.code() == ErrorCode::SessionUnreadable => {
                self.head().await.and(Err(error))
            }
            read => read,
        }
    }
}

fn gone() -> Error {
    Error::new(ErrorCode::SessionGone, "The session is missing")
}

impl Engine {
    /// What happened in a session, if the engine [keeps a journal](crate::EngineBuilder::journal).
    pub fn journal(&self, session: SessionId) -> Journal {
        Journal {
            engine: self.clone(),
            session,
            view: View::Everything,
            access: Access::Application,
        }
    }
}
