//! Picks facts out of a sentence.

use jiff::ToSpan;
use jiff::civil::Date;

pub fn split(text: &str) -> Vec<String> {
    let words = text.split(|character: char| character.is_whitespace() || character == ',');
    words
        .map(|word| {
            word.trim_matches(|character: char| !character.is_alphanumeric())
                .to_lowercase()
        })
        .filter(|word| !word.is_empty())
        .collect()
}

pub fn number(word: &str) -> Option<u32> {
    let names = [
        "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    ];
    word.parse().ok().or_else(|| {
        (1..)
            .zip(names)
            .find_map(|(number, name)| (name == word).then_some(number))
    })
}

/// The last number that stands before, or with `offset` 1 after, a word with one of these stems.
pub fn number_beside(text: &str, stems: &[&str], offset: usize) -> Option<u32> {
    split(text)
        .windows(2)
        .rev()
        .filter(|pair| stems.iter().any(|stem| pair[1 - offset].starts_with(stem)))
        .find_map(|pair| number(&pair[offset]))
}

/// The first date in the text. One without a year is the next such day.
pub fn date(text: &str) -> Option<Date> {
    let is_ordinal = |word: &str| {
        word.starts_with(char::is_numeric)
            && ["st", "nd", "rd", "th"]
                .iter()
                .any(|end| word.ends_with(end))
    };
    let plain = |word: String| {
        if is_ordinal(&word) {
            word.trim_end_matches(char::is_alphabetic).into()
        } else {
            word
        }
    };
    let words: Vec<String> = split(text)
        .into_iter()
        .filter(|word| word != "of")
        .map(plain)
        .collect();
    let formats = [
        "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y",
        "%b %d %Y",
    ];
    let parse = |text: String| {
        formats
            .iter()
            .find_map(|format| Date::strptime(format, &text).ok())
            .filter(|date| date.year() > 999)
    };

    let today = crate::today();
    let in_year = |year: i16, pair: &[String]| {
        parse(format!("{} {year}", pair.join(" "))).filter(|date| *date >= today)
    };
    (0..words.len()).find_map(|start| match &*words[start] {
        "today" | "tonight" => Some(today),
        "tomorrow" => today.checked_add(1.day()).ok(),
        word => parse(word.into())
            .or_else(|| parse(words.get(start..start + 3)?.join(" ")))
            .or_else(|| {
                let pair = words.get(start..start + 2)?;
                in_year(today.year(), pair).or_else(|| in_year(today.year() + 1, pair))
            }),
    })
}

/// What follows the last of these phrases, or else all of the text.
pub fn after<'a>(text: &'a str, phrases: &[&str]) -> &'a str {
    let lower = text.to_ascii_lowercase();
    let start = phrases
        .iter()
        .filter_map(|phrase| lower.rfind(phrase).map(|start| start + phrase.len()))
        .max();
    text[start.unwrap_or(0)..]
        .trim()
        .trim_end_matches(['.', '!'])
}

/// The name in a sentence that introduces someone.
pub fn name(text: &str) -> String {
    let rest = after(
        text,
        &[
            "name is ", "name's ", "i'm ", "i’m ", "i am ", "it's ", "this is ", "under ",
            "name of ",
        ],
    );
    let words = rest
        .split(',')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    let words = words.take_while(|word| {
        !["and", "born", "please"].contains(word) && !word.contains(char::is_numeric)
    });
    let is_greeting = |word: &&str| {
        ["hi", "hello", "hey", "there", "good", "morning"].contains(&&*word.to_lowercase())
    };
    words
        .filter(|word| !is_greeting(word) && !rest.ends_with('?'))
        .collect::<Vec<_>>()
        .join(" ")
}
