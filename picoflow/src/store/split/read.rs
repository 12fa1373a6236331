//! Puts a document together, and shows any damage to its rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::Layout;
use super::parts::{Body, FOR_SENDERS, Part};
use crate::data::{Contents, SessionId, checksum, fingerprint};
use crate::document::{Document, Manifest, Packed, unreadable};
use crate::error::{BoxError, Error, ErrorCode};
use crate::json;
use crate::store::{Head, Rows, Shelf, Store, StoreError};

/// A reader holds no lease, so saves may come between its head and its parts.
const READ_ATTEMPTS: usize = 16;

/// A stored session, whole.
pub(crate) struct Loaded {
    pub document: Box<Document>,
    pub layout: Layout,
}

/// The head, joined with any parts.
pub(in crate::store) async fn load_whole(
    store: &impl Store,
    id: SessionId,
) -> Result<Option<String>, StoreError> {
    let Some(Head::Document(head)) = store.head(id, None).await? else {
        return Ok(None);
    };
    // Any other text is the caller's own, and need not even be JSON.
    let is_split = head.contains(r#""parts":"#)
        && Document::decode_head(id, &head).is_ok_and(|document| document.parts.is_some());
    if !is_split {
        return Ok(Some(head));
    }
    let loaded = Box::pin(Loaded::join(store, id, head)).await;
    loaded
        .and_then(|loaded| loaded.map(|loaded| loaded.document.to_json()).transpose())
        .map_err(StoreError::backend)
}

/// As little as shows a session's header.
pub(crate) async fn head_of(store: &impl Store, id: SessionId) -> Result<Option<String>, Error> {
    Ok(store.head(id, None).await?.and_then(Head::into_document))
}

pub(crate) enum Blob {
    Found(Arc<[u8]>),
    Expired,
    Missing,
}

/// A file or text, which its key vouches for.
pub(crate) async fn blob(
    store: &impl Store,
    id: SessionId,
    shelf: Shelf,
    key: u128,
) -> Result<Blob, Error> {
    match store.rows(id, shelf, key..=key, 1).await?.remove(&key) {
        Some(body) if fingerprint(&[&body]) == key => Ok(Blob::Found(body)),
        Some(body) if body.is_empty() && shelf == Shelf::TraceTexts => Ok(Blob::Expired),
        Some(_) => Err(unreadable(id, "a file or text is damaged")),
        None => Ok(Blob::Missing),
    }
}

/// A document whose signals and states are whole. Its other lists may lack their older items.
pub(crate) async fn read_for_sender(
    store: &impl Store,
    id: SessionId,
) -> Result<Option<Box<Document>>, Error> {
    let Some(head) = head_of(store, id).await? else {
        return Ok(None);
    };
    let mut loaded = Loaded::of_head(id, &head)?;
    let parts = loaded.document.senders_parts;
    if parts.is_some() == loaded.document.parts.is_some()
        && loaded.add_parts(store, parts, FOR_SENDERS).await.is_ok()
    {
        return Ok(Some(loaded.document));
    }
    // It tells damage from a save that came in between.
    Ok(Loaded::join(store, id, head).await?.map(|it| it.document))
}

impl Loaded {
    pub async fn read(store: &impl Store, id: SessionId) -> Result<Option<Self>, Error> {
        match head_of(store, id).await? {
            Some(head) => Box::pin(Self::join(store, id, head)).await,
            None => Ok(None),
        }
    }

    /// Reads the parts that `head` names. `None` if the session is deleted meanwhile.
    pub async fn join(
        store: &impl Store,
        id: SessionId,
        mut head: String,
    ) -> Result<Option<Self>, Error> {
        for _ in 0..READ_ATTEMPTS {
            let mut loaded = Self::of_head(id, &head)?;
            let parts = loaded.document.parts;
            let Err(error) = loaded.add_parts(store, parts, 0).await else {
                return Ok(Some(loaded));
            };
            match head_of(store, id).await? {
                Some(newer) if newer != head => head = newer,
                Some(_) => return Err(error),
                None => return Ok(None),
            }
        }
        let message = format!("Session {id} was saved again each time that it was read");
        Err(Error::new(ErrorCode::SessionBusy, message))
    }

    fn of_head(id: SessionId, head: &str) -> Result<Self, Error> {
        Ok(Self {
            document: Box::new(Document::decode_head(id, head)?),
            layout: Layout {
                head_bytes: head.len(),
                ..Layout::default()
            },
        })
    }

    async fn add_parts(
        &mut self,
        store: &impl Store,
        manifest: Option<Manifest>,
        first_key: u128,
    ) -> Result<(), Error> {
        (self.document.parts, self.document.senders_parts) = (None, None);
        let Some(manifest) = manifest.filter(|manifest| manifest.count > 0) else {
            return Ok(());
        };
        let id = self.document.id;
        let corrupt = |cause: BoxError| unreadable(id, cause);
        let rows = store
            .rows(id, Shelf::Parts, first_key..=u128::MAX, u32::MAX)
            .await?;
        let bodies = bodies_of(&rows, manifest).map_err(corrupt)?;
        let mut packed = Packed::default();
        for body in &bodies {
            packed
                .0
                .entry(body.of.clone())
                .or_default()
                .extend(&body.items);
        }

        let contents = self
            .read_files(store, packed.files().map_err(corrupt)?)
            .await?;
        let mut filler = packed.with(&contents);
        self.document.visit_lists(&mut filler).map_err(corrupt)?;
        let mut unpacked = filler.finish().map_err(corrupt)?;

        for ((key, row), body) in rows.iter().zip(bodies) {
            let items = unpacked.get_mut(&body.of).into_iter().flatten();
            let (marks, files): (_, Vec<_>) = items
                .take(body.items.len())
                .map(|item| (item.mark, item.files))
                .unzip();
            let part = Part::new(*key, row, marks, files.concat());
            self.layout
                .lists
                .entry(body.of)
                .or_default()
                .push(part.into());
        }
        Ok(())
    }

    async fn read_files(
        &mut self,
        store: &impl Store,
        files: BTreeSet<u128>,
    ) -> Result<Contents, Error> {
        let mut contents = Contents::new();
        for file in files {
            for shelf in [Shelf::Files, Shelf::JournalFiles] {
                if let Blob::Found(content) = blob(store, self.document.id, shelf, file).await? {
                    contents.insert(file, content);
                    self.layout.files.insert(file, shelf);
                    break;
                }
            }
        }
        Ok(contents)
    }
}

fn bodies_of(rows: &Rows, manifest: Manifest) -> Result<Vec<Body<Vec<&RawValue>>>, BoxError> {
    let found = Manifest::of(rows.iter().map(|(key, body)| checksum(*key, body)));
    if found.count != manifest.count {
        return Err(format!(
            "it should have {} parts, and has {}",
            manifest.count, found.count
        )
        .into());
    }
    if found != manifest {
        return Err("one of its parts is damaged".into());
    }
    rows.values()
        .map(|body| json::strictly(str::from_utf8(body)?))
        .collect()
}
