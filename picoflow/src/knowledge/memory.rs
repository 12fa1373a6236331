//! The index of a library in this process. tantivy has the words.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tantivy::collector::TopDocs;
use tantivy::indexer::LogMergePolicy;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{IndexWriter, ReloadPolicy, Searcher, Term, doc};
use tokio::task::spawn_blocking;

use super::Hit;
use super::index::{
    Change, Collection, Hits, Index, Key, Passage, Pending, Query, Target, keep_best,
};
use super::vectors::Vectors;
use super::words::{Languages, QueryWord, query_words};
use crate::{Result, Source};

const KEY: Field = Field::from_field_id(0);
const WORDS: Field = Field::from_field_id(1);
const WRITER_BYTES: usize = 64 << 20;
/// Until it is merged away, a deleted passage counts in its words' rarity.
const MOST_DELETED: f32 = 0.1;

#[derive(Default)]
pub(super) struct MemoryIndex(RwLock<HashMap<Collection, Arc<Shelf>>>);

/// One collection. A change is indexed beside its searches, which wait only while it is put in place.
struct Shelf {
    /// Its lock has changes take turns.
    index: Mutex<tantivy::Index>,
    content: RwLock<Content>,
}

struct Content {
    searcher: Searcher,
    passages: BTreeMap<Key, Passage>,
    languages: Languages,
    vectors: Vectors,
}

impl MemoryIndex {
    /// Runs `work` on those of the collections that exist, off the threads that turns run on.
    fn on_shelves<T: Send + 'static>(
        &self,
        collections: &[Collection],
        work: impl FnOnce(&[Arc<Shelf>]) -> Result<T> + Send + 'static,
    ) -> Pending<'static, T> {
        let all = self.0.read();
        let shelves = Vec::from_iter(collections.iter().filter_map(|it| all.get(it)).cloned());
        Box::pin(async move { spawn_blocking(move || work(&shelves)).await? })
    }
}

impl Index for MemoryIndex {
    fn apply(&self, change: Change) -> Pending<'_, ()> {
        Box::pin(async move {
            let empty = Arc::new(Shelf::new()?);
            let collection = change.collection.clone();
            let shelf = Arc::clone(self.0.write().entry(collection).or_insert(empty));
            spawn_blocking(move || shelf.apply(change)).await?
        })
    }

    fn unembedded(&self, target: Target, after: Option<Key>, limit: usize) -> Pending<'_, Hits> {
        let Target { collection, model } = target;
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.on_shelves(&[collection], move |shelves| {
            let of_shelf = |shelf: &Arc<Shelf>| {
                let content = shelf.content.read();
                let later = content.passages.range((start, Bound::Unbounded));
                let lacking = later.filter(|(key, _)| !content.vectors.has(&model, **key));
                content.hits(lacking.take(limit).map(|(key, _)| (*key, 0.0)))
            };
            Ok(shelves.iter().flat_map(of_shelf).collect())
        })
    }

    fn set_vectors(&self, target: Target, vectors: Vec<(Key, Vec<f32>)>) -> Pending<'_, ()> {
        let Target { collection, model } = target;
        self.on_shelves(&[collection], move |shelves| {
            for shelf in shelves {
                let mut content = shelf.content.write();
                for (key, vector) in &vectors {
                    if content.passages.contains_key(key) {
                        content.vectors.insert(&model, *key, vector);
                    }
                }
            }
            Ok(())
        })
    }

    fn search(&self, collections: &[Collection], query: Query, limit: usize) -> Pending<'_, Hits> {
        self.on_shelves(collections, move |shelves| {
            let mut found = match query {
                Query::Words(text) => by_words(shelves, &text, limit)?,
                Query::Vector { model, vector } => by_vector(shelves, &model, &vector, limit),
            };
            keep_best(&mut found, |hit| hit.score, limit);
            Ok(found)
        })
    }
}

/// The best of each shelf.
fn by_words(shelves: &[Arc<Shelf>], text: &str, limit: usize) -> Result<Hits> {
    let contents = Vec::from_iter(shelves.iter().map(|it| it.content.read()));
    let mut languages = Languages::new();
    for (language, passages) in contents.iter().flat_map(|it| &it.languages) {
        *languages.entry(*language).or_default() += passages;
    }
    let searchers = contents.iter().map(|it| &it.searcher).collect();
    let statistics = Statistics::of(searchers, query_words(text, &languages))?;
    let query = BooleanQuery::new_multiterms_query(statistics.having.keys().cloned().collect());
    let mut found = Vec::new();
    for content in &contents {
        found.extend(content.search(&query, &statistics, limit)?);
    }
    Ok(found)
}

/// The best of each shelf.
fn by_vector(shelves: &[Arc<Shelf>], model: &str, vector: &[f32], limit: usize) -> Hits {
    let of_shelf = |shelf: &Arc<Shelf>| {
        let content = shelf.content.read();
        let mut scores = content.vectors.scores(model, vector);
        keep_best(&mut scores, |score| *score, limit);
        content.hits(scores)
    };
    shelves.iter().flat_map(of_shelf).collect()
}

