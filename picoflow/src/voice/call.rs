//! One call: whose turn it is to speak, and what is due next.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use super::speech::Speech;
use super::{Announcement, CallEnd, Heard, Say, Voice};
use crate::traits::StepState;
use crate::{Engine, Error, ErrorCode, Event, HandOver, Reply, SessionId, Turn, TurnStream};

const SLOW_TOOL: Duration = Duration::from_millis(1500);
const SLOW_MODEL: Duration = Duration::from_secs(4);
const BETWEEN_FILLERS: Duration = Duration::from_secs(10);
const BETWEEN_KEYS: Duration = Duration::from_secs(2);
/// An interruption that no words follow for so long was a noise.
const NOISE: Duration = Duration::from_secs(3);
const LONGEST_SPEECH: Duration = Duration::from_mins(1);
/// About 14 Latin letters, or 5 Chinese characters, a second.
const TIME_PER_BYTE: Duration = Duration::from_millis(70);
const MOST_FAILURES: u32 = 3;
/// Of what the caller says while one turn runs.
const MOST_BYTES: usize = 64 * 1024;

pub(super) struct Call<'a> {
    voice: &'a Voice,
    engine: &'a Engine,
    greeting: Turn,
    say: UnboundedSender<Say>,
    announcements: (
        UnboundedSender<Announcement>,
        UnboundedReceiver<Announcement>,
    ),
    session: Option<SessionId>,
    running: Option<TurnStream>,
    /// The newest reply, once it is saved, and its speech.
    reply: Option<Reply>,
    speech: Speech,
    /// The message of the next turn. With an empty one the flow speaks.
    unanswered: Option<String>,
    keys: String,
    /// When the line goes quiet.
    quiet_at: Instant,
    alarm: Option<(Instant, Alarm)>,
    failures: u32,
    may_be_handed_over: bool,
    ending: Option<CallEnd>,
}

#[derive(Clone, Copy, PartialEq)]
enum Alarm {
    Filler,
    KeysDone,
    /// The caller has missed an answer, and has said nothing since.
    Repeat,
    Silence,
    LongSilence,
    /// The last words have been spoken.
    End,
}

impl<'a> Call<'a> {
    pub fn new(
        voice: &'a Voice,
        engine: &'a Engine,
        greeting: Turn,
        say: UnboundedSender<Say>,
    ) -> Self {
        Self {
            voice,
            engine,
            greeting,
            say,
            announcements: unbounded_channel(),
            session: None,
            running: None,
            reply: None,
            speech: Speech::default(),
            unanswered: Some(String::new()),
            keys: String::new(),
            quiet_at: Instant::now(),
            alarm: None,
            failures: 0,
            may_be_handed_over: false,
            ending: None,
        }
    }

    pub async fn run(mut self, heard: impl Stream<Item = Heard>) -> CallEnd {
        let mut heard = pin!(heard);
        loop {
            self.start_turn();
            let is_free = self.running.is_none() && self.keys.is_empty() && self.ending.is_none();
            tokio::select! {
                // The caller first, so that no word goes out after an interruption.
                biased;
                heard = heard.next() => match heard {
                    Some(heard) => self.hear(heard).await,
                    None => return self.finish_unheard().await,
                },
                event = next_event(&mut self.running) => self.follow(event).await,
                Some((reply, tell)) = self.announcements.1.recv(), if is_free => {
                    // If the worker has stopped waiting, it brings the reply again.
                    if tell.send(()).is_ok() {
                        self.announce(reply).await;
                    }
                }
                alarm = ring(self.alarm) => match self.ending.filter(|_| alarm == Alarm::End) {
                    Some(ending) => return ending,
                    None => self.attend(alarm),
                },
            }
        }
    }

    /// What the caller asked for before they hung up is still done.
    async fn finish_unheard(mut self) -> CallEnd {
        self.announcements.1.close();
        while self.running.is_some() {
            self.speech.mute();
            let event = next_event(&mut self.running).await;
            self.follow(event).await;
            self.start_turn();
        }
        CallEnd::HungUp
    }

