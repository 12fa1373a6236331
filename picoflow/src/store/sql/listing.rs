//! Lists sessions in pages, at a cost that does not grow with the table.
//!
//! A session's *kind* is its failure, status, flow and step. One index orders each kind by time. A
//! listing hops through that index from kind to kind, and merges the newest of those that match. An
//! index for each condition would cost every save more, and still be slow for two together.

use super::{Statement, Tables};
use crate::error::ErrorCode;
use crate::store::{Filter, Page};

/// Only SQLite can stop a join's inner loop early, and only PostgreSQL has `LATERAL`.
#[derive(Clone, Copy, Debug)]
pub enum Kinds {
    #[cfg(feature = "sqlite")]
    Sqlite,
    #[cfg(feature = "postgres")]
    Postgres,
}

#[derive(Clone)]
pub struct Listing<'a> {
    pub filter: &'a Filter,
    /// For the sessions whose last turn failed: with this code, or with any.
    pub failed: Option<Option<ErrorCode>>,
    pub page: &'a Page,
}

// SQLite seeks past a kind only with the time in the row value, and with no column's affinity there.
#[cfg(feature = "sqlite")]
const SQLITE_KINDS: &str = "WITH RECURSIVE kinds AS (
    SELECT failure, status, flow, step FROM picoflow_sessions WHERE rowid = (
        SELECT rowid FROM picoflow_sessions ORDER BY failure, status, flow, step LIMIT 1)
    UNION ALL
    SELECT next.failure, next.status, next.flow, next.step FROM kinds, picoflow_sessions next
    WHERE next.rowid = (
        SELECT rowid FROM picoflow_sessions
        WHERE (failure, status, flow, step, updated_at)
            > (+kinds.failure, +kinds.status, +kinds.flow, +kinds.step, 9223372036854775807)
        ORDER BY failure, status, flow, step LIMIT 1)),
    wanted AS MATERIALIZED (SELECT * FROM kinds WHERE TRUE";

#[cfg(feature = "postgres")]
const POSTGRES_KINDS: &str = "WITH RECURSIVE kinds AS (
    (SELECT failure, status, flow, step FROM picoflow_sessions ORDER BY 1, 2, 3, 4 LIMIT 1)
    UNION ALL
    SELECT next.* FROM kinds, LATERAL (
        SELECT failure, status, flow, step FROM picoflow_sessions
        WHERE (failure, status, flow, step) > (kinds.failure, kinds.status, kinds.flow, kinds.step)
        ORDER BY 1, 2, 3, 4 LIMIT 1) next),
    wanted AS (SELECT * FROM kinds WHERE TRUE";

const NEWEST: &str = " ORDER BY updated_at DESC, id DESC LIMIT ";

impl<'a> Statement<'a> {
    pub fn list(listing: &Listing<'a>, tables: &Tables) -> Self {
        let Listing {
            filter,
            failed,
            page,
        } = *listing;
        let is_by_kind = filter.owner().is_none()
            && (failed.is_some()
                || filter.flow().or(filter.step()).is_some()
                || filter.status().is_some());
        let statement = match tables.kinds.filter(|_| is_by_kind) {
            Some(kinds) => Self::by_kind(listing, kinds, tables),
            None => Self::default()
                .listed_columns(tables)
                .matching(filter)
                .of_failure(failed)
                .still_failed(failed)
                .after(page),
        };
        statement.with(NEWEST, i64::from(page.size()))
    }

    fn by_kind(listing: &Listing<'a>, kinds: Kinds, tables: &Tables) -> Self {
        let Listing {
            filter,
            failed,
            page,
        } = *listing;
        let size = i64::from(page.size());
        let wanted = |kinds| {
            Self::new(kinds)
                .of_kind(filter)
                .of_failure(failed)
                .then(") ")
                .listed_columns(tables)
        };
        let on_page = |statement: Self| {
            statement
                .updated_before(filter)
                .still_failed(failed)
                .after(page)
        };
        match kinds {
            #[cfg(feature = "sqlite")]
            Kinds::Sqlite => on_page(wanted(SQLITE_KINDS).then(
                " FROM picoflow_sessions WHERE rowid IN (SELECT picoflow_sessions.rowid
                FROM wanted CROSS JOIN picoflow_sessions INDEXED BY picoflow_sessions_kind
                USING (failure, status, flow, step) WHERE TRUE",
            )),
            // No other index has this order of nulls, so the planner cannot take one by mistake.
            #[cfg(feature = "postgres")]
            Kinds::Postgres => on_page(wanted(POSTGRES_KINDS).then(
                " FROM picoflow_sessions WHERE id IN (SELECT id FROM wanted, LATERAL (
                SELECT updated_at, id FROM picoflow_sessions WHERE (failure, status, flow, step)
                    = (wanted.failure, wanted.status, wanted.flow, wanted.step)",
            ))
            .with(" ORDER BY updated_at DESC NULLS LAST, id DESC LIMIT ", size)
            .then(") newest"),
        }
        .with(NEWEST, size)
        .then(")")
    }

    fn listed_columns(self, tables: &Tables) -> Self {
        self.then("SELECT id, flow, step, status, owner, updated_at, ")
            .then(match tables.has_rows {
                true => "CASE WHEN failed_revision = revision THEN failure END AS last_failure",
                false => "CAST(NULL AS TEXT) AS last_failure",
            })
    }

    fn of_failure(self, failed: Option<Option<ErrorCode>>) -> Self {
        match failed {
            // Not as a bare column, or SQLite would prefer the index of kinds to an owner's.
            Some(Some(code)) => self.with(" AND failure || '' = ", code.as_str()),
            Some(None) => self.then(" AND failure <> ''"),
            None => self,
        }
    }

    fn still_failed(self, failed: Option<Option<ErrorCode>>) -> Self {
        // PostgreSQL expects a bare equality to pass few rows, and then spends 400 ms on compiling.
        let holds = " AND CASE WHEN failed_revision = revision THEN TRUE END";
        self.then(failed.map_or("", |_| holds))
    }

    fn after(self, page: &Page) -> Self {
        match page.after {
            Some((time, id)) => self
                .with(" AND (updated_at, id) < (", time.0)
                .with(", ", id)
                .then(")"),
            None => self,
        }
    }
}
