use std::time::SystemTime;

use super::PostgresStore;
use crate::store::sql::Statement;
use crate::store::{Pending, Tallies};

impl PostgresStore {
    fn total<'a>(&'a self, statement: Statement<'a>) -> Pending<'a, u64> {
        Box::pin(async { Ok(self.first(statement).await?.map_or(0, i64::unsigned_abs)) })
    }
}

impl Tallies for PostgresStore {
    fn count<'a>(&'a self, key: &'a str, ends: SystemTime) -> Pending<'a, u64> {
        self.total(Statement::tally(key, ends))
    }

    // If the connection breaks and the statement is sent again, it may count twice.
    fn add<'a>(&'a self, key: &'a str, ends: SystemTime, amount: u32) -> Pending<'a, u64> {
        self.total(Statement::add_to_tally(key, ends, amount))
    }

    fn expire_tallies(&self, time: SystemTime) -> Pending<'_, u64> {
        Box::pin(self.change(Statement::expire_tallies(time)))
    }
}
