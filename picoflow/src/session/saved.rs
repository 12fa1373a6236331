use crate::document::Document;
use crate::journaling::Baseline;
use crate::store::Stamp;
use crate::store::split::{Layout, Loaded};

/// A session as its last save left it, for the next turn to start from.
pub(crate) struct Saved {
    pub document: Box<Document>,
    pub layout: Layout,
    /// What its journal adds up to, if this process made that save.
    pub baseline: Option<Baseline>,
    /// The version and the body of its customer's record, if that was read with its lease.
    pub customer: Option<Box<(u64, String)>>,
}

impl Saved {
    /// For a session that is not stored yet.
    pub fn new(document: Document) -> Self {
        Self::from(Loaded {
            document: Box::new(document),
            layout: Layout::default(),
        })
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::of_document(&self.document)
    }
}

impl From<Loaded> for Saved {
    fn from(Loaded { document, layout }: Loaded) -> Self {
        Self {
            document,
            layout,
            baseline: None,
            customer: None,
        }
    }
}
