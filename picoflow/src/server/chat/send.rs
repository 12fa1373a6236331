//! Finds what is new in a request, and takes its turn.

use std::sync::Arc;

use super::Chat;
use super::ask::{Answer, Ask, Intent, Said};
use super::known::Known;
use super::label::{Label, Subject};
use super::outcomes::Outcomes;
use super::shown_turn::ShownTurn;
use crate::engine::{Run, Stoppable};
use crate::server::events;
use crate::server::failure::Failure;
use crate::{Error, ErrorCode, Message, SessionId, Turn};

/// A turn that has begun.
pub(super) struct Sent {
    pub session: SessionId,
    pub turn: ShownTurn,
    /// The session has messages before it that the client lacks.
    pub is_behind: bool,
}

impl Chat {
    /// `None` if the request has nothing new, and nothing to finish.
    pub(super) async fn send(&self, ask: &Ask) -> Result<Option<Sent>, Failure> {
        if ask.history.has_several_in_a_row() || ask.replaces.is_some() {
            // Whether the earlier ones have arrived is known only once their turns are saved.
            self.settle().await?;
        }
        let known = Known::of(self.thread.newest_requests().await?);
        let session = known.session();
        // A turn that is still running has no reply either, and must not be told twice.
        let is_idle = self.thread.runs(session).is_empty();
        let last = ask.history.last_id();
        if ask.history.ends_with_user || is_idle && last.is_some_and(|id| known.ends_unanswered(id))
        {
            return self.send_message(ask, &known).await.map(Some);
        }
        let label = match &ask.answer {
            Some(answer) if is_moot(answer, ask, &known) => None,
            Some(answer) if !answer.is_old => Some(label_of_answer(answer, &known)),
            None if session.is_none() && last.is_none() => Some(Subject::Opening.first()),
            _ => unfinished(ask, &known).filter(|_| is_idle).cloned(),
        };
        match label {
            Some(label) => self.begin(ask, &known, &label, None).await.map(Some),
            None => Ok(None),
        }
    }

    async fn settle(&self) -> Result<(), Error> {
        for run in self.thread.runs(self.thread.session().await?) {
            // How it ended is its own reader's to hear.
            let _ = run.ended().await;
        }
        match self.thread.session().await? {
            Some(session) => self.thread.until_idle(session).await,
            None => Ok(()),
        }
    }

    async fn send_message(&self, ask: &Ask, known: &Known) -> Result<Sent, Failure> {
        // A message passes over an approval, which is as good as a denial.
        let approves =
            |answer: &Answer| answer.denial.is_none() && known.waits_for(answer.approval);
        if ask.answer.as_ref().is_some_and(approves) {
            let message = "A request that approves a call cannot also carry a new message";
            return Err(Error::invalid(message).into());
        }
        let has_arrived = |id: &str| known.message(id).is_some() || known.had_earlier(id);
        let said = ask
            .history
            .said(has_arrived, self.api.engine.message_bytes())?;
        let is_latest = known.message_ids().next_back() == Some(&said.id);
        if is_latest
            && ask.intent == Intent::Regenerate
            && let Some(label) = unfinished(ask, known)
        {
            // "Try again" after a call was approved and has run.
            return self.begin(ask, known, label, None).await;
        }

        let message = Some(&said.message);
        let first = Subject::Message(said.id.clone()).first();
        let newest = known.message(&said.id).map(|(label, _)| label);
        let sent = match (repeated(ask, known, &said.id, is_latest), newest) {
            (Some(label), _) => self.begin(ask, known, label, message).await,
            (None, Some(label)) => return self.begin_anew(ask, known, &label.next(), &said).await,
            (None, None) if may_revise(ask, known) => {
                self.begin_anew(ask, known, &first, &said).await
            }
            (None, None) => self.begin(ask, known, &first, message).await,
        };
        let sent = match sent {
            // The same id with other content is an edit.
            Err(failure) if failure.code() == ErrorCode::RequestIdReused.as_str() => {
                let known = Known::of(self.thread.newest_requests().await?);
                let next = newest.unwrap_or(&first).next();
                return self.begin_anew(ask, &known, &next, &said).await;
            }
            sent => sent?,
        };
        let last = known.message_ids().next_back();
        let is_new = newest.is_none() && ask.replaces.is_none();
        Ok(Sent {
            is_behind: is_new && last.is_some() && said.follows.as_deref() != last,
            ..sent
        })
    }

