#![cfg(test)]
#![allow(dead_code, reason = "a sample need not be called")]

use std::path::Path;

include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    assert!(!LINKS.is_empty());
    for (page, link) in LINKS {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() {
            page.into()
        } else {
            Path::new(page).with_file_name(file)
        };
        assert!(target.exists(), "{page} links to {link}");
        let is_heading = |line: &str| {
            line.starts_with('#')
                && line
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace('.', "")
                    == anchor
        };
        let has_heading = || {
            std::fs::read_to_string(&target)
                .unwrap()
                .lines()
                .any(is_heading)
        };
        assert!(anchor.is_empty() || has_heading(), "{page} links to {link}");
    }
}
