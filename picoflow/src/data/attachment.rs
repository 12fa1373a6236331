use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use base64::alphabet;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use encoding_rs::{Encoding, UTF_8};
use mime_guess::Mime;
use serde::{Deserialize, Serialize, Serializer};

use super::fingerprint;
use crate::error::{Error, ErrorCode};

/// An image or a file in a [`Message`](crate::Message). A session's document has its bytes as base64.
///
/// Text, CSV, JSON, XML and YAML files go to the model as text. They are UTF-8, unless a byte order mark or the media
/// type's `charset` says otherwise. If the media type is vague, as `application/octet-stream` is, the file's name
/// decides. A file that the provider's API cannot take fails the turn with `FILE_REFUSED`.
///
/// | API | Takes, besides text |
/// |---|---|
/// | Chat Completions | Images and PDF |
/// | Responses | All but audio and video |
/// | Anthropic | GIF, JPEG, PNG, WebP and PDF |
/// | Gemini | Images, audio, video and PDF |
///
/// Of images, OpenAI's own servers and Azure take only GIF, JPEG, PNG and WebP.
///
/// ```
/// use picoflow::{Attachment, Message};
///
/// let invoice = Attachment::new("application/pdf", b"%PDF-1.7".as_slice()).with_name("may.pdf");
/// let message = Message::user("What do I owe?").with_attachment(invoice);
/// assert_eq!(message.attachments()[0].name(), Some("may.pdf"));
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "Encoded")]
pub struct Attachment {
    media_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(serialize_with = "to_base64")]
    data: Arc<Content>,
}

/// Shared by an attachment's clones, so that a large file is hashed once.
struct Content {
    bytes: Arc<[u8]>,
    fingerprint: OnceLock<u128>,
}

impl Content {
    fn new(bytes: Arc<[u8]>) -> Arc<Self> {
        Arc::new(Self {
            bytes,
            fingerprint: OnceLock::new(),
        })
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Eq for Content {}

impl Attachment {
    /// Bytes of the given media type, such as `image/png`.
    pub fn new(media_type: impl Into<String>, data: impl Into<Arc<[u8]>>) -> Self {
        Self {
            media_type: media_type.into(),
            name: None,
            data: Content::new(data.into()),
        }
    }

    /// Sets the file name that the model is shown.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The media type.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The file name.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The content.
    pub fn data(&self) -> &[u8] {
        &self.data.bytes
    }

    pub(crate) fn share_data(&self) -> Arc<[u8]> {
        Arc::clone(&self.data.bytes)
    }

    /// Of the content alone.
    pub(crate) fn fingerprint(&self) -> u128 {
        *self
            .data
            .fingerprint
            .get_or_init(|| fingerprint(&[self.data()]))
    }

    pub(super) fn with_known_fingerprint(self, known: u128) -> Self {
        self.data.fingerprint.get_or_init(|| known);
        self
    }

    /// The content as a `data:` URL, which is how most providers take it.
    pub fn to_data_url(&self) -> String {
        format!(
            "data:{};base64,{}",
            self.media_type,
            BASE64_STANDARD.encode(self.data())
        )
    }

    /// The media type without its parameters. Browsers and Windows send a vague or wrong one for
    /// many files, and then the name decides.
    pub(crate) fn essence(&self) -> String {
        let stated = self
            .media_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase();
        match &*stated {
            "image/jpg" => "image/jpeg".into(),
            "application/csv" => "text/csv".into(),
            "" | "application/octet-stream" | "application/vnd.ms-excel" => {
                let by_name = self
                    .name()
                    .and_then(|name| mime_guess::from_path(name).first_raw());
                by_name.map_or(stated, Into::into)
            }
            _ => stated,
        }
    }

    /// The content of a text file: `text/*`, JSON, XML or YAML. Any other file gives `None`.
    ///
    /// Its byte order mark names the encoding, or else its media type's `charset`, or else it is UTF-8.
    /// A file that is not in that encoding is [`FileRefused`](ErrorCode::FileRefused).
    pub fn text(&self) -> Option<Result<Cow<'_, str>, Error>> {
        let essence = self.essence();
        let is_text = essence.starts_with("text/")
            || ["json", "xml", "yaml"]
                .iter()
                .any(|format| essence.ends_with(format));
        is_text.then(|| self.decode())
    }

    fn decode(&self) -> Result<Cow<'_, str>, Error> {
        let (text, encoding, is_malformed) = self.charset().unwrap_or(UTF_8).decode(self.data());
        // UTF-16 with no byte order mark is valid UTF-8, with a NUL beside each letter.
        if is_malformed || text.contains('\0') {
            let message = format!(
                "A text file is not in {}. Save it as UTF-8, or name its charset in its media type",
                encoding.name()
            );
            return Err(Error::new(ErrorCode::FileRefused, message));
        }
        Ok(text)
    }

    fn charset(&self) -> Option<&'static Encoding> {
        let media_type: Mime = self.media_type.parse().ok()?;
        Encoding::for_label(media_type.get_param("charset")?.as_str().as_bytes())
    }

    /// A text file as a model is shown it.
    pub(crate) fn as_text(&self) -> Option<Result<String, Error>> {
        let introduce = |text| format!("Contents of {}:\n{text}", self.label());
        Some(self.text()?.map(introduce))
    }

    pub(super) fn map_text(&mut self, rewrite: &mut impl FnMut(&str) -> String) {
        // The content first, since the name may be what says that it is text.
        let text = self.text().and_then(Result::ok);
        let changed = text.and_then(|text| Some(rewrite(&text)).filter(|new| *new != text));
        if let Some(changed) = changed {
            // It is UTF-8 now, whatever charset the media type named.
            self.media_type = self.essence();
            self.data = Content::new(changed.into_bytes().into());
        }
        self.name = self.name.as_deref().map(rewrite);
    }

    pub(crate) fn label(&self) -> &str {
        self.name().unwrap_or("attachment")
    }

    pub(crate) fn stored_bytes(&self) -> usize {
        self.media_type.len() + self.name().map_or(0, str::len) + self.data().len().div_ceil(3) * 4
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment")
            .field("media_type", &self.media_type)
            .field("name", &self.name)
            .field("bytes", &self.data().len())
            .finish()
    }
}

fn to_base64<S: Serializer>(data: &Content, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(&data.bytes))
}

const ANY_PADDING: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// An attachment as a session stores it, or as a client sends it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Encoded {
    media_type: Option<String>,
    name: Option<String>,
    data: String,
}

impl TryFrom<Encoded> for Attachment {
    type Error = String;

    fn try_from(encoded: Encoded) -> Result<Self, String> {
        let mut data = encoded.data;
        let label = encoded.name.as_deref().unwrap_or("attachment");
        // The `base64` command and MIME encoders wrap their lines.
        if data.contains('\n') {
            data.retain(|character| !character.is_ascii_whitespace());
        }
        let url = data
            .strip_prefix("data:")
            .and_then(|url| url.split_once(";base64,"));
        let base64 = url.map_or(&*data, |(_, base64)| base64);
        let bytes = ANY_PADDING
            .decode(base64)
            .map_err(|cause| format!("'{label}' is not base64: {cause}"))?;
        let media_type = encoded
            .media_type
            .or(url.map(|(media_type, _)| media_type.into()));
        let media_type = media_type.ok_or_else(|| format!("'{label}' has no `mediaType`"))?;
        Ok(Self {
            media_type,
            name: encoded.name,
            data: Content::new(bytes.into()),
        })
    }
}
