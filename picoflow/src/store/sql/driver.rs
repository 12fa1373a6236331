use super::{Row, Statement};
use crate::data::SessionId;
use crate::error::BoxError;
use crate::store::{Additions, RowChange, StoreError};

/// One database.
pub trait Driver: Send + Sync + 'static {
    /// What leases go by: the database's own time in milliseconds, so that replicas' clocks need not agree.
    const NOW: &str;
    /// A condition for [`Write::after`], which holds if the main statement gave a row.
    const IF_APPLIED: &str;
    /// Ends an expression of text in [`Write::main`], so that [`Write::before`] runs first.
    const AFTER_BEFORE: &str;
    /// Ends a query, so that its rows cannot change before the statement ends.
    const FOR_SHARE: &str;
    /// The same, for rows that the statement may go on to change.
    const FOR_UPDATE: &str;
    /// Ends a query, so that it locks its rows, and passes over those that are locked.
    const SKIP_LOCKED: &str;
    /// What stands before and after a subquery, to say that a value is among its rows.
    const AMONG: [&str; 2];
    /// Whether a write keeps other processes out even if it changes nothing.
    const WRITES_LOCK_ALL: bool;
    /// What to read the totals from.
    const TOTALS: &str = "picoflow_totals";
    /// Begins a query with `kinds`: each failure, status, flow and step that some session has.
    const KINDS: &str;

    /// A condition for the `size` newest sessions that meet `conditions` and have a kind in `wanted`.
    /// `index` is the one that orders them.
    fn is_newest_of_wanted(index: &str, conditions: Statement, size: u32) -> Statement;

    /// For [`Write::after`].
    fn change_rows(session: SessionId, changes: Vec<RowChange>) -> Vec<Statement>;

    fn read(&self, query: Statement) -> impl Future<Output = Result<Vec<Row>, StoreError>> + Send;

    fn write(&self, write: Write) -> impl Future<Output = Result<Written, StoreError>> + Send;

    /// Moves into `picoflow_totals` what only [`Self::TOTALS`] has.
    fn settle_totals(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Removes what copies it can of all that was deleted.
    fn erase_deleted(&self) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Writes a row that nobody else sees.
    fn probe(&self) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// Statements that take one round trip, and are applied only if the main one gives a row.
pub struct Write {
    pub before: Option<Statement>,
    /// It ends with its `RETURNING` list.
    pub main: Statement,
    pub after: Vec<Statement>,
    /// What it adds to the totals, and of which tenant.
    pub additions: Option<(String, Box<Additions>)>,
    pub durability: Durability,
    /// It deletes a batch, and so may take any time, and the last of the disk.
    pub deletes: bool,
}

impl Write {
    pub fn new(main: Statement, durability: Durability) -> Self {
        Self {
            before: None,
            main,
            after: Vec::new(),
            additions: None,
            durability,
            deletes: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// A power cut may undo it, until a later write is synced.
    Unsynced,
    Synced,
}

pub struct Written {
    /// Those of the main statement.
    pub rows: Vec<Row>,
    /// If it was sent twice, why the first try's result is unknown. That may have been applied.
    pub doubt: Option<BoxError>,
}
