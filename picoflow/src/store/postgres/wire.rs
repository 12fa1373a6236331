//! Statements and rows, to and from tokio-postgres.

use std::fmt::Write as _;

use deadpool_postgres::Object;
use tokio_postgres::Error;
use tokio_postgres::types::{ToSql, Type};
use uuid::Uuid;

use crate::store::Additions;
use crate::store::sql::{Cell, Durability, Row, Statement, Value, Write, shares};

/// As one statement, it takes one round trip and needs no transaction.
pub(super) fn as_one(write: Write) -> Statement {
    // These two are more columns of its result, so they run just if anything is written.
    let mut main = write.main;
    if write.durability == Durability::Unsynced {
        main = main.then(", set_config('synchronous_commit', 'off', true)");
    }
    if let Some((tenant, additions)) = &write.additions {
        main = main.join(", ", append_totals(tenant, additions));
    }
    if write.before.is_none() && write.after.is_empty() {
        return main;
    }
    let mut whole = Statement::new("WITH ");
    if let Some(before) = write.before {
        whole = whole.join("before AS (", before).then("), ");
    }
    whole = whole.join("main AS (", main);
    for (index, after) in write.after.into_iter().enumerate() {
        whole = whole.join(&format!("), after{index} AS ("), after);
    }
    whole.then(") SELECT * FROM main")
}

/// A call of the fourth migration's function.
fn append_totals(tenant: &str, additions: &Additions) -> Statement {
    let json = serde_json::to_string(&Vec::from_iter(shares(tenant, additions)));
    let json = json.expect("texts and numbers are JSON");
    Statement::default().with("picoflow_add(", &*json).then(")")
}

pub(super) async fn query(
    client: &Object,
    tag: String,
    statement: &Statement,
    is_prepared: bool,
) -> Result<Vec<Row>, Error> {
    let text = numbered(tag, statement);
    let boxed = Vec::from_iter(statement.values.iter().map(typed));
    let values = boxed.iter().map(|(value, of)| (&**value as _, of.clone()));
    let rows = if is_prepared {
        let (values, types): (Vec<_>, Vec<_>) = values.unzip();
        let prepared = client.prepare_typed_cached(&text, &types).await?;
        client.query(&prepared, &values).await?
    } else {
        client.query_typed(&text, &Vec::from_iter(values)).await?
    };
    rows.iter().map(cells).collect()
}

/// Appends the statement's text, with `$1` for its first `?`, and so on.
fn numbered(mut text: String, statement: &Statement) -> String {
    for (number, piece) in statement.text.split('?').enumerate() {
        if number > 0 {
            let _ = write!(text, "${number}");
        }
        text.push_str(piece);
    }
    text
}

fn typed(value: &Value) -> (Box<dyn ToSql + Send + Sync + '_>, Type) {
    match value {
        Value::Text(text) => (Box::new(text), Type::TEXT),
        Value::Bytes(bytes) => (Box::new(bytes.as_deref()), Type::BYTEA),
        Value::Number(number) => (Box::new(number), Type::INT8),
        Value::Id(id) => (Box::new(id.0), Type::UUID),
        Value::NumberArray(numbers) => (Box::new(numbers), Type::INT8_ARRAY),
        Value::BytesArray(items) => {
            let items = Vec::from_iter(items.iter().map(|item| &**item));
            (Box::new(items), Type::BYTEA_ARRAY)
        }
    }
}

fn cells(row: &tokio_postgres::Row) -> Result<Row, Error> {
    let cell = |index: usize| {
        let cell = match *row.columns()[index].type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Number),
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Cell::Bytes),
            Type::UUID => Some(Cell::Text(row.try_get::<_, Uuid>(index)?.to_string())),
            _ => row.try_get::<_, Option<_>>(index)?.map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    };
    (0..row.len())
        .map(cell)
        .collect::<Result<_, _>>()
        .map(Row::new)
}
