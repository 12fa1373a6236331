//! Documents, their search, and answers with sources.

mod answers;
mod embedders;
mod files;
mod search;
mod sources;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use picoflow::knowledge::{Document, Hit, Library, Retriever};
use picoflow::provider::{Embedder, EmbeddingRequest, ProviderError};

use crate::support::*;

async fn search(library: &Library, query: &str) -> Vec<Hit> {
    library.search(query, None, 10).await.unwrap()
}

async fn ids(library: &Library, query: &str) -> Vec<String> {
    let hits = search(library, query).await;
    hits.iter().map(|hit| hit.source.id().into()).collect()
}

fn texts_of<const N: usize>(documents: [(&str, &str); N]) -> [Document; N] {
    documents.map(|(id, text)| Document::text(id, text).title("Help"))
}

/// It knows a few words that mean the same.
#[derive(Clone, Default)]
struct Meanings {
    name: &'static str,
    is_down: Arc<AtomicBool>,
    asked: Log,
}

impl Embedder for Meanings {
    fn model(&self) -> &str {
        self.name
    }

    async fn embed(&self, request: EmbeddingRequest<'_>) -> Result<Vec<Vec<f32>>, ProviderError> {
        request.texts.iter().for_each(|text| self.asked.push(text));
        if self.is_down.load(Relaxed) {
            return Err(outage().with_retry_after(std::time::Duration::ZERO));
        }
        let meanings = [
            ["car", "vehicle"],
            ["dog", "puppy"],
            ["price", "cost"],
            ["", ""],
        ];
        let vector = |text: &String| {
            meanings
                .map(|words| f32::from(words.iter().any(|it| text.contains(it))))
                .into()
        };
        Ok(request.texts.iter().map(vector).collect())
    }
}
