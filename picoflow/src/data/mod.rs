//! The values that a session holds: messages, models, usage and diagnostics.

mod approval;
mod attachment;
mod call_result;
mod content_type;
mod digest;
mod file;
mod message;
mod model;
mod packed;
mod records;
mod reply;
mod source;
mod usage;

pub use approval::Approval;
pub use attachment::Attachment;
pub use content_type::ContentType;
pub(crate) use digest::{checksum, digest, fingerprint, hex};
pub(crate) use file::Contents;
pub use file::File;
pub use message::{Message, Role, ToolCall};
pub use model::Model;
pub(crate) use packed::PackedMessage;
pub use records::{Diagnostic, SequenceEntry, Status};
pub(crate) use records::{Timestamp, is_default, millis};
pub use reply::Reply;
pub(crate) use reply::{Answer, ReplyExtras, decode_data};
pub use source::Source;
pub use usage::Usage;

pub use crate::id::{ApprovalId, SessionId, WorkId};
pub(crate) use call_result::{CallResult, MessageKind};
