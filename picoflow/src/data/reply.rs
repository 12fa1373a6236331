use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Approval, ContentType, SessionId, Source};
use crate::error::{Error, ErrorCode};

/// How a turn, or a child, ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    pub text: String,
    pub content_type: ContentType,
    pub completed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(rename = "beside", default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<Box<ReplyExtras>>,
}

/// What a reply has besides its text. A model's history gets none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplyExtras {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// While a logic step's run can still fail, how many of the sources came before it.
    #[serde(
        rename = "sourcesBeforeRun",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub sources_before_run: Option<usize>,
}

impl ReplyExtras {
    /// A retry runs the step again, and its reply may rest on other sources.
    pub fn drop_sources_of_failed_run(&mut self) {
        if let Some(count) = self.sources_before_run.take() {
            self.sources.truncate(count);
        }
    }
}

impl Answer {
    pub fn data(&self) -> Option<&Value> {
        self.extras.as_ref()?.data.as_ref()
    }

    pub fn author(&self) -> Option<&str> {
        self.extras.as_ref()?.author.as_deref()
    }

    pub fn sources(&self) -> &[Source] {
        self.extras.as_ref().map_or(&[], |extras| &extras.sources)
    }

    pub fn is_silent(&self) -> bool {
        self.text.is_empty() && self.extras.is_none()
    }
}

/// What a turn answered. It is returned only after the session is saved.
///
/// ```
#[doc = include_str!("../doc_engine.txt")]
/// let reply = engine.run(Turn::new("Booking").message("Hello")).await?;
/// assert_eq!(reply.text(), "Your name?");
/// assert!(!reply.completed());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    session: SessionId,
    answer: Answer,
}

impl Reply {
    pub(crate) fn new(session: SessionId, answer: Answer) -> Self {
        Self { session, answer }
    }

    #[cfg(feature = "server")]
    pub(crate) fn answer(&self) -> &Answer {
        &self.answer
    }

    /// The text for the user.
    pub fn text(&self) -> &str {
        &self.answer.text
    }

    /// The media type of the text.
    pub fn content_type(&self) -> &ContentType {
        &self.answer.content_type
    }

    /// What a route attached with [`with_data`](crate::Route::with_data). Data that does not fit
    /// `T` is an error.
    pub fn data<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        self.answer.data().map(decode_data).transpose()
    }

    /// What the model wrote beside its tool calls, oldest first, if the flow
    /// [shows that](crate::FlowConfig::show_remarks). Show these before the text.
    pub fn remarks(&self) -> &[String] {
        let extras = self.answer.extras.as_ref();
        extras.map_or(&[], |extras| &extras.remarks)
    }

    /// The documents that the turn has [cited](crate::Cx::cite).
    pub fn sources(&self) -> &[Source] {
        self.answer.sources()
    }

    /// The person who [wrote it](crate::Route::with_author), if the assistant did not.
    pub fn author(&self) -> Option<&str> {
        self.answer.author()
    }

    /// Whether it has nothing to show: the step [waits](crate::wait), or a newer message of a
    /// [burst](crate::Bursts) gets the answer.
    pub fn is_silent(&self) -> bool {
        self.answer.is_silent()
    }

    /// The session to send the next turn to. It differs from the one that the turn named if that
    /// one could take no more turns.
    pub fn session(&self) -> SessionId {
        self.session
    }

    /// Whether the conversation is over.
    pub fn completed(&self) -> bool {
        self.answer.completed
    }

    /// The calls that wait for a person, if the turn stopped at a tool that needs approval.
    pub fn approval(&self) -> Option<&Approval> {
        self.answer.approval.as_ref()
    }
}

pub(crate) fn decode_data<T: DeserializeOwned>(data: &Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(data).map_err(|cause| {
        let wanted = std::any::type_name::<T>();
        let what = format_args!("The reply's data does not fit `{wanted}`");
        Error::caused_by(ErrorCode::InvalidData, what, cause)
    })
}
