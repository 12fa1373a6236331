//! Spells a text in ASCII where it can, so that a rule need not know what each keyboard types.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

static DIGIT: LazyLock<Regex> = LazyLock::new(|| compiled(r"\p{Nd}"));
/// A Japanese keyboard types the long vowel mark on the hyphen's key.
static DASH: LazyLock<Regex> = LazyLock::new(|| compiled(r"[\p{Pd}−ーｰ・·]"));
/// Marks of direction and the like, which come along when a number is pasted.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| compiled(r"\p{Cf}"));
/// Scripts in which no space parts a word from a number.
static UNSPACED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
});
const CHINESE_DIGITS: [char; 10] = ['〇', '一', '二', '三', '四', '五', '六', '七', '八', '九'];
/// It is neither part of a word nor a space.
const MASK: char = char::REPLACEMENT_CHARACTER;

pub(super) fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn is(class: &Regex, character: char) -> bool {
    class.is_match(character.encode_utf8(&mut [0; 4]))
}

/// One way to spell a text.
pub(super) struct Reading<'a> {
    text: Cow<'a, str>,
    /// Each offset from which the two texts are shifted anew, with the original's.
    shifts: Vec<(usize, usize)>,
}

impl<'a> Reading<'a> {
    /// A rule may itself be written in another script, so the text as it is comes first.
    pub fn all_of(text: &'a str) -> impl Iterator<Item = Self> {
        let original = Self {
            text: text.into(),
            shifts: Vec::new(),
        };
        let spellings = [in_ascii, with_word_breaks].into_iter();
        let spellings = spellings.filter(|_| !text.is_ascii());
        std::iter::once(original).chain(spellings.map(|spell| Self::spelled(text, spell)))
    }

    fn spelled(original: &str, spell: fn(char) -> Option<char>) -> Self {
        let mut text = String::new();
        let mut shifts = Vec::new();
        for (offset, character) in original.char_indices() {
            let spelled = match character.is_ascii() {
                true => Some(character),
                false => spell(character),
            };
            text.extend(spelled);
            if spelled.map(char::len_utf8) != Some(character.len_utf8()) {
                shifts.push((text.len(), offset + character.len_utf8()));
            }
        }
        let text = text.into();
        Self { text, shifts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn in_original(&self, range: Range<usize>) -> Range<usize> {
        let shifted = |offset: usize| {
            let earlier = &self.shifts[..self.shifts.partition_point(|(own, _)| *own <= offset)];
            let (own, original) = earlier.last().copied().unwrap_or_default();
            original + offset - own
        };
        shifted(range.start)..shifted(range.end)
    }
}

fn in_ascii(character: char) -> Option<char> {
    const FULL_WIDTH_SHIFT: u32 = '！' as u32 - '!' as u32;
    match character {
        '！'..='～' => char::from_u32(character as u32 - FULL_WIDTH_SHIFT),
        '。' | '｡' => Some('.'),
        _ if character.is_whitespace() => Some(' '),
        _ if let Some(value) = digit(character) => char::from_digit(value, 10),
        _ if is(&DASH, character) => Some('-'),
        _ if is(&INVISIBLE, character) => None,
        _ => Some(character),
    }
}

fn with_word_breaks(character: char) -> Option<char> {
    let spelled = in_ascii(character)?;
    let is_unspaced = is(&UNSPACED, spelled);
    Some(if is_unspaced { MASK } else { spelled })
}

fn digit(character: char) -> Option<u32> {
    if let Some(value) = CHINESE_DIGITS.iter().position(|it| *it == character) {
        return Some(value as u32);
    }
    // Unicode has each script's digits in a run from 0 to 9.
    let run = ('\0'..=character).rev().take_while(|it| is(&DIGIT, *it));
    Some(run.count().checked_sub(1)? as u32 % 10)
}
