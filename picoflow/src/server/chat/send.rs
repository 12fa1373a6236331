//! Finds what is new in a request, and takes its turn.

use std::sync::Arc;

use super::Chat;
use super::ask::{Answer, Ask, Intent, Said};
use super::known::Known;
use super::label::{Label, Subject};
use super::telling::Told;
use crate::engine::{Run, Stoppable};
use crate::server::events;
use crate::server::failure::Failure;
use crate::{Error, ErrorCode, Message, SessionId, Turn};

/// A turn that has begun.
pub(super) struct Sent {
    pub session: SessionId,
    pub turn: Told,
}

/// A turn that is yet to begin.
struct Draft {
    label: Label,
    message: Option<Message>,
    answer: Option<Answer>,
}

impl Chat {
    /// `None` if the request has nothing new, and nothing to finish.
    pub(super) async fn send(&self, ask: &Ask) -> Result<Option<Sent>, Failure> {
        let mut session = self.thread.session().await?;
        if ask.history.has_several_in_a_row() {
            // Whether the earlier ones have arrived is known only once their turns are saved.
            session = self.settled(session).await?;
        }
        let known = self.known(session).await?;
        if ask.history.ends_with_user {
            return self.send_message(ask, &known).await.map(Some);
        }
        let draft = match &ask.answer {
            Some(answer) if !answer.is_old => Some(Draft::of_answer(answer, &known)),
            None if session.is_none() && ask.history.last_id().is_none() => {
                Some(Draft::of(Subject::Opening.first()))
            }
            // A turn that is still running has no reply either, and must not be told twice.
            _ if !self.thread.runs(session).is_empty() => None,
            _ => self.unfinished(ask, &known)?,
        };
        match draft {
            Some(draft) => self.begin(ask, &known, draft).await.map(Some),
            None => Ok(None),
        }
    }

    async fn settled(&self, session: Option<SessionId>) -> Result<Option<SessionId>, Error> {
        for run in self.thread.runs(session) {
            // How it ended is its own reader's to hear.
            let _ = run.ended().await;
        }
        let session = self.thread.session().await?;
        if let Some(session) = session {
            self.thread.until_idle(session).await?;
        }
        Ok(session)
    }

    fn said(&self, ask: &Ask, known: &Known) -> Result<Said, Error> {
        let has_arrived = |id: &str| known.may_have_had(id);
        ask.history
            .said(has_arrived, self.api.engine.message_bytes())
    }

    /// The request that failed, if this one has all that it takes to repeat it.
    fn unfinished(&self, ask: &Ask, known: &Known) -> Result<Option<Draft>, Error> {
        let Some(label) = known.unfinished() else {
            return Ok(None);
        };
        let mut draft = Draft::of(label.clone());
        match &label.subject {
            Subject::Opening => {}
            Subject::Message(id) if ask.history.last_id() == Some(id) => {
                draft.message = Some(self.said(ask, known)?.message);
            }
            Subject::Message(_) => return Ok(None),
            &Subject::Answer { approval, approved } => {
                let sent = ask
                    .answer
                    .clone()
                    .filter(|it| it.subject() == label.subject);
                let rebuilt = approved.then_some(Answer {
                    approval,
                    denial: None,
                    is_old: true,
                });
                draft.answer = sent.or(rebuilt);
                if draft.answer.is_none() {
                    return Ok(None);
                }
            }
        }
        Ok(Some(draft))
    }

