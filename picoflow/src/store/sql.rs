//! The statements that SQLite and PostgreSQL share. Both number their parameters as `$1`.

use super::{Filter, Page, SessionSummary, StoreError};
use crate::data::{SessionId, Timestamp};

const SCHEMA_VERSION: i32 = 1;

pub(super) const CREATE_VERSION: &str = "CREATE TABLE IF NOT EXISTS picoflow_schema (version INTEGER NOT NULL)";
pub(super) const READ_VERSION: &str = "SELECT max(version) FROM picoflow_schema";
pub(super) const LOAD: &str = "SELECT document FROM picoflow_sessions WHERE id = $1";
pub(super) const FIND_ORIGIN: &str = "SELECT id FROM picoflow_sessions WHERE origin = $1";
pub(super) const DELETE: &str = "DELETE FROM picoflow_sessions WHERE id = $1";
pub(super) const INSERT: &str = "INSERT INTO picoflow_sessions (flow, step, status, owner, updated_at, document, revision, id, origin) \
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
pub(super) const UPDATE: &str = "UPDATE picoflow_sessions \
    SET flow = $1, step = $2, status = $3, owner = $4, updated_at = $5, document = $6, revision = $7 \
    WHERE id = $8 AND revision + 1 = $7";

/// The statements that bring a database from its `version` to ours.
pub(super) fn migration(version: Option<i32>, id_type: &str, bytes_type: &str) -> Result<String, StoreError> {
    match version {
        Some(SCHEMA_VERSION) => Ok(String::new()),
        Some(other) => Err(StoreError::backend(format!(
            "its schema has version {other}, and this picoflow knows version {SCHEMA_VERSION}"
        ))),
        // An owner is bytes, because PostgreSQL's text cannot hold NUL. In a document, JSON escapes it.
        None => Ok(format!(
            "CREATE TABLE picoflow_sessions (
                id {id_type} PRIMARY KEY, origin TEXT, flow TEXT NOT NULL, step TEXT NOT NULL, status TEXT NOT NULL,
                owner {bytes_type}, revision BIGINT NOT NULL, updated_at BIGINT NOT NULL, document TEXT NOT NULL
            );
            CREATE UNIQUE INDEX picoflow_sessions_origin ON picoflow_sessions (origin) WHERE origin IS NOT NULL;
            CREATE INDEX picoflow_sessions_recent ON picoflow_sessions (updated_at, id);
            INSERT INTO picoflow_schema VALUES ({SCHEMA_VERSION});"
        )),
    }
}

pub(super) enum Parameter {
    Text(String),
    Bytes(Vec<u8>),
    Number(i64),
    Id(SessionId),
}

/// A statement whose text holds no value.
pub(super) struct Statement {
    pub text: String,
    pub parameters: Vec<Parameter>,
}

impl Statement {
    pub fn list(filter: &Filter, page: &Page) -> Self {
        let mut statement = Self::matching("SELECT id, flow, step, status, owner, updated_at", filter);
        if let Some((time, id)) = page.after {
            statement.add(" AND (updated_at, id) < (", Parameter::Number(time.0));
            statement.add(", ", Parameter::Id(id));
            statement.text.push(')');
        }
        statement.add(" ORDER BY updated_at DESC, id DESC LIMIT ", Parameter::Number(page.size().into()));
        statement
    }

    pub fn purge(filter: &Filter) -> Self {
        Self::matching("DELETE", filter)
    }

    fn matching(verb: &str, filter: &Filter) -> Self {
        let mut statement = Self { text: format!("{verb} FROM picoflow_sessions WHERE TRUE"), parameters: Vec::new() };
        let status = filter.status().map(|status| status.as_str());
        for (condition, text) in
            [(" AND flow = ", filter.flow()), (" AND step = ", filter.step()), (" AND status = ", status)]
        {
            match text {
                // No id holds NUL, and PostgreSQL would refuse it.
                Some(text) if text.contains('\0') => statement.text.push_str(" AND FALSE"),
                Some(text) => statement.add(condition, Parameter::Text(text.into())),
                None => {}
            }
        }
        if let Some(owner) = filter.owner() {
            statement.add(" AND owner = ", Parameter::Bytes(owner.into()));
        }
        if let Some(time) = filter.updated_before {
            statement.add(" AND updated_at < ", Parameter::Number(time.0));
        }
        statement
    }

    fn add(&mut self, text: &str, parameter: Parameter) {
        self.parameters.push(parameter);
        self.text += &format!("{text}${}", self.parameters.len());
    }
}

/// The columns of [`Statement::list`] after the id.
pub(super) type Columns = (String, String, String, Option<Vec<u8>>, i64);

pub(super) fn summary(
    id: SessionId,
    (flow, step, status, owner, updated_at): Columns,
) -> Result<SessionSummary, StoreError> {
    let status = status.parse().map_err(StoreError::backend)?;
    let owner = owner.map(String::from_utf8).transpose().map_err(StoreError::backend)?;
    Ok(SessionSummary::new(id, flow, step, status, Timestamp(updated_at).into()).with_owner(owner))
}

/// The result of a save that changed this many rows.
pub(super) fn saved(rows: u64) -> Result<(), StoreError> {
    if rows == 1 { Ok(()) } else { Err(StoreError::Conflict) }
}
