use std::cmp::Reverse;
use std::ops::Range;

use regex::Regex;

use super::reading::Reading;
use super::{Input, Setup, cards};
use crate::{Cx, Error, Message, Middleware, Result};

/// Replaces parts of [all text from outside](Middleware::redact). Add it to an engine or a flow.
///
/// Every rule is matched against the original text, and matches that overlap are replaced as one.
/// Digits, letters and separators count in any script or width, and `\b` also holds beside a script that
/// is written without spaces.
///
/// A text file that cannot be decoded cannot be searched, and is refused. Images and PDFs pass as they are.
///
/// On a step, it only keeps what it replaces from that step's memory. In a signal, send a long reference as a number,
/// which is left alone. Arguments of `approve_with` that would be redacted are refused.
///
/// ```
/// use picoflow::middleware::Redact;
///
/// let redact = Redact::new().card_numbers().pattern(r"(?i)\bPIN\W*\d{4,6}\b", "[PIN]");
/// assert_eq!(redact.apply("Pin: 1234, card 4111 1111 1111 1111")?, "[PIN], card [card number]");
/// # Ok::<(), picoflow::HookError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Redact {
    rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
enum Rule {
    CardNumbers,
    Pattern(Result<Regex, regex::Error>, String),
}

struct Match<'a> {
    range: Range<usize>,
    replacement: &'a str,
}

impl Rule {
    fn matches<'a>(&'a self, reading: &Reading<'_>) -> Vec<Match<'a>> {
        let (ranges, replacement) = match self {
            Self::CardNumbers => (cards::find(reading.text()), "[card number]"),
            Self::Pattern(Ok(pattern), replacement) => {
                let found = pattern.find_iter(reading.text());
                (found.map(|it| it.range()).collect(), &**replacement)
            }
            Self::Pattern(Err(_), _) => return Vec::new(),
        };
        let in_original = |range| Match {
            range: reading.in_original(range),
            replacement,
        };
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        ranges.map(in_original).collect()
    }
}

impl Redact {
    /// One with no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces each match of a [regular expression](https://docs.rs/regex/1/regex/#syntax) with
    /// exactly `replacement`. One that is invalid fails when the engine is built.
    pub fn pattern(mut self, pattern: &str, replacement: impl Into<String>) -> Self {
        self.rules
            .push(Rule::Pattern(Regex::new(pattern), replacement.into()));
        self
    }

    /// Replaces 13 to 19 digits that pass the Luhn check, however they are grouped, with
    /// `[card number]`. About one in ten other numbers of that length passes it too.
    pub fn card_numbers(mut self) -> Self {
        self.rules.push(Rule::CardNumbers);
        self
    }

    /// Redacts any text, such as a tool's result.
    pub fn apply(&self, text: &str) -> Result<String> {
        self.check()?;
        Ok(self.redact(text.into()))
    }

    fn check(&self) -> Result<()> {
        self.rules.iter().try_for_each(|rule| match rule {
            Rule::Pattern(Err(invalid), _) => Err(invalid.clone().into()),
            _ => Ok(()),
        })
    }

    /// In the order of the text. Of those that overlap, the longest gives the replacement.
    fn matches(&self, text: &str) -> Vec<Match<'_>> {
        let mut all = Vec::new();
        for reading in Reading::all_of(text) {
            all.extend(self.rules.iter().flat_map(|rule| rule.matches(&reading)));
        }
        all.sort_by_key(|found| (found.range.start, Reverse(found.range.end)));

        let mut joined: Vec<Match<'_>> = Vec::new();
        for next in all {
            match joined.last_mut() {
                Some(last) if next.range.start < last.range.end => {
                    if next.range.len() > last.range.len() {
                        last.replacement = next.replacement;
                    }
                    last.range.end = last.range.end.max(next.range.end);
                }
                _ => joined.push(next),
            }
        }
        joined
    }
}

impl Middleware for Redact {
    fn redact(&self, text: String) -> String {
        let mut kept = String::new();
        let mut end = 0;
        for Match { range, replacement } in self.matches(&text) {
            kept.extend([&text[end..range.start], replacement]);
            end = range.end;
        }
        kept + &text[end..]
    }

    async fn on_input(&self, _cx: &mut Cx, message: Message) -> Result<Input> {
        let mut files = message.attachments().iter();
        match files.find_map(|file| file.text()?.err()) {
            Some(unreadable) => Err(Error::refused(unreadable.to_string()).into()),
            None => Ok(Input::Pass(message)),
        }
    }

    fn validate(&self, _: &Setup<'_>) -> Result<()> {
        self.check()
    }
}
