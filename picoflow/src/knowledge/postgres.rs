//! The index of a library in PostgreSQL. Its own ranking ignores how rare a word is, so BM25 is a query over a table of words.

use std::collections::{BTreeMap, HashSet};

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, GenericClient, IsolationLevel, Row, Transaction};

use super::Hit;
use super::index::{
    Change, Collection, Hits, Index, Key, Passage, Pending, Query, Replaces, Target,
};
use super::words::{Language, query_words};
use crate::Result;
use crate::store::PostgresPool;

/// Of each statement that adds passages.
const BATCH: usize = 500;
/// pgvector indexes no longer vector. A search then reads them all.
const MOST_INDEXED_DIMENSIONS: usize = 4000;
/// Has replicas take turns at making tables and indexes.
const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtext('picoflow_passages'))";
const SEARCH_SETTINGS: &str = "SET LOCAL statement_timeout = '20s'; SET LOCAL jit = off; SET LOCAL hnsw.ef_search = 200; SET LOCAL hnsw.iterative_scan = strict_order";

const REMOVE: &str = "WITH gone AS (DELETE FROM picoflow_passages WHERE collection = $1 AND key = ANY($2) RETURNING key, language, length, words),
    unlisted AS (DELETE FROM picoflow_words listed USING gone, unnest(gone.words) own
        WHERE (listed.collection, listed.word, listed.passage) = ($1, own, gone.key))
    UPDATE picoflow_collections own SET passages = passages - less.count, words = words - less.sum
        FROM (SELECT language, count(*), sum(length) FROM gone GROUP BY 1) less WHERE (name, own.language) = ($1, less.language)";

const ADD: &str = "WITH new AS (SELECT *, $3 AS folder FROM jsonb_to_recordset($2::jsonb)
        AS new(key BIGINT, document TEXT, source TEXT, text TEXT, length INT, language INT, counts JSONB)),
    added AS (INSERT INTO picoflow_passages SELECT $1, key, folder, decode(document, 'base64'), source, text, language, length,
        ARRAY(SELECT jsonb_object_keys(counts)) FROM new),
    listed AS (INSERT INTO picoflow_words SELECT $1, word, new.key, frequency::int, length FROM new, jsonb_each_text(counts) own(word, frequency))
    INSERT INTO picoflow_collections AS own SELECT $1, language, count(*), sum(length) FROM new GROUP BY language
        ON CONFLICT (name, language) DO UPDATE SET passages = own.passages + excluded.passages, words = own.words + excluded.words";

/// With tantivy's constants: k1 = 1.2, and b = 0.75.
const BY_WORDS: &str = "WITH totals AS (SELECT sum(passages)::float8 AS passages, sum(words)::float8 / nullif(sum(passages), 0) AS mean
        FROM picoflow_collections WHERE name = ANY($1)),
    found AS (SELECT collection, passage, frequency, length, count(*) OVER (PARTITION BY place) + unindexed AS having_it
        FROM unnest($2, $3, $4) asked(word, place, unindexed), LATERAL (
            SELECT * FROM picoflow_words WHERE collection = ANY($1) AND word = asked.word OFFSET 0) listed),
    best AS (SELECT collection, passage AS key,
            sum(ln((passages + 1) / (least(having_it, passages) + 0.5)) * frequency * 2.2 / (frequency + 0.3 + 0.9 * (length / mean))) AS score
        FROM found, totals GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT $5)
    SELECT key, source, text, score::float4 FROM best JOIN picoflow_passages USING (collection, key) ORDER BY best.score DESC, key";

/// With its type, so that it needs no prepared statement, which a pooler may lack.
type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct PostgresIndex(PostgresPool);

impl PostgresIndex {
    pub async fn connect(url: &str) -> Result<Self> {
        let pool = PostgresPool::at(url)?;
        let mut client = pool.connection().await?;
        let transaction = client.transaction().await?;
        transaction.batch_execute(LOCK).await?;
        if !exists(&*transaction, "picoflow_passages").await? {
            let lacking = |cause| {
                format!(
                    "A library on PostgreSQL needs the extension pgvector: {}",
                    told(cause)
                )
            };
            transaction
                .batch_execute("CREATE EXTENSION IF NOT EXISTS vector")
                .await
                .map_err(lacking)?;
            transaction
                .batch_execute(include_str!("postgres.sql"))
                .await
                .map_err(told)?;
        }
        transaction.commit().await?;
        Ok(Self(pool))
    }
}

