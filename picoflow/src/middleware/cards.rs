//! Finds card numbers as people type and paste them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::reading::compiled;

const LENGTHS: Range<usize> = 13..20;

/// Groups of digits, with up to three spaces or dashes, or one full stop, between them.
static RUN: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"[0-9]+(?:(?:[\s\p{Pd}]{1,3}|\.)[0-9]+)*"));
static GROUP: LazyLock<Regex> = LazyLock::new(|| compiled("[0-9]+"));

/// Two dates side by side have 16 digits.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (year, part) = ("(?:19|20)[0-9]{2}", "[0-3]?[0-9]");
    compiled(&format!(
        r"\b(?:{year}[-.]{part}[-.]{part}|{part}[-.]{part}[-.]{year})\b"
    ))
});

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let dates = DATE.find_iter(text).map(|date| date.range());
    let mut cards = Vec::new();
    let mut start = 0;
    for date in dates.chain(std::iter::once(text.len()..text.len())) {
        for run in RUN.find_iter(&text[start..date.start]) {
            let offset = start + run.start();
            let in_text = |card: Range<usize>| card.start + offset..card.end + offset;
            cards.extend(cards_in(run.as_str()).into_iter().map(in_text));
        }
        start = date.end;
    }
    cards
}

/// An order number or an expiry date may stand in the same run, so each stretch of groups is tried.
/// Those that overlap are joined, since either could be the card.
fn cards_in(run: &str) -> Vec<Range<usize>> {
    let groups: Vec<_> = GROUP.find_iter(run).collect();
    let mut cards: Vec<Range<usize>> = Vec::new();
    for (first, start) in groups.iter().enumerate() {
        let mut digits = String::new();
        for group in &groups[first..] {
            if digits.len() + group.len() >= LENGTHS.end {
                break;
            }
            digits += group.as_str();
            if LENGTHS.contains(&digits.len()) && passes_luhn(&digits) {
                match cards.last_mut() {
                    Some(last) if last.end > start.start() => last.end = last.end.max(group.end()),
                    _ => cards.push(start.start()..group.end()),
                }
            }
        }
    }
    cards
}

fn passes_luhn(digits: &str) -> bool {
    const DOUBLED: [u32; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let values = digits.bytes().rev().map(|digit| digit - b'0').enumerate();
    let weighted = values.map(|(place, digit)| match place % 2 {
        0 => u32::from(digit),
        _ => DOUBLED[usize::from(digit)],
    });
    weighted.sum::<u32>() % 10 == 0
}
