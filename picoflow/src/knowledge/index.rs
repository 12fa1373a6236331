//! Where a library keeps its passages: in this process, or in PostgreSQL.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};

use super::Hit;
use super::words::{self, Language};
use crate::{Result, Source};

/// The documents of this tenant, or with none those that are for all.
pub(super) type Collection = Option<String>;

/// A hash of all that a passage has, so that one which has not changed keeps its vector.
pub(super) type Key = u64;

pub(super) type Pending<'a, T> = BoxFuture<'a, Result<T>>;

pub(super) type Hits = Vec<(Key, Hit)>;

pub(super) trait Index: Send + Sync {
    /// A search sees all of the change, or none.
    fn apply(&self, change: Change) -> Pending<'_, ()>;

    /// The next passages that have no vector of this model, in the order of their keys.
    fn unembedded(&self, target: Target, after: Option<Key>, limit: usize) -> Pending<'_, Hits>;

    /// They are of one length. A passage that has gone meanwhile is passed over.
    fn set_vectors(&self, target: Target, vectors: Vec<(Key, Vec<f32>)>) -> Pending<'_, ()>;

    /// Best first.
    fn search(&self, collections: &[Collection], query: Query, limit: usize) -> Pending<'_, Hits>;
}

/// A collection that is being embedded, and by which model.
#[derive(Clone)]
pub(super) struct Target {
    pub collection: Collection,
    pub model: String,
}

pub(super) enum Query {
    /// Ranks by BM25.
    Words(String),
    /// Ranks by cosine.
    Vector { model: String, vector: Vec<f32> },
}

pub(super) struct Change {
    pub collection: Collection,
    /// It is empty for documents from code.
    pub folder: Arc<str>,
    pub replaces: Replaces,
    /// No two have one key.
    pub passages: Vec<Passage>,
}

/// Which of a folder's documents lose the passages that a change does not have.
pub(super) enum Replaces {
    Only(HashSet<String>),
    /// Files and folders that could not be read keep what they had.
    AllBut(Vec<String>),
}

impl Replaces {
    pub fn covers(&self, id: &str) -> bool {
        let is_within = |kept: &String| {
            id.strip_prefix(kept)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        match self {
            Self::Only(ids) => ids.contains(id),
            Self::AllBut(kept) => !kept.iter().any(is_within),
        }
    }
}

pub(super) struct Passage {
    pub key: Key,
    pub folder: Arc<str>,
    pub source: Arc<Source>,
    pub text: String,
    pub language: Language,
}

impl Passage {
    pub fn new(folder: &Arc<str>, source: &Arc<Source>, text: String, language: Language) -> Self {
        let content = (words::VERSION, &**folder, source, &text, language.0);
        let digest = Sha256::digest(serde_json::json!(content).to_string());
        let start = digest.first_chunk().expect("a digest has 32 bytes");
        Self {
            // PostgreSQL's integers have a sign.
            key: Key::from_be_bytes(*start) >> 1,
            folder: Arc::clone(folder),
            source: Arc::clone(source),
            text,
            language,
        }
    }

    pub fn words(&self) -> Vec<String> {
        self.language.stems(&titled(&self.source, &self.text))
    }
}

/// What is searched of a passage.
pub(super) fn titled(source: &Source, text: &str) -> String {
    format!("{}\n{text}", source.title())
}

/// Keeps the best, and puts those first. Equal scores go by key, so that every replica agrees.
pub(super) fn keep_best<T>(found: &mut Vec<(Key, T)>, score: impl Fn(&T) -> f32, limit: usize) {
    let order = |(a, one): &(Key, T), (b, other): &(Key, T)| {
        score(other).total_cmp(&score(one)).then(a.cmp(b))
    };
    if found.len() > limit {
        found.select_nth_unstable_by(limit, order);
        found.truncate(limit);
    }
    found.sort_unstable_by(order);
}
