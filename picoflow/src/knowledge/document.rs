use unicode_normalization::UnicodeNormalization;

use super::outline::Outline;
use super::{html, markdown};
use crate::Source;

pub(super) const DOCUMENT_BYTES: usize = 4 << 20;

/// A page for a [`Library`](super::Library), of at most 4 MiB. Its `id` is that of its [`Source`].
///
/// ```
/// use picoflow::knowledge::Document;
///
/// let hours = Document::markdown("hours", "# Opening hours\n\nWe open at nine.").link("https://example.com/hours");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Document {
    pub(super) id: String,
    format: Format,
    content: String,
    title: Option<String>,
    link: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Markdown,
    Html,
    Text,
}

impl Document {
    /// Its title is the `title` of its front matter, or else its first `#` heading. Its link is the `url` or `link` there.
    pub fn markdown(id: impl Into<String>, content: impl Into<String>) -> Self {
        Self::new(id.into(), Format::Markdown, content.into())
    }

    /// Its title is its `h1`, or else its `title`. Its link is the canonical one. Menus, scripts and what is
    /// outside its `main` are left out.
    pub fn html(id: impl Into<String>, content: impl Into<String>) -> Self {
        Self::new(id.into(), Format::Html, content.into())
    }

    /// Its title is its id, with no folder or extension.
    pub fn text(id: impl Into<String>, content: impl Into<String>) -> Self {
        Self::new(id.into(), Format::Text, content.into())
    }

    /// Sets the title, in place of its own.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Sets the [link](Source::with_link), in place of its own.
    pub fn link(mut self, link: impl Into<String>) -> Self {
        self.link = Some(link.into());
        self
    }

    pub(super) fn new(id: String, format: Format, content: String) -> Self {
        Self {
            id,
            format,
            content,
            title: None,
            link: None,
        }
    }

    /// Gives the text of each passage, or why it has none. `link_of` makes a link of an id, for one that has none.
    pub(super) fn split(
        self,
        link_of: impl Fn(&str) -> Option<String>,
    ) -> Result<(Source, Vec<String>), String> {
        if self.content.len() > DOCUMENT_BYTES {
            return Err(too_large());
        }
        let content = String::from_iter(self.content.nfc());
        // A no-break space slips in after a `#`, and Markdown would see no heading.
        let content = content
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace('\u{A0}', " ");
        let mut outline = Outline::default();
        match self.format {
            Format::Markdown => markdown::read(&content, &mut outline),
            Format::Html => html::read_page(&content, &mut outline),
            Format::Text => outline.add_plain(&content),
        }
        let title = self
            .title
            .or(outline.title())
            .unwrap_or_else(|| name_in(&self.id));
        let link = self
            .link
            .or(outline.link.take())
            .or_else(|| link_of(&self.id));
        let passages = outline.passages(&title);
        if passages.is_empty() {
            return Err("it has no text".into());
        }
        Ok((
            link.into_iter()
                .fold(Source::new(self.id, title), Source::with_link),
            passages,
        ))
    }
}

pub(super) fn too_large() -> String {
    format!("it is larger than {} MiB. Split it", DOCUMENT_BYTES >> 20)
}

fn name_in(id: &str) -> String {
    let name = std::path::Path::new(id).file_stem().unwrap_or_default();
    name.to_string_lossy().replace(['-', '_'], " ")
}