    /// Takes back the message that is revised, and then begins.
    async fn begin_anew(
        &self,
        ask: &Ask,
        known: &Known,
        label: &Label,
        said: &Said,
    ) -> Result<Sent, Failure> {
        let message = Some(&said.message);
        if self.running(known, label, message).is_none() {
            self.api.engine.check(&self.turn(ask, label, message))?;
            let is_new = known.message(&said.id).is_none();
            let replaced = ask.replaces.as_ref().filter(|_| is_new);
            let is_stated =
                replaced.is_some() || !matches!(ask.intent, Intent::Run(_)) || label.version > 0;
            let target = replaced.unwrap_or(&said.id);
            self.take_back(known, target, is_stated.then_some(said))
                .await?;
        }
        self.begin(ask, known, label, message).await
    }

    async fn begin(
        &self,
        ask: &Ask,
        known: &Known,
        label: &Label,
        message: Option<&Message>,
    ) -> Result<Sent, Failure> {
        let run = self.running(known, label, message).unwrap_or_else(|| {
            let turn = self.turn(ask, label, message);
            events::launch(&self.api.engine, turn, Stoppable::Anywhere)
        });
        Ok(Sent {
            session: run.started().await.map_err(|error| Failure::of(&error))?,
            // A repeat has no events of its calls either.
            turn: ShownTurn {
                outcomes: Outcomes::in_memory(known),
                ..ShownTurn::live(label.subject.clone(), run)
            },
            is_behind: false,
        })
    }

    fn running(&self, known: &Known, label: &Label, message: Option<&Message>) -> Option<Arc<Run>> {
        let request = Some(label.to_string());
        let mut runs = self.thread.runs(known.session()).into_iter();
        runs.find(|run| run.request == request && run.message.as_ref() == message)
    }

    fn turn(&self, ask: &Ask, label: &Label, message: Option<&Message>) -> Turn {
        let run = match &ask.intent {
            Intent::Run(run) => run.clone(),
            _ => String::new(),
        };
        let turn = Turn::new(&self.flow)
            .clients_key(self.key.clone(), false)
            .labelled(label.to_string(), run);
        let turn = self.caller.clone().sign(turn, ask.config.clone());
        let Subject::Answer { approval, approved } = label.subject else {
            return message.into_iter().cloned().fold(turn, Turn::message);
        };
        if approved {
            return turn.approve(approval);
        }
        let reason = ask.answer.as_ref().and_then(|it| it.denial.as_deref());
        turn.deny(approval, reason.unwrap_or_default())
    }
}

fn label_of_answer(answer: &Answer, known: &Known) -> Label {
    match known.latest(&answer.subject()) {
        // A rewind has put the question again.
        Some((label, receipt)) if !receipt.is_open() && known.waits_for(answer.approval) => {
            label.next()
        }
        Some((label, _)) => label.clone(),
        None => answer.subject().first(),
    }
}

/// An opening or an answer whose turn failed, if this request has all that it takes to repeat it.
fn unfinished<'a>(ask: &Ask, known: &'a Known) -> Option<&'a Label> {
    let is_sent = |subject: &Subject| ask.answer.iter().any(|it| it.subject() == *subject);
    known.unfinished().filter(|label| match label.subject {
        Subject::Opening => true,
        Subject::Message(_) => false,
        // Only the client has a denial's reason.
        Subject::Answer { approved, .. } => approved || is_sent(&label.subject),
    })
}

/// The earlier request that this one may be a copy of. The engine compares their content.
fn repeated<'a>(ask: &Ask, known: &'a Known, id: &str, is_latest: bool) -> Option<&'a Label> {
    let (newest, receipt) = known.message(id)?;
    let is_copy = match &ask.intent {
        _ if is_latest && receipt.is_open() => return Some(newest),
        Intent::Send => true,
        Intent::Edit => is_latest,
        Intent::Regenerate => false,
        Intent::Run(run) => return known.answered_in(run, &newest.subject),
    };
    (is_copy && receipt.reply.is_some()).then_some(newest)
}

/// For a message with no receipt. AG-UI does not say, and the receipt may have been dropped.
fn may_revise(ask: &Ask, known: &Known) -> bool {
    let follows_last = ask.history.previous_id() == known.message_ids().next_back();
    match ask.intent {
        _ if ask.replaces.is_some() => true,
        Intent::Send => false,
        Intent::Edit | Intent::Regenerate => true,
        Intent::Run(_) => known.is_full() && known.has_journal() && !follows_last,
    }
}

/// A denial of what no longer waits. An AG-UI client can do nothing else until that has succeeded.
fn is_moot(answer: &Answer, ask: &Ask, known: &Known) -> bool {
    let is_repeat = known.latest(&answer.subject()).is_some();
    matches!(ask.intent, Intent::Run(_))
        && answer.denial.is_some()
        && !known.waits_for(answer.approval)
        && !is_repeat
}
