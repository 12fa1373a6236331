//! Pages of what waits for a person, across sessions.

use std::fmt;
use std::str::FromStr;

use crate::data::{Status, Timestamp};
use crate::engine::{Engine, Session};
use crate::error::{Error, ErrorCode};
use crate::flow::hand_over::HandOver;
use crate::flow::tables::StepState;
use crate::store::{Page, Queue, Queued, SessionSummary, Store};

/// One page of what waits for a person.
#[derive(Clone, Debug)]
pub struct Backlog<T> {
    items: Vec<T>,
    next: Option<Cursor>,
}

/// Where a [`Backlog`] goes on. Its text parses back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(Queued);

impl<T> Backlog<T> {
    /// The items. A page may be empty although another follows.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The items, to keep.
    pub fn into_items(self) -> Vec<T> {
        self.items
    }

    /// What to ask for the next page with, unless this is the last.
    pub fn next(&self) -> Option<Cursor> {
        self.next
    }
}

impl Engine {
    /// The first `sessions` sessions that are [handed over](HandOver), the most recently saved first.
    /// Start with no cursor.
    pub async fn hand_overs(
        &self,
        after: Option<Cursor>,
        sessions: u32,
    ) -> Result<Backlog<SessionSummary>, Error> {
        let filter = self
            .filter()
            .with_step(HandOver::INFO.id.text)
            .with_status(Status::Running);
        let page = Cursor::page(after, sessions);
        let items = self.store().list(&filter, &page).await?;
        let last = items.last().filter(|_| items.len() == sessions as usize);
        let next = last.map(Cursor::after);
        Ok(Backlog { items, next })
    }

    pub(super) async fn backlog<T>(
        &self,
        queue: Queue,
        after: Option<Cursor>,
        sessions: u32,
        items_of: fn(&Session) -> Vec<T>,
    ) -> Result<Backlog<T>, Error> {
        let after = after.map(|cursor| cursor.0);
        let queued = self
            .store()
            .queued(queue, self.tenants(), after, sessions)
            .await?;
        let mut items = Vec::new();
        for id in queued.iter().map(|queued| queued.session()) {
            match self.session(id).await {
                Ok(session) => items.extend(session.iter().flat_map(items_of)),
                Err(error) if error.code() == ErrorCode::StoreFailed => return Err(error),
                // One session that cannot be read must not hide the others.
                Err(error) => {
                    tracing::warn!(code = %error.code(), session = %id, "a waiting session cannot be read")
                }
            }
        }
        let last = queued.last().filter(|_| queued.len() == sessions as usize);
        Ok(Backlog {
            items,
            next: last.copied().map(Cursor),
        })
    }
}

impl Cursor {
    pub(crate) fn after(last: &SessionSummary) -> Self {
        Self(Queued::new(last.updated_at(), last.id()))
    }

    pub(crate) fn page(after: Option<Self>, size: u32) -> Page {
        after.map_or(Page::first(size), |Self(last)| {
            let last = SessionSummary::new(last.session(), "", "", Status::Running, last.since());
            Page::after(&last, size)
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0.since.0, self.0.session())
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (since, session) = text.split_once('.')?;
            Some(Queued::new(
                Timestamp(since.parse().ok()?).into(),
                session.parse().ok()?,
            ))
        };
        let invalid = || Error::invalid("Not the cursor of a page");
        parse().map(Self).ok_or_else(invalid)
    }
}