impl Shelf {
    fn new() -> Result<Self> {
        let words = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_index_option(IndexRecordOption::WithFreqs);
        let mut schema = Schema::builder();
        schema.add_u64_field("key", INDEXED | FAST);
        schema.add_text_field("words", TextOptions::default().set_indexing_options(words));
        let index = tantivy::Index::create_in_ram(schema.build());
        let content = Content {
            searcher: searcher_of(&index)?,
            passages: BTreeMap::new(),
            languages: Languages::default(),
            vectors: Vectors::default(),
        };
        Ok(Self {
            index: index.into(),
            content: content.into(),
        })
    }

    fn apply(&self, mut change: Change) -> Result<()> {
        let index = self.index.lock();
        let content = self.content.read();
        let kept = HashSet::<Key>::from_iter(change.passages.iter().map(|it| it.key));
        let is_stale = |old: &&Passage| {
            old.folder == change.folder
                && !kept.contains(&old.key)
                && change.replaces.covers(old.source.id())
        };
        let stale = Vec::from_iter(content.passages.values().filter(is_stale).map(|it| it.key));
        change
            .passages
            .retain(|it| !content.passages.contains_key(&it.key));
        drop(content);
        if stale.is_empty() && change.passages.is_empty() {
            return Ok(());
        }
        write(&index, &stale, &change.passages)?;
        let searcher = searcher_of(&index)?;

        let mut content = self.content.write();
        content.searcher = searcher;
        for key in stale {
            if let Some(gone) = content.passages.remove(&key) {
                *content.languages.entry(gone.language).or_default() -= 1;
            }
            content.vectors.remove(key);
        }
        for passage in change.passages {
            *content.languages.entry(passage.language).or_default() += 1;
            content.passages.insert(passage.key, passage);
        }
        Ok(())
    }
}

/// The writer lasts only for this, since it has threads and memory of its own, and there may be many tenants.
fn write(index: &tantivy::Index, stale: &[Key], new: &[Passage]) -> Result<()> {
    let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES)?;
    let mut merging = LogMergePolicy::default();
    merging.set_del_docs_ratio_before_merge(MOST_DELETED);
    writer.set_merge_policy(Box::new(merging));
    for key in stale {
        writer.delete_term(Term::from_field_u64(KEY, *key));
    }
    for passage in new {
        writer.add_document(doc!(KEY => passage.key, WORDS => passage.words().join(" ")))?;
    }
    writer.commit()?;
    Ok(writer.wait_merging_threads()?)
}

fn searcher_of(index: &tantivy::Index) -> Result<Searcher> {
    let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual);
    Ok(reader.try_into()?.searcher())
}

impl Content {
    fn search(
        &self,
        query: &BooleanQuery,
        statistics: &Statistics<'_>,
        limit: usize,
    ) -> Result<Hits> {
        let limit = limit.min(self.passages.len());
        if limit == 0 {
            return Ok(Vec::new());
        }
        let best = TopDocs::with_limit(limit).order_by_score();
        let found = self
            .searcher
            .search_with_statistics_provider(query, &best, statistics)?;
        let segments = self.searcher.segment_readers().iter();
        let keys: Vec<_> = segments
            .map(|it| it.fast_fields().u64("key"))
            .collect::<Result<_, _>>()?;
        let scores = found.into_iter().filter_map(|(score, at)| {
            Some((keys[at.segment_ord as usize].first(at.doc_id)?, score))
        });
        Ok(self.hits(scores))
    }

    fn hits(&self, scores: impl IntoIterator<Item = (Key, f32)>) -> Hits {
        let hit = |(key, score)| {
            let Passage { source, text, .. } = self.passages.get(&key)?;
            Some((key, Hit::new(Source::clone(source), text, score)))
        };
        scores.into_iter().filter_map(hit).collect()
    }
}

/// Counts a tenant's documents and the shared ones as one collection, so that their scores compare.
struct Statistics<'a> {
    searchers: Vec<&'a Searcher>,
    /// For each of the query's stems, how many passages have its word.
    having: BTreeMap<Term, u64>,
}

impl<'a> Statistics<'a> {
    fn of(searchers: Vec<&'a Searcher>, words: Vec<QueryWord>) -> Result<Self> {
        let mut statistics = Self {
            searchers,
            having: BTreeMap::new(),
        };
        for word in words {
            let term_of = |stem: &String| Term::from_field_text(WORDS, stem);
            let terms = Vec::from_iter(word.stems.iter().map(term_of));
            let mut having = word.unindexed;
            for term in &terms {
                having += statistics.sum(|searcher| searcher.doc_freq(term))?;
            }
            having = having.min(statistics.total_num_docs()?);
            statistics
                .having
                .extend(terms.into_iter().map(|term| (term, having)));
        }
        Ok(statistics)
    }

    fn sum(&self, count: impl Fn(&Searcher) -> tantivy::Result<u64>) -> tantivy::Result<u64> {
        self.searchers.iter().map(|it| count(it)).sum()
    }
}

impl Bm25StatisticsProvider for Statistics<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.sum(|searcher| searcher.total_num_tokens(field))
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        self.sum(Searcher::total_num_docs)
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        Ok(self.having.get(term).copied().unwrap_or_default())
    }
}
