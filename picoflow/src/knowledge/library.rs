use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join;
use tokio::task::spawn_blocking;

use super::embedding::Embedding;
use super::index::{
    Change, Collection, Hits, Index, Key, Passage, Query, Replaces, keep_best, titled,
};
use super::memory::MemoryIndex;
use super::words::Language;
use super::{Document, Hit, Retriever, folder};
use crate::Result;
use crate::provider::{Embedder, ProviderError};

/// How many hits of words, and of vectors, are fused.
const CANDIDATES: usize = 100;
/// The rest of a longer query is not searched for.
const QUERY_BYTES: usize = 2000;

type Links = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// Documents, split into passages at their headings, and a search over them. Its clones share the documents, so keep one to
/// replace them while the engine serves.
///
/// It searches by BM25, on the stems of words. With an [embedder](Self::embedder) it searches by meaning too.
///
/// A passage is the text under one heading, of at most 2,000 bytes. A page's menus and scripts are left out. The
/// result's `failures` name each file that could not be read, with the cause, and the others load. A document may have
/// 4 MiB, and must be UTF-8, or UTF-16 with a byte order mark. PDF and Word files are not read.
///
/// Words are matched by their stems and ranked by BM25, in English, Spanish, German, French, Italian, Portuguese,
/// Dutch, Swedish, Russian, Turkish and Arabic. Each document's language is detected. Chinese, Japanese, Korean and
/// Thai are matched by characters and their pairs. A query's first 2,000 bytes count.
///
/// ```
/// use picoflow::knowledge::{Document, Library, Retriever};
///
/// # #[tokio::main] async fn main() -> picoflow::Result<()> {
/// let library = Library::new();
/// library.put([Document::text("returns", "You can return anything within 30 days.")]).await?;
/// library.tenant("north").put([Document::text("parking", "Park behind the shop.")]).await?;
///
/// let hits = library.search("Where is the parking?", Some("north"), 5).await?;
/// assert_eq!(hits[0].source.id(), "parking");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Library {
    index: Arc<dyn Index>,
    /// Where it loads to.
    collection: Collection,
    embedding: Option<Arc<Embedding>>,
    links: Option<Links>,
}

/// What a [`Library`] made of some documents. Each problem is also logged as a warning.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Loaded {
    /// How many documents were read.
    pub documents: usize,
    /// How many passages those have.
    pub passages: usize,
    /// How many passages were new to the embedder.
    pub embedded: usize,
    /// The id of each document that could not be read, with the cause. It keeps any passages that it had.
    pub failures: Vec<(String, String)>,
    /// Why some passages have no vector. Words still find those, and the next load asks for them again.
    pub embedder_error: Option<ProviderError>,
}

impl Library {
    /// An empty one, in this process's memory.
    pub fn new() -> Self {
        Self::on(MemoryIndex::default())
    }

    /// One that all replicas share, in tables of its own. The server needs pgvector 0.8, and the URL is as for the
    /// [store](crate::store::PostgresStore::connect). It needs the feature `postgres`.
    #[cfg(feature = "postgres")]
    pub async fn postgres(url: &str) -> Result<Self> {
        super::postgres::PostgresIndex::connect(url)
            .await
            .map(Self::on)
    }

    /// Has it search by vectors too. Set this before you load. While the embedder fails, or takes more than 3 s for a
    /// question, words alone answer.
    #[must_use]
    pub fn embedder(mut self, embedder: impl Embedder) -> Self {
        self.embedding = Some(Arc::new(Embedding::new(embedder)));
        self
    }

    /// Makes a link of its id for each document that names none.
    #[must_use]
    pub fn links(mut self, link_of: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.links = Some(Arc::new(link_of));
        self
    }

    /// The same library, to load documents that only this [tenant](crate::Turn::tenant) finds.
    #[must_use]
    pub fn tenant(&self, tenant: impl Into<String>) -> Self {
        Self {
            collection: Some(tenant.into()),
            ..self.clone()
        }
    }

    /// Loads the Markdown, HTML and text files in and below a folder, but for hidden ones. A file's id is its path in the folder.
    ///
    /// Loading the same `path` again replaces what it had, in one step, and forgets the files that have gone.
    pub async fn load_folder(&self, path: impl AsRef<Path>) -> Result<Loaded> {
        let path: PathBuf = path.as_ref().components().collect();
        let library = self.clone();
        let (change, loaded) = spawn_blocking(move || -> Result<_> {
            let unreadable =
                |cause| format!("The folder '{}' cannot be read: {cause}", path.display());
            let files = folder::read(&path).map_err(unreadable)?;
            let (mut change, loaded) = library.split(&path.to_string_lossy(), files);
            change.replaces =
                Replaces::AllBut(loaded.failures.iter().map(|(id, _)| id.clone()).collect());
            Ok((change, loaded))
        })
        .await??;
        self.apply(change, loaded).await
    }

