use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{BoxStream, try_unfold};
use futures_util::{Stream, StreamExt};

use super::Journal;
use crate::error::Error;
use crate::journaling::Entry;
use crate::store::Stamp;

const PAGE_SIZE: usize = 256;

/// A journal's entries as they are saved, as a `Stream`. All of an engine's followers share one
/// query in each [`Limits::follow_interval`](crate::Limits::follow_interval).
///
/// It ends when the engine shuts down, and after an error, such as
/// [`SessionGone`](crate::ErrorCode::SessionGone) once the session is deleted. A new one that starts
/// after the last entry misses nothing.
///
/// ```
/// # use picoflow::{Engine, Error, SessionId};
/// async fn watch(engine: &Engine, session: SessionId) -> Result<(), Error> {
///     let mut follower = engine.journal(session).transcript().follow(0);
///     while let Some(entry) = follower.next_entry().await? {
///         println!("{entry}");
///     }
///     Ok(())
/// }
/// ```
#[must_use = "nothing is followed until the stream is read"]
pub struct Follower(BoxStream<'static, Result<Entry, Error>>);

struct Cursor {
    journal: Journal,
    after: u64,
    unread: VecDeque<Entry>,
    /// The save that was read to its end.
    finished: Option<Stamp>,
}

impl Follower {
    /// Waits for the next entry. Dropping the future loses none.
    pub async fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        self.next().await.transpose()
    }
}

impl Cursor {
    async fn next(&mut self) -> Result<Option<Entry>, Error> {
        let journal = &self.journal;
        let core = &journal.engine.0;
        while self.unread.is_empty() && !core.turns.is_closed() {
            if self.finished.is_some()
                && self.finished == core.polls.stamp(&core.runtime, journal.session).await?
            {
                continue;
            }
            let head = journal.head().await?;
            let page = journal.page_of(&head, self.after, PAGE_SIZE).await?;
            self.after = page.last();
            self.finished = (!page.has_more()).then(|| Stamp::of_document(&head));
            self.unread = page.into_entries().into();
        }
        Ok(self.unread.pop_front())
    }
}

impl Stream for Follower {
    type Item = Result<Entry, Error>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(task)
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").finish_non_exhaustive()
    }
}

impl Journal {
    /// The entries that follow number `after`, and then each new one as any replica saves it.
    pub fn follow(&self, after: u64) -> Follower {
        let cursor = Cursor {
            journal: self.clone(),
            after,
            unread: VecDeque::new(),
            finished: None,
        };
        let entries = try_unfold(cursor, |mut cursor| async {
            Ok(cursor.next().await?.map(|entry| (entry, cursor)))
        });
        Follower(entries.fuse().boxed())
    }
}
