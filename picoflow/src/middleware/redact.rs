use regex::{NoExpand, Regex};

use super::{Input, Setup, cards};
use crate::{Cx, Error, Message, Middleware, Result};

/// Replaces parts of what the user sends: the message, its text files, their names, and the reason
/// for a denial. Add it to an engine or a flow, before any other middleware.
///
/// A text file that is not UTF-8 cannot be searched, and is refused. Images and PDFs pass as they are.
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

impl Redact {
    /// One with no rules. They apply in the order that they are added.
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
        Ok(self.rewrite(text))
    }

    fn check(&self) -> Result<()> {
        self.rules.iter().try_for_each(|rule| match rule {
            Rule::Pattern(Err(invalid), _) => Err(invalid.clone().into()),
            _ => Ok(()),
        })
    }

    fn rewrite(&self, text: &str) -> String {
        self.rules
            .iter()
            .fold(text.to_owned(), |text, rule| match rule {
                Rule::CardNumbers => cards::replace(&text, "[card number]"),
                Rule::Pattern(Ok(pattern), replacement) => {
                    pattern.replace_all(&text, NoExpand(replacement)).into()
                }
                Rule::Pattern(Err(_), _) => text,
            })
    }
}

impl Middleware for Redact {
    async fn on_input(&self, _cx: &mut Cx, message: Message) -> Result<Input> {
        self.check()?;
        // UTF-16 with no byte order mark is valid UTF-8, with a NUL beside each digit.
        let is_unreadable = |text: Result<&str, _>| text.map_or(true, |text| text.contains('\0'));
        if message
            .attachments()
            .iter()
            .filter_map(|file| file.text())
            .any(is_unreadable)
        {
            return Err(Error::refused(
                "A text file is not in UTF-8. Save it as UTF-8, and send it again",
            )
            .into());
        }
        Ok(Input::Pass(message.map_text(|text| self.rewrite(text))))
    }

    fn validate(&self, _: &Setup<'_>) -> Result<()> {
        self.check()
    }
}