    async fn send_message(&self, ask: &Ask, known: &Known) -> Result<Sent, Failure> {
        // A message passes over an approval, which is as good as a denial.
        if (ask.answer.as_ref())
            .is_some_and(|it| it.denial.is_none() && known.waits_for(it.approval))
        {
            return Err(Error::invalid(
                "A request that approves a call cannot also carry a new message",
            )
            .into());
        }
        let said = self.said(ask, known)?;
        let earlier = known.message(&said.id);
        let is_latest = known.message_ids().next_back() == Some(&said.id);
        if is_latest
            && ask.intent == Intent::Regenerate
            && let Some(draft) = self.unfinished(ask, known)?
            && draft.answer.is_some()
        {
            // "Try again" after a call was approved and has run.
            return self.begin(ask, known, draft).await;
        }

        let first = Subject::Message(said.id.clone()).first();
        let label = earlier.map_or(first, |(label, _)| label.clone());
        let is_repeat = earlier.is_some_and(|(_, receipt)| {
            let wants_same = match &ask.intent {
                Intent::Send | Intent::Edit => true,
                Intent::Regenerate => false,
                Intent::Run(run) => receipt.run.as_ref() == Some(run),
            };
            is_latest && (receipt.is_open() || wants_same && receipt.reply.is_some())
        });
        let draft = |label| Draft {
            message: Some(said.message.clone()),
            ..Draft::of(label)
        };
        if earlier.is_some() && !is_repeat {
            return self
                .begin_anew(ask, known, &said, draft(label.next()))
                .await;
        }
        let sent = match earlier.is_none() && self.may_leave_the_path(ask, known, &said) {
            true => {
                self.begin_anew(ask, known, &said, draft(label.clone()))
                    .await
            }
            false => self.begin(ask, known, draft(label.clone())).await,
        };
        match sent {
            // The same id with other content is an edit.
            Err(failure) if failure.code() == ErrorCode::RequestIdReused.as_str() => {
                let known = self.known(self.thread.session().await?).await?;
                self.begin_anew(ask, &known, &said, draft(label.next()))
                    .await
            }
            sent => sent,
        }
    }

    /// Takes back what the client no longer has, and then begins.
    async fn begin_anew(
        &self,
        ask: &Ask,
        known: &Known,
        said: &Said,
        draft: Draft,
    ) -> Result<Sent, Failure> {
        if self.running(known, &draft).is_none() {
            self.api.engine.check(&self.turn(ask, &draft))?;
            self.take_back(known, said).await?;
        }
        self.begin(ask, known, draft).await
    }

    async fn begin(&self, ask: &Ask, known: &Known, draft: Draft) -> Result<Sent, Failure> {
        let launch = || {
            events::launch(
                &self.api.engine,
                self.turn(ask, &draft),
                Stoppable::Anywhere,
            )
        };
        let run = self.running(known, &draft).unwrap_or_else(launch);
        Ok(Sent {
            session: run.started().await.map_err(|error| Failure::of(&error))?,
            turn: Told::live(draft.label.subject, run),
        })
    }

    fn running(&self, known: &Known, draft: &Draft) -> Option<Arc<Run>> {
        let request = Some(draft.label.to_string());
        let mut runs = self.thread.runs(known.session()).into_iter();
        runs.find(|run| run.request == request && run.message == draft.message)
    }

    fn turn(&self, ask: &Ask, draft: &Draft) -> Turn {
        let run = match &ask.intent {
            Intent::Run(run) => Some(run.clone()),
            _ => None,
        };
        let turn = Turn::new(&self.flow)
            .clients_key(self.key.clone(), false)
            .labelled(draft.label.to_string(), run);
        let turn = self.caller.clone().sign(turn, ask.config.clone());
        let turn = draft.message.iter().cloned().fold(turn, Turn::message);
        match &draft.answer {
            Some(Answer {
                approval,
                denial: Some(reason),
                ..
            }) => turn.deny(*approval, reason),
            Some(Answer { approval, .. }) => turn.approve(*approval),
            None => turn,
        }
    }
}

impl Draft {
    fn of(label: Label) -> Self {
        Self {
            label,
            message: None,
            answer: None,
        }
    }

    fn of_answer(answer: &Answer, known: &Known) -> Self {
        let label = match known.latest(&answer.subject()) {
            // A rewind has put the question again.
            Some((label, receipt)) if !receipt.is_open() && known.waits_for(answer.approval) => {
                label.next()
            }
            Some((label, _)) => label.clone(),
            None => answer.subject().first(),
        };
        Self {
            answer: Some(answer.clone()),
            ..Self::of(label)
        }
    }
}
