//! Shortens a reply in the rows that have it.

use super::pieces::Piece;
use super::reader::Save;
use super::rows::seal;
use super::{Fact, Reader};
use crate::error::{BoxError, Error};
use crate::store::{RowChange, Shelf};

/// How many entries back it looks.
const REACH: u64 = 256;

impl Reader<'_> {
    /// `cuts` has what was said and what was heard of it, oldest first.
    pub async fn shortened(&self, cuts: &[(&str, &str)]) -> Result<Vec<RowChange>, Error> {
        let end = self.bookmark.length;
        let after = end.saturating_sub(REACH).max(self.bookmark.first() - 1);
        let mut cuts = cuts.iter().rev().peekable();
        let mut changes = Vec::new();
        for mut save in self.saves(after, end, u32::MAX).await?.into_iter().rev() {
            let Some(&&(next, _)) = cuts.peek() else {
                break;
            };
            if !save.facts().any(|fact| says(fact, next)) {
                continue;
            }
            unshare(&mut save).map_err(|cause| self.corrupt(cause))?;
            for stored in save.row.entries.iter_mut().rev() {
                if let Fact::Replied { text, .. } | Fact::Remarked { text } = stored.2.to_mut()
                    && let Some((_, heard)) = cuts.next_if(|(said, _)| said == text)
                {
                    *text = (*heard).into();
                }
            }
            let body = seal(save.last, &save.row).map_err(|cause| self.corrupt(cause))?;
            changes.push(RowChange::put(Shelf::Journal, save.last.into(), body));
        }
        Ok(changes)
    }
}

fn says(fact: &Fact, said: &str) -> bool {
    matches!(fact, Fact::Replied { text, .. } | Fact::Remarked { text } if text == said)
}

/// Gives its changes their own copy of what was said, so that they still add up to the state that was saved.
fn unshare(save: &mut Save) -> Result<(), BoxError> {
    let spoken = save.spoken()?;
    for stored in &mut save.row.entries {
        let Fact::Changed(changed) = stored.2.to_mut() else {
            continue;
        };
        for piece in changed.0.values_mut().flatten() {
            if let Piece::Shared(index) = *piece {
                let message = spoken.get(index).ok_or("a change names no message")?;
                *piece = Piece::New(message.clone());
            }
        }
    }
    Ok(())
}
