//! Values worth trying: a tool mostly wants what its prompt, or an earlier result, has named.

use picoflow::Role;
use picoflow::provider::ModelRequest;

const RECENT_MESSAGES: usize = 4;
/// Of each text, so that a long prompt does not slow every call.
const READ_BYTES: usize = 4000;

#[derive(Default)]
pub(super) struct Words {
    pub texts: Vec<String>,
    pub numbers: Vec<i64>,
}

impl Words {
    pub fn of(request: &ModelRequest, given: &[String]) -> Self {
        let mut words = Self::default();
        words.texts.extend_from_slice(given);
        words
            .numbers
            .extend(given.iter().filter_map(|word| word.parse::<i64>().ok()));
        // A reply may quote an id that differs from run to run.
        let recent = request.messages().iter().rev().take(RECENT_MESSAGES);
        let heard = recent.filter(|message| message.role() != Role::Assistant);
        for text in heard
            .map(|message| message.text())
            .chain([request.prompt()])
        {
            words.gather(&text[..text.floor_char_boundary(READ_BYTES)]);
        }
        words
    }

    fn gather(&mut self, text: &str) {
        let is_inner = |it: char| it.is_alphanumeric() || "@._- ".contains(it);
        for phrase in text.split(|it| !is_inner(it)) {
            let mut name = Vec::new();
            for word in phrase
                .split(' ')
                .map(|word| word.trim_matches(['.', '-']))
                .chain([""])
            {
                if word.contains(|it: char| it.is_ascii_digit() || it == '@') {
                    self.numbers.extend(word.parse::<i64>());
                    self.texts.push(word.into());
                }
                // Capitalised words in a row are a name.
                if word.starts_with(char::is_uppercase) {
                    name.push(word);
                } else if !name.is_empty() {
                    self.texts.push(std::mem::take(&mut name).join(" "));
                }
            }
        }
    }
}
