//! A user's message, as the parts that a provider can take.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::Api;
use crate::data::{Attachment, Message};
use crate::provider::{ProviderError, ProviderErrorKind};

/// A part of the user's turn.
pub enum Said<'a> {
    Text(Cow<'a, str>),
    File(File<'a>),
}

pub struct File<'a> {
    pub name: &'a str,
    pub media_type: String,
    pub base64: String,
}

impl File<'_> {
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// A file that cannot be sent is refused while it is new. Once another provider has answered it, a
/// note stands in, so that the session can go on.
pub(super) fn said<'a>(
    api: &impl Api,
    message: &'a Message,
    is_new: bool,
) -> Result<Vec<Said<'a>>, ProviderError> {
    let mut parts = Vec::new();
    if !message.text().trim().is_empty() {
        parts.push(Said::Text(message.text().into()));
    }
    for attachment in message.attachments() {
        parts.push(match file(api, attachment) {
            Ok(part) => part,
            Err(problem) if is_new => return Err(refusal(problem)),
            Err(problem) => Said::Text(format!("[A file is left out here: {problem}.]").into()),
        });
    }
    Ok(parts)
}

fn refusal(problem: String) -> ProviderError {
    let mut error = ProviderError::new(ProviderErrorKind::InvalidRequest, problem);
    error.is_about_file = true;
    error
}

/// Text files go as text, which every model takes.
fn file<'a>(api: &impl Api, attachment: &'a Attachment) -> Result<Said<'a>, String> {
    let name = attachment.label();
    let media_type = attachment.essence();
    match attachment.as_text() {
        Some(Ok(text)) => Ok(Said::Text(text.into())),
        Some(Err(cause)) => Err(format!("'{name}' cannot be read. {cause}")),
        None if api.takes_file(&media_type) => Ok(Said::File(File {
            name,
            media_type,
            base64: BASE64_STANDARD.encode(attachment.data()),
        })),
        None => Err(format!(
            "the file '{name}' is {media_type}, which this provider does not take"
        )),
    }
}