impl Index for PostgresIndex {
    fn apply(&self, mut change: Change) -> Pending<'_, ()> {
        Box::pin(async move {
            let (name, folder) = (name_of(&change.collection), change.folder.as_bytes());
            let mut client = self.0.connection().await?;
            let transaction = client.transaction().await?;
            lock(&transaction, &name).await?;

            let ids = match &change.replaces {
                Replaces::Only(ids) => Some(Vec::from_iter(ids.iter().map(String::as_bytes))),
                Replaces::AllBut(_) => None,
            };
            let read = "SELECT key, document FROM picoflow_passages WHERE collection = $1 AND folder = $2 AND ($3 IS NULL OR document = ANY($3))";
            let collection: Parameter<'_> = (&name, Type::BYTEA);
            let folder: Parameter<'_> = (&folder, Type::BYTEA);
            let parameters = [
                collection.clone(),
                folder.clone(),
                (&ids, Type::BYTEA_ARRAY),
            ];
            let mut old = query(&*transaction, read, &parameters).await?;
            let had = HashSet::<Key>::from_iter(old.iter().map(key_in));
            let kept = HashSet::<Key>::from_iter(change.passages.iter().map(|it| it.key));
            old.retain(|row| {
                !kept.contains(&key_in(row))
                    && change.replaces.covers(&String::from_utf8_lossy(row.get(1)))
            });
            let stale = Vec::from_iter(old.iter().map(|row| row.get::<_, i64>(0)));
            let parameters = [collection.clone(), (&stale, Type::INT8_ARRAY)];
            query(&*transaction, REMOVE, &parameters).await?;

            change.passages.retain(|it| !had.contains(&it.key));
            while !change.passages.is_empty() {
                let start = change.passages.len().saturating_sub(BATCH);
                let batch = change.passages.split_off(start);
                let rows = tokio::task::spawn_blocking(move || as_json(&batch)).await?;
                let parameters = [collection.clone(), (&rows, Type::TEXT), folder.clone()];
                query(&*transaction, ADD, &parameters).await?;
            }
            Ok(transaction.commit().await?)
        })
    }

    fn unembedded(&self, target: Target, after: Option<Key>, limit: usize) -> Pending<'_, Hits> {
        Box::pin(async move {
            let statement = "SELECT key, source, text, 0::float4 FROM picoflow_passages
                WHERE collection = $1 AND model IS DISTINCT FROM $2 AND key > $3 ORDER BY key LIMIT $4";
            let after = after.map_or(-1, Key::cast_signed);
            let parameters: [Parameter<'_>; 4] = [
                (&name_of(&target.collection), Type::BYTEA),
                (&target.model, Type::TEXT),
                (&after, Type::INT8),
                (&count(limit), Type::INT8),
            ];
            let mut client = self.0.connection().await?;
            end_search(begin_search(&mut client).await?, statement, &parameters).await
        })
    }

    fn set_vectors(&self, target: Target, vectors: Vec<(Key, Vec<f32>)>) -> Pending<'_, ()> {
        Box::pin(async move {
            let mut client = self.0.connection().await?;
            let dimensions = vectors.first().map_or(0, |(_, vector)| vector.len());
            let index = format!("picoflow_passages_{dimensions}");
            if dimensions <= MOST_INDEXED_DIMENSIONS && !exists(&**client, &index).await? {
                let create = format!(
                    "{LOCK}; CREATE INDEX IF NOT EXISTS {index} ON picoflow_passages
                    USING hnsw ((embedding::halfvec({dimensions})) halfvec_cosine_ops) WHERE vector_dims(embedding) = {dimensions}"
                );
                client.batch_execute(&create).await.map_err(told)?;
            }
            let (keys, vectors): (Vec<_>, Vec<_>) = vectors
                .iter()
                .map(|(key, it)| (key.cast_signed(), as_text(it)))
                .unzip();
            let name = name_of(&target.collection);
            let transaction = client.transaction().await?;
            // So that it cannot deadlock with a change, which takes the same rows in another order.
            lock(&transaction, &name).await?;
            let update = "UPDATE picoflow_passages SET model = $2, embedding = new.vector::halfvec FROM unnest($3, $4) new(key, vector)
                WHERE collection = $1 AND picoflow_passages.key = new.key";
            let parameters: [Parameter<'_>; 4] = [
                (&name, Type::BYTEA),
                (&target.model, Type::TEXT),
                (&keys, Type::INT8_ARRAY),
                (&vectors, Type::TEXT_ARRAY),
            ];
            query(&*transaction, update, &parameters).await?;
            Ok(transaction.commit().await?)
        })
    }

    fn search(&self, collections: &[Collection], query: Query, limit: usize) -> Pending<'_, Hits> {
        let names = Vec::from_iter(collections.iter().map(name_of));
        Box::pin(async move {
            let mut client = self.0.connection().await?;
            let transaction = begin_search(&mut client).await?;
            match query {
                Query::Words(text) => by_words(transaction, &names, &text, limit).await,
                Query::Vector { model, vector } => {
                    by_vector(transaction, &names, &model, &vector, limit).await
                }
            }
        })
    }
}

