//! Puts a document together, and shows any damage to its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::Layout;
use super::parts::{Body, Part};
use crate::data::{Contents, SessionId, checksum, fingerprint};
use crate::document::{Document, Manifest, Packed, unreadable};
use crate::error::{BoxError, Error, ErrorCode};
use crate::json;
use crate::store::{Head, Rows, Shelf, Shelves, Stamp, Store, StoreError};

/// A reader holds no lease, so saves may come between its head and its parts.
const READ_ATTEMPTS: usize = 16;

/// A stored session, whole.
pub(crate) struct Loaded {
    pub document: Box<Document>,
    pub layout: Layout,
}

pub(crate) enum Found {
    Unchanged,
    Loaded(Loaded),
}

/// What [`Store::load`] returns in a store with [`Shelves`]: the head, joined with any parts.
pub async fn load_whole(
    shelves: &dyn Shelves,
    id: SessionId,
) -> Result<Option<String>, StoreError> {
    let Some(Head::Document(head)) = shelves.head(id, None).await? else {
        return Ok(None);
    };
    // Any other text is the caller's own, and need not even be JSON.
    let is_split = head.contains(r#""parts":"#)
        && Document::decode_head(id, &head).is_ok_and(|document| document.parts.is_some());
    if !is_split {
        return Ok(Some(head));
    }
    let loaded = Box::pin(join(shelves, id, head)).await;
    loaded
        .and_then(|loaded| loaded.map(|loaded| loaded.document.to_json()).transpose())
        .map_err(StoreError::backend)
}

pub(crate) async fn load(
    store: &impl Store,
    id: SessionId,
    known: Option<Stamp>,
) -> Result<Option<Found>, Error> {
    let Some(shelves) = store.shelves() else {
        let json = store.load(id).await?;
        let decode = |json: String| Ok(Loaded::whole(Document::decode(id, &json)?, &json));
        return json.map(|json| decode(json).map(Found::Loaded)).transpose();
    };
    match shelves.head(id, known).await? {
        Some(Head::Document(head)) => {
            Ok(Box::pin(join(shelves, id, head)).await?.map(Found::Loaded))
        }
        Some(Head::Unchanged) => Ok(Some(Found::Unchanged)),
        None => Ok(None),
    }
}

/// As little as shows a session's header.
pub(crate) async fn head_of(store: &impl Store, id: SessionId) -> Result<Option<String>, Error> {
    match store.shelves() {
        Some(shelves) => Ok(shelves.head(id, None).await?.and_then(Head::into_document)),
        None => Ok(store.load(id).await?),
    }
}

pub(crate) enum Blob {
    Found(Arc<[u8]>),
    Expired,
    Missing,
}

/// A file or text, which its key vouches for.
pub(crate) async fn blob(
    shelves: &dyn Shelves,
    id: SessionId,
    shelf: Shelf,
    key: u128,
) -> Result<Blob, Error> {
    match shelves.rows(id, shelf, key..=key, 1).await?.remove(&key) {
        Some(body) if fingerprint(&[&body]) == key => Ok(Blob::Found(body)),
        Some(body) if body.is_empty() && shelf == Shelf::TraceTexts => Ok(Blob::Expired),
        Some(_) => Err(unreadable(id, "a file or text is damaged")),
        None => Ok(Blob::Missing),
    }
}

async fn join(
    shelves: &dyn Shelves,
    id: SessionId,
    mut head: String,
) -> Result<Option<Loaded>, Error> {
    for _ in 0..READ_ATTEMPTS {
        let mut loaded = Loaded::whole(Document::decode_head(id, &head)?, &head);
        let Err(error) = loaded.add_parts(shelves).await else {
            return Ok(Some(loaded));
        };
        match shelves.head(id, None).await?.and_then(Head::into_document) {
            Some(newer) if newer != head => head = newer,
            Some(_) => return Err(error),
            None => return Ok(None),
        }
    }
    let message = format!("Session {id} was saved again each time that it was read");
    Err(Error::new(ErrorCode::SessionBusy, message))
}

impl Loaded {
    /// Of a store that was asked for no known stamp.
    pub async fn read(store: &impl Store, id: SessionId) -> Result<Option<Self>, Error> {
        Ok(match load(store, id, None).await? {
            Some(Found::Loaded(loaded)) => Some(loaded),
            _ => None,
        })
    }

    fn whole(document: Document, head: &str) -> Self {
        Self {
            document: Box::new(document),
            layout: Layout {
                head_bytes: head.len(),
                ..Layout::default()
            },
        }
    }

    async fn add_parts(&mut self, shelves: &dyn Shelves) -> Result<(), Error> {
        let Some(manifest) = self.document.parts.take() else {
            return Ok(());
        };
        let id = self.document.id;
        let corrupt = |cause: BoxError| unreadable(id, cause);
        let rows = shelves
            .rows(id, Shelf::Parts, 0..=u128::MAX, u32::MAX)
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
            .read_files(shelves, packed.files().map_err(corrupt)?)
            .await?;
        let mut filler = packed.with(&contents);
        self.document.visit_lists(&mut filler).map_err(corrupt)?;
        let filled = filler.finish().map_err(corrupt)?.into_iter();
        let mut unpacked: BTreeMap<_, _> = filled
            .map(|(place, items)| (place, items.into_iter()))
            .collect();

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
        shelves: &dyn Shelves,
        files: BTreeSet<u128>,
    ) -> Result<Contents, Error> {
        let mut contents = Contents::new();
        for file in files {
            for shelf in [Shelf::Files, Shelf::JournalFiles] {
                if let Blob::Found(content) = blob(shelves, self.document.id, shelf, file).await? {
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
