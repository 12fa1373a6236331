use std::time::SystemTime;

use rusqlite::Connection;

use super::SqliteStore;
use super::connection::{execute, first};
use super::worker::Durability;
use crate::store::sql::Statement;
use crate::store::{Pending, Tallies};

impl Tallies for SqliteStore {
    fn count<'a>(&'a self, key: &'a str, ends: SystemTime) -> Pending<'a, u64> {
        let key = key.to_owned();
        let count =
            move |connection: &Connection| Ok(total(connection, &Statement::tally(&key, ends))?);
        Box::pin(self.worker.read(count))
    }

    fn add<'a>(&'a self, key: &'a str, ends: SystemTime, amount: u32) -> Pending<'a, u64> {
        let key = key.to_owned();
        let add = move |connection: &Connection| {
            total(connection, &Statement::add_to_tally(&key, ends, amount))
        };
        // The turn's own save follows, and syncs this too.
        Box::pin(self.worker.write(Durability::Unsynced, add))
    }

    fn expire_tallies(&self, time: SystemTime) -> Pending<'_, u64> {
        let expire =
            move |connection: &Connection| execute(connection, &Statement::expire_tallies(time));
        Box::pin(self.worker.write(Durability::Unsynced, expire))
    }
}

fn total(connection: &Connection, statement: &Statement<'_>) -> rusqlite::Result<u64> {
    Ok(first(connection, statement)?.map_or(0, i64::unsigned_abs))
}