    /// Adds documents, in one step. Each replaces any that was put with its id.
    pub async fn put(&self, documents: impl IntoIterator<Item = Document>) -> Result<Loaded> {
        let (documents, library) = (documents.into_iter().map(Ok).collect(), self.clone());
        let (change, loaded) = spawn_blocking(move || library.split("", documents)).await?;
        self.apply(change, loaded).await
    }

    /// Removes a document that was [put](Self::put). There need not be one.
    pub async fn remove(&self, id: &str) -> Result<()> {
        let (mut change, _) = self.split("", Vec::new());
        change.replaces = Replaces::Only([id.into()].into());
        self.index.apply(change).await
    }

    fn on(index: impl Index + 'static) -> Self {
        Self {
            index: Arc::new(index),
            collection: None,
            embedding: None,
            links: None,
        }
    }

    /// The change replaces the documents that could be read.
    fn split(
        &self,
        folder: &str,
        documents: Vec<Result<Document, (String, String)>>,
    ) -> (Change, Loaded) {
        let folder = Arc::from(folder);
        let (mut loaded, mut ids, mut passages) = (Loaded::default(), HashSet::new(), Vec::new());
        for document in documents {
            let split = document.and_then(|document| {
                let id = document.id.clone();
                if ids.contains(&id) {
                    return Err((id, "an earlier document has its id".into()));
                }
                let link_of = |id: &str| Some(self.links.as_ref()?(id));
                document.split(link_of).map_err(|cause| (id, cause))
            });
            match split {
                Ok((source, texts)) => {
                    let language = Language::of(&titled(&source, &texts.join("\n")));
                    ids.insert(source.id().to_owned());
                    let source = Arc::new(source);
                    let passage = |text| Passage::new(&folder, &source, text, language);
                    passages.extend(texts.into_iter().map(passage));
                }
                Err(failure) => loaded.failures.push(failure),
            }
        }
        let mut keys = HashSet::new();
        passages.retain(|passage| keys.insert(passage.key));
        (loaded.documents, loaded.passages) = (ids.len(), passages.len());
        let change = Change {
            collection: self.collection.clone(),
            folder,
            replaces: Replaces::Only(ids),
            passages,
        };
        (change, loaded)
    }

    async fn apply(&self, change: Change, mut loaded: Loaded) -> Result<Loaded> {
        self.index.apply(change).await?;
        if let Some(embedding) = &self.embedding {
            embedding
                .catch_up(&*self.index, &self.collection, &mut loaded)
                .await?;
        }
        for (id, cause) in &loaded.failures {
            tracing::warn!(document = id, cause, "a document was not loaded");
        }
        if let Some(error) = &loaded.embedder_error {
            tracing::warn!(%error, "some passages have no vector");
        }
        Ok(loaded)
    }
}

impl Retriever for Library {
    async fn search(&self, query: &str, tenant: Option<&str>, limit: usize) -> Result<Vec<Hit>> {
        let query = query[..query.floor_char_boundary(QUERY_BYTES)].trim();
        let collections =
            Vec::from_iter([None].into_iter().chain(tenant.map(|it| Some(it.into()))));
        let words = Query::Words(query.into());
        let found = match self.embedding.as_ref().filter(|_| !query.is_empty()) {
            None => self.index.search(&collections, words, limit).await?,
            Some(embedding) => {
                let depth = limit.max(CANDIDATES);
                let by_words = self.index.search(&collections, words, depth);
                let by_vector = async {
                    match embedding.of_query(query, tenant).await {
                        Some(vector) => self.index.search(&collections, vector, depth).await,
                        None => Ok(Vec::new()),
                    }
                };
                let (by_words, by_vector) = join(by_words, by_vector).await;
                fuse([by_words?, by_vector?], limit)
            }
        };
        Ok(found.into_iter().map(|(_, hit)| hit).collect())
    }
}

/// Scales the scores of each ranking from 0 to 1, and takes their mean. Unlike ranks, those keep how far a hit leads.
fn fuse(rankings: [Hits; 2], limit: usize) -> Hits {
    let mut fused = HashMap::<Key, Hit>::new();
    for ranking in rankings {
        let [best, worst] =
            [ranking.first(), ranking.last()].map(|it| it.map_or(0.0, |(_, hit)| hit.score));
        for (key, hit) in ranking {
            let scaled = if best > worst {
                (hit.score - worst) / (best - worst)
            } else {
                1.0
            };
            fused.entry(key).or_insert(Hit { score: 0.0, ..hit }).score += scaled / 2.0;
        }
    }
    let mut fused = fused.into_iter().collect();
    keep_best(&mut fused, |hit: &Hit| hit.score, limit);
    fused
}

impl Default for Library {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library")
            .field("tenant", &self.collection)
            .finish_non_exhaustive()
    }
}
