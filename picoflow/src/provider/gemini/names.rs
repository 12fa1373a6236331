//! A function's name must start with a letter or `_`, and a tool's need not.

/// A name that already starts with `_` before a digit gets one more, so that no two collide.
fn needs_prefix(name: &str) -> bool {
    name.trim_start_matches('_')
        .starts_with(|first: char| !first.is_ascii_alphabetic())
}

pub(super) fn escape(name: &str) -> String {
    if needs_prefix(name) {
        format!("_{name}")
    } else {
        name.into()
    }
}

pub(super) fn unescape(name: &str) -> &str {
    name.strip_prefix('_')
        .filter(|_| needs_prefix(name))
        .unwrap_or(name)
}