    fn start_turn(&mut self) {
        let may_start = self.running.is_none() && self.ending != Some(CallEnd::Finished);
        let Some(message) = self.unanswered.take_if(|_| may_start) else {
            return;
        };
        let turn = self.greeting.clone().message(message);
        let turn = self.session.into_iter().fold(turn, Turn::existing_session);
        self.running = Some(self.engine.stream(turn).spoken());
        self.speech = Speech::default();
        // A yes runs its tool at once.
        let was_asked = self.reply.take().is_some_and(|it| it.approval().is_some());
        self.set(
            Alarm::Filler,
            if was_asked { SLOW_TOOL } else { SLOW_MODEL },
        );
    }

    async fn hear(&mut self, heard: Heard) {
        match heard {
            Heard::Speech(words) => self.take_message(&words),
            Heard::Key('#') if !self.keys.is_empty() => self.attend(Alarm::KeysDone),
            Heard::Key(key) if self.keys.len() < MOST_BYTES && self.ending.is_none() => {
                self.keys.push(key);
                self.set(Alarm::KeysDone, BETWEEN_KEYS);
            }
            Heard::Interruption(spoken) => self.interrupt(&spoken).await,
            Heard::Speaking(true) if self.running.is_none() => self.wait_for_caller(LONGEST_SPEECH),
            Heard::Speaking(false) if self.running.is_none() => {
                self.wait_for_caller(Duration::ZERO)
            }
            Heard::Key(_) | Heard::Speaking(_) => {}
        }
    }

    fn take_message(&mut self, words: &str) {
        let length = self.unanswered.as_ref().map_or(0, String::len);
        if words.trim().is_empty() || length > MOST_BYTES {
            return;
        }
        let earlier = self.unanswered.take().filter(|it| !it.is_empty());
        self.unanswered =
            Some(earlier.map_or(words.into(), |earlier| format!("{earlier}\n{words}")));
        if let Some(running) = &self.running {
            running.interrupt();
            self.speech.mute();
        }
    }

    async fn interrupt(&mut self, spoken: &str) {
        self.quiet_at = Instant::now();
        // Otherwise it is about one of the voice's own phrases.
        if self.speech.has_begun() {
            self.speech.cut_after(spoken);
        }
        match &self.running {
            Some(running) if self.speech.has_begun() => running.interrupt(),
            Some(_) => {}
            None => self.await_answer().await,
        }
    }

    async fn follow(&mut self, event: Result<Event, Error>) {
        match event {
            Ok(Event::Started(session)) if self.session.is_none() => {
                self.session = Some(session);
                self.voice
                    .calls
                    .lock()
                    .insert(session, self.announcements.0.clone());
            }
            Ok(Event::Text(text)) => self.write(&text),
            Ok(Event::Remark(text)) => self.write(&format!("{text}\n")),
            Ok(Event::ToolCalled { .. }) => self.set(Alarm::Filler, SLOW_TOOL),
            Ok(Event::Transition { to, .. }) => {
                self.may_be_handed_over |= to == HandOver::INFO.id.text
            }
            Ok(Event::Reply(reply)) => {
                self.running = None;
                self.failures = 0;
                self.conclude(reply).await;
            }
            Ok(_) => {}
            Err(error) => self.apologise(&error).await,
        }
    }

    async fn announce(&mut self, reply: Reply) {
        self.speech = Speech::default();
        for text in reply
            .remarks()
            .iter()
            .map(String::as_str)
            .chain([reply.text()])
        {
            self.write(&format!("{text}\n"));
        }
        self.may_be_handed_over = true;
        self.conclude(reply).await;
    }

    async fn conclude(&mut self, reply: Reply) {
        let words = self.speech.finish();
        if self.speech.has_begun() {
            self.send(words, true);
        }
        // Staff can take over at any time, and then a turn has no reply.
        let may_be_handed_over = std::mem::take(&mut self.may_be_handed_over) || reply.is_silent();
        if reply.completed() {
            self.ending = Some(CallEnd::Finished);
        } else if may_be_handed_over && is_handed_over(self.engine, reply.session()).await {
            self.ending = Some(CallEnd::HandedOver(reply.session()));
        }
        self.reply = Some(reply);
        self.await_answer().await;
    }

