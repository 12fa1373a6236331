//! Makes a module of each page's Rust blocks, so that a sample can build on those above it.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

fn main() -> Result<(), Box<dyn Error>> {
    // `tests/last-release` names another checkout.
    println!("cargo::rerun-if-env-changed=PICOFLOW_MANUAL");
    let root = PathBuf::from(env::var_os("PICOFLOW_MANUAL").unwrap_or("../..".into()));
    let outside_docs = [
        "README.md",
        "CHANGELOG.md",
        "examples/airline/README.md",
        "tests/README.md",
    ];
    let mut pages = Vec::from(outside_docs.map(|page| root.join(page)));
    pages.retain(|page| page.exists());
    println!("cargo::rerun-if-changed={}", root.join("docs").display());
    for page in &pages {
        println!("cargo::rerun-if-changed={}", page.display());
    }
    for entry in fs::read_dir(root.join("docs"))? {
        pages.extend(
            Some(entry?.path()).filter(|path| path.extension().is_some_and(|kind| kind == "md")),
        );
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut source = String::new();
    let mut links = Vec::new();
    for page in &pages {
        let name = page.strip_prefix(&root)?.with_extension("");
        let name = name
            .to_string_lossy()
            .to_lowercase()
            .replace(['-', '/', '\\'], "_");
        writeln!(source, "mod {name}_page {{")?;
        let text = fs::read_to_string(page)?;
        let (mut is_rust, mut prompt_file) = (false, None);
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    is_rust = language.starts_with("rust");
                    prompt_file = language
                        .strip_prefix("markdown ")
                        .map(|name| out.join(name));
                }
                Event::End(TagEnd::CodeBlock) => (is_rust, prompt_file) = (false, None),
                Event::Text(prompt) if let Some(file) = &prompt_file => fs::write(file, &*prompt)?,
                Event::Text(code) if is_rust => source += &code,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains("://") =>
                {
                    links.push((page, dest_url.into_string()));
                }
                _ => {}
            }
        }
        writeln!(source, "}}")?;
    }
    writeln!(source, "const LINKS: &[(&str, &str)] = &{links:?};")?;
    Ok(fs::write(out.join("pages.rs"), source)?)
}
