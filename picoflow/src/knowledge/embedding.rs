//! Asks a library's embedder, which may be slow or down.

use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::index::{Collection, Index, Query, Target, titled};
use super::library::Loaded;
use crate::Result;
use crate::provider::{Embedder, EmbeddingRequest, ProviderError, ProviderErrorKind};

/// The most that Hugging Face's server takes by default, and within every other's limit.
const BATCH: usize = 32;
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
/// After a failure, so that not each customer waits for the next.
const PAUSE: Duration = Duration::from_secs(30);

type Vectors = Result<Vec<Vec<f32>>, ProviderError>;

trait DynEmbedder: Send + Sync {
    fn embed_boxed<'a>(&'a self, request: EmbeddingRequest<'a>) -> BoxFuture<'a, Vectors>;
}

impl<E: Embedder> DynEmbedder for E {
    fn embed_boxed<'a>(&'a self, request: EmbeddingRequest<'a>) -> BoxFuture<'a, Vectors> {
        Box::pin(self.embed(request))
    }
}

pub(super) struct Embedding {
    model: String,
    embedder: Box<dyn DynEmbedder>,
    paused_until: Mutex<Option<Instant>>,
}

impl Embedding {
    pub fn new(embedder: impl Embedder) -> Self {
        Self {
            model: embedder.model().into(),
            embedder: Box::new(embedder),
            paused_until: Mutex::default(),
        }
    }

    /// `None` while the embedder is down.
    pub async fn of_query(&self, query: &str, tenant: Option<&str>) -> Option<Query> {
        if *self.paused_until.lock() > Some(Instant::now()) {
            return None;
        }
        let request = EmbeddingRequest {
            texts: &[query.into()],
            is_query: true,
            tenant,
        };
        let error = match self.attempt(request, QUERY_TIMEOUT).await {
            Ok(mut vectors) => {
                let model = self.model.clone();
                return vectors.pop().map(|vector| Query::Vector { model, vector });
            }
            Err(error) => error,
        };
        tracing::warn!(kind = ?error.kind(), "the embedder failed, so words alone are searched");
        // One question, or one tenant's key, must not take the vectors from all.
        if error.is_retryable() {
            *self.paused_until.lock() = Some(Instant::now() + PAUSE);
        }
        None
    }

    /// Embeds each of the collection's passages that has no vector.
    pub async fn catch_up(
        &self,
        index: &dyn Index,
        collection: &Collection,
        loaded: &mut Loaded,
    ) -> Result<()> {
        let target = Target {
            collection: collection.clone(),
            model: self.model.clone(),
        };
        let mut after = None;
        loop {
            let batch = index.unembedded(target.clone(), after, BATCH).await?;
            let Some((last, _)) = batch.last() else {
                return Ok(());
            };
            after = Some(*last);
            let texts = Vec::from_iter(batch.iter().map(|(_, hit)| titled(&hit.source, &hit.text)));
            let request = EmbeddingRequest {
                texts: &texts,
                is_query: false,
                tenant: collection.as_deref(),
            };
            match self.insist(request).await {
                Ok(vectors) => {
                    loaded.embedded += vectors.len();
                    let keyed = batch.iter().map(|(key, _)| *key).zip(vectors);
                    index.set_vectors(target.clone(), keyed.collect()).await?;
                }
                Err(error) => {
                    let is_of_batch = error.kind() == ProviderErrorKind::ContextOverflow;
                    loaded.embedder_error = Some(error);
                    if !is_of_batch {
                        return Ok(());
                    }
                }
            }
        }
    }

    async fn insist(&self, request: EmbeddingRequest<'_>) -> Vectors {
        for wait in RETRY_WAITS {
            match self.attempt(request, BATCH_TIMEOUT).await {
                Err(error) if error.is_retryable() => {
                    sleep(error.retry_after().unwrap_or(wait).min(LONGEST_WAIT)).await
                }
                done => return done,
            }
        }
        self.attempt(request, BATCH_TIMEOUT).await
    }

    async fn attempt(&self, request: EmbeddingRequest<'_>, limit: Duration) -> Vectors {
        let silent = |_| {
            ProviderError::new(
                ProviderErrorKind::Timeout,
                format!("no answer within {limit:?}"),
            )
        };
        let vectors = timeout(limit, self.embedder.embed_boxed(request))
            .await
            .map_err(silent)??;
        let is_usable = |vector: &Vec<f32>| {
            vector.len() == vectors[0].len()
                && vector.iter().all(|it| it.is_finite())
                && vector.iter().any(|it| *it != 0.0)
        };
        if vectors.len() != request.texts.len() || !vectors.iter().all(is_usable) {
            let message = "the embedder did not give one vector for each text, all of one length, finite and not zero";
            return Err(ProviderError::new(
                ProviderErrorKind::MalformedResponse,
                message,
            ));
        }
        Ok(vectors)
    }
}
