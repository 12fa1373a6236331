use std::collections::BTreeMap;
use std::future::ready;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use super::{MemoryStore, Row};
use crate::data::{SessionId, Timestamp};
use crate::store::{Head, Pending, RowChange, Rows, SessionRecord, Shelf, Shelves, Stamp};

/// One session's rows.
#[derive(Default)]
pub(super) struct Shelved(BTreeMap<(Shelf, u128), Kept>);

#[derive(Default)]
struct Kept {
    body: Arc<[u8]>,
    date: Option<Timestamp>,
}

impl Shelved {
    pub fn remove_pieces(&mut self) {
        self.0
            .retain(|(shelf, _), _| !Shelf::OF_DOCUMENT.contains(shelf));
    }

    pub fn apply(&mut self, change: RowChange) {
        let row = (change.shelf(), change.key());
        let date = change.date;
        match change.body {
            Some(body) => self.0.insert(row, Kept { body, date }),
            None => self.0.remove(&row),
        };
    }

    fn read(&self, shelf: Shelf, keys: &RangeInclusive<u128>, limit: u32) -> Rows {
        self.0
            .range((shelf, *keys.start())..)
            .take_while(|((found_on, key), _)| *found_on == shelf && keys.contains(key))
            .take(limit as usize)
            .map(|((_, key), kept)| (*key, Arc::clone(&kept.body)))
            .collect()
    }
}

impl Shelves for MemoryStore {
    fn head(&self, session: SessionId, known: Option<Stamp>) -> Pending<'_, Option<Head>> {
        let head = |Row { record, .. }: &Row| match known {
            Some(known) if known == Stamp::of(record) => Head::Unchanged,
            _ => Head::Document(record.document.clone()),
        };
        Box::pin(ready(Ok(self.0.lock().sessions.get(&session).map(head))))
    }

    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Pending<'_, Rows> {
        let read = |row: &Row| row.shelved.read(shelf, &keys, limit);
        let rows = self.0.lock().sessions.get(&session).map(read);
        Box::pin(ready(Ok(rows.unwrap_or_default())))
    }

    fn commit(&self, record: SessionRecord, changes: Vec<RowChange>) -> Pending<'_, ()> {
        Box::pin(async {
            let mut tables = self.0.lock();
            let row = tables.save(record)?;
            for change in changes {
                row.shelved.apply(change);
            }
            Ok(())
        })
    }

    fn expire(&self, time: SystemTime) -> Pending<'_, u64> {
        Box::pin(async move {
            let mut tables = self.0.lock();
            let sessions = tables.sessions.values_mut();
            let mut expired = 0;
            for kept in sessions.flat_map(|row| row.shelved.0.values_mut()) {
                if kept.date.is_some_and(|date| date < time.into()) {
                    *kept = Kept::default();
                    expired += 1;
                }
            }
            Ok(expired)
        })
    }
}
