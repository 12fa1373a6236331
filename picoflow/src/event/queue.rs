//! Carries a turn's events to its stream.

use std::collections::VecDeque;
use std::task::Waker;

use parking_lot::Mutex;

use super::Event;
use crate::clock::Clock;

/// The turn runs only while its reader polls, so the queue holds one poll's events at most.
pub(crate) struct EventQueue {
    queue: Mutex<Queue>,
    pub clock: Clock,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    /// The text that the reader has since the last discard.
    shown: String,
    detailed: bool,
    reader: Option<Waker>,
}

impl EventQueue {
    pub fn new() -> Self {
        Self { queue: Mutex::default(), clock: Clock::pausable() }
    }

    pub fn set_detailed(&self) {
        self.queue.lock().detailed = true;
    }

    pub fn is_detailed(&self) -> bool {
        self.queue.lock().detailed
    }

    pub fn push(&self, event: Event) {
        self.queue.lock().push(event);
    }

    pub fn text(&self, text: &str) {
        self.queue.lock().text(text);
    }

    pub fn discard(&self) {
        self.queue.lock().discard();
    }

    /// Sends whatever makes the reader's text equal to `reply`.
    pub fn settle(&self, reply: &str) {
        let mut queue = self.queue.lock();
        if !reply.starts_with(&queue.shown) {
            queue.discard();
        }
        let rest = &reply[queue.shown.len()..];
        queue.text(rest);
    }

    pub fn pop(&self) -> Option<Event> {
        let mut queue = self.queue.lock();
        queue.reader = None;
        queue.events.pop_front()
    }

    /// Takes an event, or else wakes `reader` at the next: a provider may push from another thread.
    pub fn pop_or_wait(&self, reader: &Waker) -> Option<Event> {
        let mut queue = self.queue.lock();
        queue.reader = queue.events.is_empty().then(|| reader.clone());
        queue.events.pop_front()
    }
}

impl Queue {
    fn push(&mut self, event: Event) {
        self.events.push_back(event);
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.shown.push_str(text);
        match self.events.back_mut() {
            Some(Event::Text(unread)) => unread.push_str(text),
            _ => self.push(Event::Text(text.to_owned())),
        }
    }

    fn discard(&mut self) {
        if !self.shown.is_empty() {
            self.shown.clear();
            self.push(Event::Discard);
        }
    }
}