async fn by_words(
    transaction: Transaction<'_>,
    names: &[Vec<u8>],
    text: &str,
    limit: usize,
) -> Result<Hits> {
    let read = "SELECT language, sum(passages)::bigint FROM picoflow_collections WHERE name = ANY($1) GROUP BY 1";
    let rows = query(&transaction, read, &[(&names, Type::BYTEA_ARRAY)]).await?;
    let counted = |row: &Row| {
        let language = Language(row.get::<_, i32>(0) as u8);
        (language, row.get::<_, i64>(1).cast_unsigned())
    };
    let words = query_words(text, &rows.iter().map(counted).collect());

    let (mut stems, mut places, mut unindexed) = (Vec::new(), Vec::new(), Vec::new());
    for (word, place) in words.into_iter().zip(0i32..) {
        stems.extend(word.stems);
        places.resize(stems.len(), place);
        unindexed.resize(stems.len(), word.unindexed.cast_signed());
    }
    let parameters: [Parameter<'_>; 5] = [
        (&names, Type::BYTEA_ARRAY),
        (&stems, Type::TEXT_ARRAY),
        (&places, Type::INT4_ARRAY),
        (&unindexed, Type::INT8_ARRAY),
        (&count(limit), Type::INT8),
    ];
    end_search(transaction, BY_WORDS, &parameters).await
}

async fn by_vector(
    transaction: Transaction<'_>,
    names: &[Vec<u8>],
    model: &str,
    vector: &[f32],
    limit: usize,
) -> Result<Hits> {
    let dimensions = vector.len();
    let distance = format!("embedding::halfvec({dimensions}) <=> $3::halfvec({dimensions})");
    let statement = format!(
        "SELECT key, source, text, (1 - ({distance}))::float4 FROM picoflow_passages
        WHERE collection = ANY($1) AND model = $2 AND vector_dims(embedding) = {dimensions} ORDER BY {distance} LIMIT $4"
    );
    let parameters: [Parameter<'_>; 4] = [
        (&names, Type::BYTEA_ARRAY),
        (&model, Type::TEXT),
        (&as_text(vector), Type::TEXT),
        (&count(limit), Type::INT8),
    ];
    end_search(transaction, &statement, &parameters).await
}

/// Whether there is a table or an index of this name.
async fn exists(client: &impl GenericClient, name: &str) -> Result<bool> {
    let statement = format!("SELECT to_regclass('{name}') IS NOT NULL");
    Ok(query(client, &statement, &[]).await?[0].get(0))
}

/// Has a collection's changes take turns.
async fn lock(transaction: &Transaction<'_>, name: &[u8]) -> Result<()> {
    let lock = "SELECT pg_advisory_xact_lock(hashtext('picoflow_passages'), hashtext(md5($1)))";
    query(transaction, lock, &[(&name, Type::BYTEA)])
        .await
        .map(drop)
}

/// All of its statements see the same documents.
async fn begin_search(client: &mut Client) -> Result<Transaction<'_>> {
    let transaction = client
        .build_transaction()
        .isolation_level(IsolationLevel::RepeatableRead)
        .start()
        .await?;
    transaction
        .batch_execute(SEARCH_SETTINGS)
        .await
        .map_err(told)?;
    Ok(transaction)
}

/// `statement` gives each hit's key, source, text and score.
async fn end_search(
    transaction: Transaction<'_>,
    statement: &str,
    parameters: &[Parameter<'_>],
) -> Result<Hits> {
    let rows = query(&transaction, statement, parameters).await?;
    transaction.commit().await?;
    let hit = |row: Row| {
        let (source, text): (&str, &str) = (row.get(1), row.get(2));
        let hit = Hit::new(serde_json::from_str(source)?, text, row.get(3));
        Ok((key_in(&row), hit))
    };
    rows.into_iter().map(hit).collect()
}

async fn query(
    client: &impl GenericClient,
    statement: &str,
    parameters: &[Parameter<'_>],
) -> Result<Vec<Row>> {
    Ok(client
        .query_typed(statement, parameters)
        .await
        .map_err(told)?)
}

/// Its own text is only "db error".
fn told(error: tokio_postgres::Error) -> String {
    error
        .as_db_error()
        .map_or_else(|| error.to_string(), |it| it.message().into())
}

/// Bytes, since PostgreSQL's text cannot hold NUL.
fn name_of(collection: &Collection) -> Vec<u8> {
    collection
        .as_ref()
        .map_or(Vec::new(), |tenant| format!("tenant {tenant}").into())
}

fn key_in(row: &Row) -> Key {
    row.get::<_, i64>(0).cast_unsigned()
}

fn count(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

/// At a length of 1, since a `halfvec` holds no value above 65,504.
fn as_text(vector: &[f32]) -> String {
    let length = vector
        .iter()
        .map(|it| f64::from(*it).powi(2))
        .sum::<f64>()
        .sqrt();
    format!(
        "{:?}",
        Vec::from_iter(vector.iter().map(|it| (f64::from(*it) / length) as f32))
    )
}

/// The rows that [`ADD`] reads.
fn as_json(passages: &[Passage]) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine as _};
    let row = |passage: &Passage| {
        let words = passage.words();
        let mut counts = BTreeMap::<_, u32>::new();
        words
            .iter()
            .for_each(|word| *counts.entry(word).or_default() += 1);
        serde_json::json!({
            "key": passage.key,
            "document": BASE64_STANDARD.encode(passage.source.id()),
            "source": serde_json::json!(passage.source).to_string(),
            "text": passage.text,
            "length": words.len(),
            "language": passage.language.0,
            "counts": counts,
        })
    };
    serde_json::Value::from_iter(passages.iter().map(row)).to_string()
}
