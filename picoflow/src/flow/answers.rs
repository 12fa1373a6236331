//! The messages that answer an approval with no model.

use unicode_normalization::UnicodeNormalization;

use crate::data::Message;

const YES: [&str; 9] = [
    "yes",
    "y",
    "yes please",
    "yeah",
    "yep",
    "ok",
    "okay",
    "go ahead",
    "confirm",
];
const NO: [&str; 5] = ["no", "n", "no thanks", "no thank you", "nope"];
/// A question mark, an emoji or any other sign may change the meaning, and so stays.
const PUNCTUATION: [char; 8] = ['.', ',', '!', '¡', '。', '、', '،', '।'];

#[derive(Debug)]
pub(crate) struct PlainAnswers {
    yes: Vec<String>,
    no: Vec<String>,
}

impl Default for PlainAnswers {
    fn default() -> Self {
        Self::new(&YES, &NO)
    }
}

impl PlainAnswers {
    pub fn new(yes: &[&str], no: &[&str]) -> Self {
        let all = |words: &[&str]| words.iter().map(|it| plain(it)).collect();
        Self {
            yes: all(yes),
            no: all(no),
        }
    }

    /// One that is blank, or both a yes and a no.
    pub fn ambiguous(&self) -> Option<&str> {
        let mut all = self.yes.iter().chain(&self.no);
        let is_both = |word: &String| self.yes.contains(word) && self.no.contains(word);
        all.find(|word| word.is_empty() || is_both(word))
            .map(String::as_str)
    }

    /// Whether the message is a yes. `None` if it says anything but a yes or a no.
    pub fn approves(&self, message: &Message) -> Option<bool> {
        let said = plain(message.text());
        let is_yes = self.yes.contains(&said);
        (message.attachments().is_empty() && (is_yes || self.no.contains(&said))).then_some(is_yes)
    }
}

fn plain(text: &str) -> String {
    // Keyboards differ in how they write an accent, or a full-width letter.
    let text = String::from_iter(text.nfkc());
    let text = text.to_lowercase().replace(PUNCTUATION, " ");
    Vec::from_iter(text.split_whitespace()).join(" ")
}
