//! What a session holds: messages, usage, diagnostics, and the document around them.

mod approval;
mod attachment;
mod content_type;
pub(crate) mod document;
pub(crate) mod history;
mod id;
mod message;
mod model;
mod records;
mod reply;
mod usage;

pub use approval::Approval;
pub use attachment::Attachment;
pub use content_type::ContentType;
pub(crate) use id::digest;
pub use id::{ApprovalId, SessionId};
pub use message::{Message, Role, ToolCall};
pub use model::Model;
pub use records::{Diagnostic, SequenceEntry, Status};
pub(crate) use records::{Timestamp, keep_newest};
pub use reply::Reply;
pub use usage::Usage;
