//! A leading `<think>` block, which is how open models reason when the server does not take it out.

use parking_lot::Mutex;

use crate::provider::TextSink;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Where the answer starts in `text`. A block that is never closed leaves none.
pub(super) fn end_of_block(text: &str) -> usize {
    let Some(inside) = text.trim_start().strip_prefix(OPEN) else {
        return 0;
    };
    let answer = inside
        .split_once(CLOSE)
        .map_or("", |(_, answer)| answer.trim_start());
    text.len() - answer.len()
}

/// Does the same for text that comes in pieces.
#[derive(Default)]
pub(super) struct Filter(Mutex<State>);

#[derive(Default)]
struct State {
    place: Place,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Default)]
enum Place {
    #[default]
    Start,
    Inside,
    AfterBlock,
    Answer,
}

impl Filter {
    pub fn pass(&self, text: &str, sink: TextSink<'_>) {
        let State { place, held } = &mut *self.0.lock();
        held.push_str(text);
        loop {
            match place {
                Place::Start if held.trim_start().starts_with(OPEN) => *place = Place::Inside,
                Place::Start if OPEN.starts_with(held.trim_start()) => return,
                Place::Start => *place = Place::Answer,
                Place::Inside => {
                    let Some(close) = held.find(CLOSE) else {
                        held.drain(
                            ..held.floor_char_boundary(held.len().saturating_sub(CLOSE.len())),
                        );
                        return;
                    };
                    held.drain(..close + CLOSE.len());
                    *place = Place::AfterBlock;
                }
                Place::AfterBlock => {
                    *held = held.trim_start().to_owned();
                    if held.is_empty() {
                        return;
                    }
                    *place = Place::Answer;
                }
                Place::Answer => {
                    sink.push(held);
                    return held.clear();
                }
            }
        }
    }
}
