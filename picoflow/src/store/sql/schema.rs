//! The tables.

use crate::store::StoreError;

/// Every release refuses a higher one. What an earlier release can ignore does not raise it.
const VERSION: i32 = 1;

pub const CREATE_VERSION: &str =
    "CREATE TABLE IF NOT EXISTS picoflow_schema (version INTEGER NOT NULL)";
pub const READ_VERSION: &str = "SELECT max(version) FROM picoflow_schema";

/// In the session's own row, so that one statement checks both its revision and its lease.
pub const ADD_LEASES: &str = "
    ALTER TABLE picoflow_sessions ADD COLUMN lease_holder BIGINT;
    ALTER TABLE picoflow_sessions ADD COLUMN lease_number BIGINT;
    ALTER TABLE picoflow_sessions ADD COLUMN lease_until BIGINT;";

pub const ADD_OWNER_INDEX: &str = "CREATE INDEX IF NOT EXISTS picoflow_sessions_owner \
    ON picoflow_sessions (owner, updated_at, id) WHERE owner IS NOT NULL";

/// A replica of 0.1.0 leaves `failure` as it finds it, so that holds only at `failed_revision`.
pub const ADD_FAILURE: &str = "
    ALTER TABLE picoflow_sessions ADD COLUMN failure TEXT NOT NULL DEFAULT '';
    ALTER TABLE picoflow_sessions ADD COLUMN failed_revision BIGINT;";

pub const ADD_TALLIES: &str = "CREATE TABLE IF NOT EXISTS picoflow_tallies \
     (key TEXT PRIMARY KEY, ends BIGINT NOT NULL, total BIGINT NOT NULL)";

/// `id_type` says what becomes of a deleted session's rows, or else a trigger must.
pub fn add_rows(id_type: &str, bytes_type: &str) -> String {
    format!(
        "CREATE TABLE picoflow_rows (
            session {id_type} NOT NULL, shelf SMALLINT NOT NULL, key {bytes_type} NOT NULL,
            date BIGINT, body {bytes_type} NOT NULL, PRIMARY KEY (session, shelf, key)
        );
        CREATE INDEX picoflow_rows_date ON picoflow_rows (date) WHERE date IS NOT NULL;"
    )
}

/// Apart from the sessions, so that one with no agenda pays nothing. `id_type` is as in [`add_rows`].
pub fn add_agenda(id_type: &str) -> String {
    format!(
        "CREATE TABLE picoflow_agenda (
    session {id_type} PRIMARY KEY, flow TEXT NOT NULL, due BIGINT, posted BIGINT NOT NULL, staff BIGINT, parked BIGINT
);
CREATE INDEX picoflow_agenda_due ON picoflow_agenda (due) WHERE due IS NOT NULL;
CREATE INDEX picoflow_agenda_staff ON picoflow_agenda (staff, session) WHERE staff IS NOT NULL;
CREATE INDEX picoflow_agenda_parked ON picoflow_agenda (parked, session) WHERE parked IS NOT NULL;"
    )
}

/// The statements that bring a database from its `version` to ours.
pub fn migration(
    version: Option<i32>,
    id_type: &str,
    bytes_type: &str,
) -> Result<String, StoreError> {
    match version {
        Some(VERSION) => Ok(String::new()),
        Some(other) => Err(StoreError::backend(format!(
            "its schema has version {other}, and this picoflow knows version {VERSION}"
        ))),
        // An owner is bytes, because PostgreSQL's text cannot hold NUL. In a document, JSON escapes it.
        None => Ok(format!(
            "CREATE TABLE picoflow_sessions (
                id {id_type} PRIMARY KEY, origin TEXT, flow TEXT NOT NULL, step TEXT NOT NULL, status TEXT NOT NULL,
                owner {bytes_type}, revision BIGINT NOT NULL, updated_at BIGINT NOT NULL, document TEXT NOT NULL
            );
            CREATE UNIQUE INDEX picoflow_sessions_origin ON picoflow_sessions (origin) WHERE origin IS NOT NULL;
            CREATE INDEX picoflow_sessions_recent ON picoflow_sessions (updated_at, id);
            {ADD_OWNER_INDEX};
            INSERT INTO picoflow_schema VALUES ({VERSION});"
        )),
    }
}

/// Inserts a row that no other connection must see. It spans pages, so a full disk refuses it.
pub fn insert_probe(id: uuid::Uuid, filler: &str) -> String {
    format!(
        "INSERT INTO picoflow_sessions (id, flow, step, status, revision, updated_at, document) \
         VALUES ('{id}', '', '', '', 0, 0, {filler})"
    )
}
