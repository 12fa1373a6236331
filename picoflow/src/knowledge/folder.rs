//! Reads the files of a folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::document::{DOCUMENT_BYTES, Document, Format, too_large};

/// Formats that hold a business's text, and that it cannot read. Any other file is passed over, as a site's images are.
const UNREADABLE: [&str; 6] = ["pdf", "doc", "docx", "odt", "rtf", "pages"];

/// Each failure is a file's or a folder's id, with the cause.
pub(super) fn read(folder: &Path) -> io::Result<Vec<Result<Document, (String, String)>>> {
    // Without this, a folder that is missing would be one failure, and count as loaded.
    folder.read_dir()?;
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '~'])
    };
    let id_of = |path: &Path| {
        let parts = path.strip_prefix(folder).unwrap_or(path).iter();
        Vec::from_iter(parts.map(|it| it.to_string_lossy())).join("/")
    };
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut documents = Vec::new();
    for entry in entries.filter_entry(is_shown) {
        match entry {
            Ok(entry) if !entry.file_type().is_file() => {}
            Ok(entry) => documents.extend(read_file(entry.path(), id_of(entry.path()))),
            Err(cause) => {
                let told = match cause.io_error() {
                    Some(cause) => cause.to_string(),
                    None => "it links to a folder that holds it".into(),
                };
                documents.push(Err((id_of(cause.path().unwrap_or(folder)), told)));
            }
        }
    }
    Ok(documents)
}

/// `None` for a file that is passed over.
fn read_file(path: &Path, id: String) -> Option<Result<Document, (String, String)>> {
    let format = match &*path.extension()?.to_string_lossy().to_ascii_lowercase() {
        "md" | "markdown" | "mdx" => Format::Markdown,
        "html" | "htm" => Format::Html,
        "txt" | "text" => Format::Text,
        other if UNREADABLE.contains(&other) => {
            let cause = "it is not Markdown, HTML or text. Save it as one of those";
            return Some(Err((id, cause.into())));
        }
        _ => return None,
    };
    Some(match text_of(path) {
        Ok(text) => Ok(Document::new(id, format, text)),
        Err(cause) => Err((id, cause)),
    })
}

fn text_of(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| cause.to_string())? > DOCUMENT_BYTES {
        return Err(too_large());
    }
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 with no byte order mark is valid UTF-8, with a NUL beside each letter.
    match is_malformed || text.contains('\0') {
        true => Err(format!(
            "it is not in {}, or has a NUL. Save it as UTF-8",
            encoding.name()
        )),
        false => Ok(text.into()),
    }
}
