//! Turns a text into the words that are indexed or searched for.
//!
//! PostgreSQL stores them, so a change here needs a new [`VERSION`].

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use tantivy::tokenizer::{
    AsciiFoldingFilter, Language as Stemming, LowerCaser, RemoveLongFilter, SimpleTokenizer,
    Stemmer, StopWordFilter, TextAnalyzer,
};
use unicode_normalization::UnicodeNormalization;
use whichlang::Lang;

/// It is part of each passage's key.
pub(super) const VERSION: &str = "1";
const WORD_BYTES: usize = 64;
const MOST_QUERY_WORDS: usize = 256;

/// PostgreSQL names each by its place here. The first is for every text in none of the others.
const STEMMED: [(Lang, Stemming); 11] = [
    (Lang::Eng, Stemming::English),
    (Lang::Spa, Stemming::Spanish),
    (Lang::Deu, Stemming::German),
    (Lang::Fra, Stemming::French),
    (Lang::Ita, Stemming::Italian),
    (Lang::Por, Stemming::Portuguese),
    (Lang::Nld, Stemming::Dutch),
    (Lang::Swe, Stemming::Swedish),
    (Lang::Rus, Stemming::Russian),
    (Lang::Tur, Stemming::Turkish),
    (Lang::Ara, Stemming::Arabic),
];

static ANALYZERS: LazyLock<[TextAnalyzer; STEMMED.len()]> =
    LazyLock::new(|| STEMMED.map(|(_, language)| analyzer(language)));

/// A place in [`STEMMED`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Language(pub u8);

/// How many of a collection's passages are in each language.
pub(super) type Languages = BTreeMap<Language, u64>;

/// A question is too short to tell its language by, so each word is read in all that the documents have. Its forms
/// count as one word, or one that is rare only in a rare language would outweigh all others.
pub(super) struct QueryWord {
    pub stems: Vec<String>,
    /// The passages in whose language it is a stop word. They count as having it.
    pub unindexed: u64,
}

impl Language {
    pub fn of(document: &str) -> Self {
        let detected = whichlang::detect_language(document);
        Self(
            STEMMED
                .iter()
                .position(|(language, _)| *language == detected)
                .unwrap_or(0) as u8,
        )
    }

    pub fn stems(self, text: &str) -> Vec<String> {
        self.placed_stems(text)
            .into_iter()
            .map(|(_, stem)| stem)
            .collect()
    }

    /// Each with the place of its word in the text.
    fn placed_stems(self, text: &str) -> Vec<(usize, String)> {
        let text = match text.is_ascii() {
            true => spaced(text),
            false => spaced(&String::from_iter(text.nfkc())),
        };
        let mut analyzer = ANALYZERS
            .get(usize::from(self.0))
            .unwrap_or(&ANALYZERS[0])
            .clone();
        let mut stems = Vec::new();
        analyzer
            .token_stream(&text)
            .process(&mut |token| stems.push((token.position, token.text.clone())));
        stems
    }
}

/// No two have a stem in common.
pub(super) fn query_words(query: &str, languages: &Languages) -> Vec<QueryWord> {
    let all = languages.values().sum();
    let mut words = BTreeMap::new();
    for (language, passages) in languages.iter().filter(|(_, passages)| **passages > 0) {
        for (place, stem) in language.placed_stems(query) {
            let word = words.entry(place).or_insert(QueryWord {
                stems: Vec::new(),
                unindexed: all,
            });
            word.stems.push(stem);
            word.unindexed -= passages;
        }
    }
    let mut seen = HashSet::new();
    let mut words = Vec::from_iter(words.into_values());
    words.retain_mut(|word| {
        word.stems.retain(|stem| seen.insert(stem.clone()));
        !word.stems.is_empty()
    });
    words.truncate(MOST_QUERY_WORDS);
    words
}

fn analyzer(language: Stemming) -> TextAnalyzer {
    TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(RemoveLongFilter::limit(WORD_BYTES))
        .filter(LowerCaser)
        .filter(StopWordFilter::new(language).unwrap_or_else(|| StopWordFilter::remove([])))
        // Before the stemmer, so that a word has one stem with its accents and without.
        .filter(AsciiFoldingFilter)
        .filter(Stemmer::new(language))
        .build()
}

/// Where a script has no spaces, each character counts as a word, and so does each pair.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut last = None;
    for letter in text.chars() {
        if !is_unspaced(letter) {
            spaced.push(letter);
            last = None;
            continue;
        }
        spaced.extend([' ', letter, ' ']);
        spaced.extend(
            last.replace(letter)
                .into_iter()
                .flat_map(|last| [last, letter, ' ']),
        );
    }
    spaced
}

/// Thai, kana, Chinese characters, and Hangul, whose words run into their endings.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{E00}'..='\u{E7F}' | '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{323AF}')
}
