//! Serves what users uploaded, so that none of it can run in a page.

use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::api::Shared;
use super::caller::Identified;
use super::failure::Failure;
use super::wire::{Envelope, common_headers, required_session};
use crate::journal::{Fact, Journal};
use crate::{Attachment, Error, ErrorCode, SessionId};

/// The types that a browser only draws. SVG, HTML and PDF can hold scripts.
const PICTURES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
/// No file system takes more, and proxies refuse a long header.
const NAME_BYTES: usize = 255;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FileRequest {
    /// It wins over the header, which keeps the id out of access logs.
    session: Option<String>,
    /// The number of the message.
    entry: u64,
    /// Which of its files, from 0.
    #[serde(default)]
    index: usize,
}

pub(super) type FileQuery = Result<Query<FileRequest>, QueryRejection>;

/// Returns a file of a transcript. A PNG, JPEG, GIF or WebP is a picture, and any other a download.
#[utoipa::path(
    get, path = "/ai/file",
    params(FileRequest, ("CHAT_SESSION_ID" = Option<String>, Header)),
    responses((status = 200, content_type = "*/*"), (status = "default", body = Envelope)),
)]
pub(super) async fn file(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    request: FileQuery,
) -> Result<Response, Failure> {
    let transcript_of = |session| caller.transcript(&api.engine, session);
    content(transcript_of, &headers, request).await
}

/// `journal_of` decides whose sessions may be read, and how much of them.
pub(super) async fn content(
    journal_of: impl FnOnce(SessionId) -> Journal,
    headers: &HeaderMap,
    request: FileQuery,
) -> Result<Response, Failure> {
    let Query(request) = request?;
    let session = required_session(request.session.as_deref(), headers)?;
    let journal = journal_of(session);
    let entry = journal.entry(request.entry).await?;
    let named = match entry.fact() {
        Fact::Said { files, .. } => files.get(request.index),
        _ => None,
    };
    let absent = || Error::new(ErrorCode::EntryNotFound, "The entry has no such file");
    let file = journal.file(named.ok_or_else(absent)?).await?;
    let content = Bytes::from_owner(file.share_data());
    Ok((common_headers(Some(session)), describe(&file), content).into_response())
}

fn describe(file: &Attachment) -> [(HeaderName, String); 2] {
    let essence = file.essence();
    let (media_type, disposition) = match PICTURES.contains(&&*essence) {
        true => (essence, "inline"),
        false => ("application/octet-stream".into(), "attachment"),
    };
    let name = file.name().unwrap_or("file");
    let name = utf8_percent_encode(&name[..name.floor_char_boundary(NAME_BYTES)], ESCAPED);
    let disposition = format!("{disposition}; filename*=UTF-8''{name}");
    [
        (CONTENT_TYPE, media_type),
        (CONTENT_DISPOSITION, disposition),
    ]
}