    /// Records what the caller missed of the reply, and gives them the floor.
    async fn await_answer(&mut self) {
        let mut must_repeat = false;
        if let Some((reply, heard)) = self.reply.as_ref().zip(self.speech.heard()) {
            must_repeat = heard.is_empty() || self.speech.is_cut() && reply.approval().is_some();
            if self.speech.is_cut()
                && let Err(error) = self.engine.cut_off(reply, heard).await
            {
                tracing::warn!(code = %error.code(), "an interruption could not be recorded");
                // Or the caller's next yes would agree to what they never heard.
                self.ending = Some(CallEnd::Finished);
            }
            self.speech = Speech::default();
        }
        self.alarm = must_repeat.then(|| (Instant::now(), Alarm::Repeat));
        self.wait_for_caller(Duration::ZERO);
    }

    /// `busy` is for how long they may go on speaking.
    fn wait_for_caller(&mut self, busy: Duration) {
        let quiet_in = self.quiet_at.saturating_duration_since(Instant::now());
        match self.alarm {
            _ if self.ending.is_some() => self.set(Alarm::End, quiet_in),
            _ if !self.keys.is_empty() => self.set(Alarm::KeysDone, BETWEEN_KEYS),
            Some((_, Alarm::Repeat)) => self.set(Alarm::Repeat, busy + NOISE),
            _ => self.set(
                Alarm::Silence,
                (busy + quiet_in).saturating_add(self.voice.silence),
            ),
        }
    }

    async fn apologise(&mut self, error: &Error) {
        tracing::warn!(code = %error.code(), "a caller's turn failed");
        self.running = None;
        self.speech = Speech::default();
        self.failures += 1;
        let is_hopeless = matches!(
            error.code(),
            ErrorCode::SessionGone | ErrorCode::ShuttingDown
        );
        if is_hopeless || self.failures == MOST_FAILURES {
            self.ending = Some(CallEnd::Finished);
        }
        let words = match error.code() {
            ErrorCode::Refused => error.to_string(),
            _ => self.voice.apology.clone(),
        };
        self.send(words, true);
        self.await_answer().await;
    }

    fn attend(&mut self, alarm: Alarm) {
        self.alarm = None;
        match alarm {
            Alarm::Filler if self.speech.heard().is_none() && self.keys.is_empty() => {
                self.speech.note_filler(&self.voice.filler);
                self.send(self.voice.filler.clone(), true);
                self.set(Alarm::Filler, BETWEEN_FILLERS);
            }
            Alarm::KeysDone => {
                let keys = std::mem::take(&mut self.keys);
                self.take_message(&keys);
            }
            Alarm::Repeat => self.unanswered = Some(String::new()),
            Alarm::Silence => {
                self.speech = Speech::default();
                self.send(self.voice.still_there.clone(), true);
                self.wait_for_caller(Duration::ZERO);
                self.alarm = self.alarm.map(|(time, _)| (time, Alarm::LongSilence));
            }
            Alarm::LongSilence => {
                self.send(self.voice.goodbye.clone(), true);
                self.ending = Some(CallEnd::Finished);
                self.wait_for_caller(Duration::ZERO);
            }
            Alarm::Filler | Alarm::End => {}
        }
    }

    fn write(&mut self, text: &str) {
        let words = self.speech.write(text);
        if !words.is_empty() {
            self.alarm.take_if(|(_, alarm)| *alarm == Alarm::Filler);
            self.send(words, false);
        }
    }

    fn send(&mut self, words: String, is_last: bool) {
        self.quiet_at = self.quiet_at.max(Instant::now()) + TIME_PER_BYTE * words.len() as u32;
        // A gateway that has left also ends what is heard.
        let _ = self.say.send(Say { words, is_last });
    }

    fn set(&mut self, alarm: Alarm, wait: Duration) {
        self.alarm = Instant::now().checked_add(wait).map(|time| (time, alarm));
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.session {
            self.voice.calls.lock().remove(&session);
        }
    }
}

async fn is_handed_over(engine: &Engine, session: SessionId) -> bool {
    let stored = engine.session(session).await.ok().flatten();
    stored.is_some_and(|it| it.current_step() == HandOver::INFO.id.text)
}

async fn next_event(turn: &mut Option<TurnStream>) -> Result<Event, Error> {
    if let Some(turn) = turn
        && let Some(event) = turn.next().await
    {
        return event;
    }
    pending().await
}

async fn ring(alarm: Option<(Instant, Alarm)>) -> Alarm {
    let Some((time, alarm)) = alarm else {
        return pending().await;
    };
    sleep_until(time).await;
    alarm
}
