//! The statements of [`Shelves`](crate::store::Shelves).

use std::ops::RangeInclusive;
use std::time::SystemTime;

use super::{Parameter, Statement};
use crate::data::{SessionId, Timestamp};
use crate::store::{Shelf, Stamp};

/// How many rows expire before other work may go ahead.
const EXPIRY_ROWS: i64 = 1000;

impl Statement<'_> {
    /// Ends an insert. An equal body is left as it is, since PostgreSQL would copy a large one.
    pub const OR_REPLACE: &'static str = " ON CONFLICT (session, shelf, key) DO UPDATE SET date = excluded.date,
        body = CASE WHEN picoflow_rows.body = excluded.body THEN picoflow_rows.body ELSE excluded.body END";

    /// Its one column is null if the session is unchanged.
    pub fn head(id: SessionId, known: Option<Stamp>) -> Self {
        match known {
            Some(known) => Self::default()
                .with("SELECT CASE WHEN revision <> ", known.revision)
                .with(" OR updated_at <> ", known.updated_at.0)
                .then(" THEN document END"),
            None => Self::new("SELECT document"),
        }
        .with(" FROM picoflow_sessions WHERE id = ", id)
    }

    pub fn rows(id: SessionId, shelf: Shelf, keys: &RangeInclusive<u128>, limit: u32) -> Self {
        Self::default()
            .with("SELECT key, body FROM picoflow_rows WHERE session = ", id)
            .with(" AND shelf = ", shelf)
            .with(" AND key >= ", *keys.start())
            .with(" AND key <= ", *keys.end())
            .with(" ORDER BY key LIMIT ", i64::from(limit))
    }

    /// Adds a condition that picks the rows which a whole document replaces.
    pub fn of_document(self) -> Self {
        let mut statement = self.then(" AND shelf IN (");
        for (index, shelf) in Shelf::OF_DOCUMENT.iter().enumerate() {
            statement = statement.with(if index == 0 { "" } else { ", " }, *shelf);
        }
        statement.then(")")
    }

    /// One batch. `locking` ends the query that picks it.
    pub fn expire(time: SystemTime, locking: &str) -> Self {
        Self::default()
            .with(
                "UPDATE picoflow_rows SET date = NULL, body = ",
                Parameter::Bytes(Some(&[])),
            )
            .then(" WHERE (session, shelf, key) IN (SELECT session, shelf, key FROM picoflow_rows")
            .with(" WHERE date < ", Timestamp::from(time).0)
            .with(" ORDER BY date LIMIT ", EXPIRY_ROWS)
            .then(locking)
            .then(")")
    }
}

/// A count of bytes, and then the key's own without leading zeros. These sort as the numbers do.
pub fn stored_key(key: u128) -> Vec<u8> {
    let bytes = key.to_be_bytes();
    let significant = &bytes[key.leading_zeros() as usize / 8..];
    [&[significant.len() as u8], significant].concat()
}

pub fn key_of(stored: &[u8]) -> u128 {
    let significant = stored.iter().skip(1);
    significant.fold(0, |key, byte| key << 8 | u128::from(*byte))
}

impl From<u128> for Parameter<'_> {
    fn from(key: u128) -> Self {
        Self::Key(stored_key(key))
    }
}

impl From<Shelf> for Parameter<'_> {
    fn from(shelf: Shelf) -> Self {
        Self::Number(shelf.number().into())
    }
}
