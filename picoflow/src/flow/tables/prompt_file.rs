//! The text of a prompt's file, whose placeholders are checked during constant evaluation.

use std::fmt::{Display, Write};

use super::const_panic::fail;

/// Reads a prompt from a file at compile time, and fills in each `{{placeholder}}`. It gives a `String`.
///
/// The path is relative to the source file, as that of [`include_str!`] is. A value is anything that can be displayed,
/// and `name` alone is short for `name = name`. A placeholder with no value fails to compile, and so does a value with
/// no placeholder. Other braces, such as those of JSON, are text. So is all of a value, even if it looks like a placeholder.
///
/// The file is UTF-8. A byte order mark, Windows' line ends and white space around the text make no difference.
///
/// ```
/// // The file says: Greet {{name}}, who has {{nights}} nights booked.
/// let name = "Ada";
/// let prompt = picoflow::prompt!("greet.md", name, nights = 1 + 2);
/// assert_eq!(prompt, "Greet Ada, who has 3 nights booked.");
/// ```
#[macro_export]
macro_rules! prompt {
    ($path:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        const _: () = $crate::__private::PromptFile(::core::include_str!($path))
            .check($path, &[$(::core::stringify!($name)),*]);
        $crate::__private::PromptFile(::core::include_str!($path))
            .fill(&[$((::core::stringify!($name), &$crate::prompt!(@value $name $($value)?))),*])
    }};
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}

#[derive(Clone, Copy, Debug)]
pub struct PromptFile(pub &'static str);

/// A text, cut at its first placeholder.
struct Cut {
    before: &'static str,
    name: &'static str,
    after: PromptFile,
}

impl PromptFile {
    #[track_caller]
    pub const fn check<const VALUES: usize>(self, path: &str, names: &[&str; VALUES]) {
        let mut is_used = [false; VALUES];
        let mut rest = self;
        while let Some(Cut { name, after, .. }) = rest.cut() {
            let mut index = 0;
            while index < VALUES && !is_same(names[index].as_bytes(), name.as_bytes()) {
                index += 1;
            }
            if index == VALUES {
                fail(&[
                    "'",
                    path,
                    "' has the placeholder {{",
                    name,
                    "}}, which is given no value",
                ]);
            }
            is_used[index] = true;
            rest = after;
        }
        let mut index = 0;
        while index < VALUES {
            if !is_used[index] {
                fail(&[
                    "'",
                    path,
                    "' has no placeholder {{",
                    names[index],
                    "}} for that value",
                ]);
            }
            index += 1;
        }
    }

    pub fn fill(self, values: &[(&str, &dyn Display)]) -> String {
        let mut prompt = String::new();
        let mut rest = Self(self.0.trim_start_matches('\u{feff}').trim());
        while let Some(cut) = rest.cut() {
            prompt += &cut.before.replace("\r\n", "\n");
            let given = values.iter().find(|(name, _)| *name == cut.name);
            let (_, value) = given.expect("`check` has found it");
            write!(prompt, "{value}").expect("a `Display` fails only if its writer does");
            rest = cut.after;
        }
        prompt + &rest.0.replace("\r\n", "\n")
    }

    /// Any words in double braces count, so that `{{first name}}` is an error, and is not sent to a model.
    const fn cut(self) -> Option<Cut> {
        let mut rest = self.0.as_bytes();
        while let [first, after_first @ ..] = rest {
            if let (b'{', [b'{', inside @ ..]) = (*first, after_first)
                && let Some(length) = length_of_words(inside)
            {
                let (before, from_braces) = self.0.split_at(self.0.len() - rest.len());
                let (name, from_end) = from_braces.split_at(2).1.split_at(length);
                return Some(Cut {
                    before,
                    name: name.trim_ascii(),
                    after: Self(from_end.split_at(2).1),
                });
            }
            rest = after_first;
        }
        None
    }
}

/// `None` unless there are some, and `}}` follows them.
const fn length_of_words(text: &[u8]) -> Option<usize> {
    let mut rest = text;
    while let [first, later @ ..] = rest
        && !matches!(first, b'{' | b'}' | b'"' | b'\n')
    {
        rest = later;
    }
    match rest {
        [b'}', b'}', ..] if rest.len() < text.len() => Some(text.len() - rest.len()),
        _ => None,
    }
}

const fn is_same(left: &[u8], right: &[u8]) -> bool {
    match (left, right) {
        ([one, left @ ..], [other, right @ ..]) => *one == *other && is_same(left, right),
        (left, right) => left.is_empty() && right.is_empty(),
    }
}
