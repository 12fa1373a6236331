//! A person who writes, approves, gives up and retries.

use std::time::{Duration, SystemTime};

use picoflow::{
    Attachment, CancelToken, Engine, Error, ErrorCode, Message, Reply, SessionId, Turn,
};
use tokio::time::{sleep, timeout};

use super::{Actors, KEY};
use crate::simulation::audit::Acknowledged;
use crate::simulation::documents::check_sources;
use crate::simulation::flow::{EARLY_YES, FLOW, QUESTION};
use crate::simulation::screen::{REFUSAL, SECRET};

const TRIES: usize = 3;

impl Actors<'_> {
    /// Repeats the first request, which every user words alike, until it is answered.
    /// `None` if it was abandoned meanwhile, or its session has gone.
    pub async fn begin(&self) -> Option<SessionId> {
        loop {
            let turn = self.turn().request_id("first").message("first");
            let outcome = self.send(turn).await;
            self.world
                .tell(format_args!("the first request: {outcome:?}"));
            match outcome {
                Some(Ok(reply)) => return Some(reply.session()),
                Some(Err(error))
                    if [ErrorCode::RequestAbandoned, ErrorCode::SessionGone]
                        .contains(&error.code()) =>
                {
                    return None;
                }
                _ => {}
            }
        }
    }

    pub async fn talk(&self, user: usize, messages: usize) {
        for number in 0..messages {
            sleep(self.world.moment()).await;
            self.say(&format!("u{user}.{number}"), self.world.wish())
                .await;
        }
    }

    fn turn(&self) -> Turn {
        let turn = Turn::new(FLOW).tenant(self.tenant);
        let turn = self.owner.into_iter().fold(turn, Turn::owner);
        match self.session {
            Some(session) => turn.existing_session(session),
            None if self.uses_key() => turn.key(KEY).deliver(),
            None => turn,
        }
    }

    async fn say(&self, id: &str, wish: &str) {
        let text = format!("{id} {wish}");
        let secret = if self.world.is_screened { SECRET } else { "" };
        let mut message = Message::user(format!("{text}{secret}"));
        if wish == "file" {
            message = message.with_attachment(Attachment::new("audio/wav", [0].as_slice()));
        }
        // Without a request id, a turn is not safe to repeat.
        let request = (self.world.below(4) > 0).then(|| id.to_owned());
        let turn = self.turn().message(message);
        let before = self.world.now() - Duration::from_secs(1);
        let mut reply = self.ask(turn, request, Some(text)).await;
        if reply.as_ref().is_some_and(|it| it.text() == QUESTION) {
            let (yes, time) = *self
                .world
                .pick(&[("yes", self.world.now()), (EARLY_YES, before)]);
            return self.agree(id, yes, time).await;
        }
        while let Some(approval) = reply.as_ref().and_then(Reply::approval) {
            let answer = match self.world.below(5) {
                0 => return,
                1 => self.turn().deny(approval.id(), format!("No{secret}")),
                2 => return self.agree(id, "yes", self.world.now()).await,
                _ => {
                    self.world.audit().consent_to(approval.calls());
                    self.turn().approve(approval.id())
                }
            };
            let request = format!("{id} {}", approval.id());
            reply = self.ask(answer, Some(request), None).await;
        }
    }

    /// It is for whatever has been asked by then, of this user or another.
    async fn agree(&self, id: &str, yes: &str, time: SystemTime) {
        self.world.audit().consent_to_all_asked();
        let yes = self.turn().message(yes).sent_at(time);
        self.ask(yes, Some(format!("{id} yes")), None).await;
    }

    async fn ask(
        &self,
        turn: Turn,
        request: Option<String>,
        text: Option<String>,
    ) -> Option<Reply> {
        self.world
            .tell(format_args!("sends {text:?}, with the id {request:?}"));
        let sent = self.world.millis();
        let turn = request.iter().fold(turn, Turn::request_id);
        for attempt in 0..if request.is_some() { TRIES } else { 1 } {
            let outcome = self.send(turn.clone()).await;
            let said = outcome.as_ref().map(|it| it.as_ref().map(Reply::text));
            self.world.tell(format_args!("{text:?} gets {said:?}"));
            let Some(Ok(reply)) = outcome else { continue };
            // Those who waited for a session that was erased race to begin the next.
            let is_disturbed = self.world.has_faults || self.world.audit().has_deleted();
            let acknowledged = Acknowledged {
                request: request.clone(),
                text: text.filter(|_| reply.text() != REFUSAL),
                reply: reply.text().into(),
                sent,
                answered: self.world.millis(),
                went_smoothly: attempt == 0 && !is_disturbed,
            };
            let session = reply.session();
            self.world.audit().check_tenant(session, self.tenant);
            self.world.audit().judge(check_sources(&reply, self.tenant));
            self.world.audit().of(session).turns.push(acknowledged);
            if request.is_some() && self.world.below(6) == 0 {
                self.repeat(turn, &reply).await;
            }
            return Some(reply);
        }
        None
    }

    async fn repeat(&self, turn: Turn, reply: &Reply) {
        if let Some(Ok(again)) = self.send(turn).await {
            let mut audit = self.world.audit();
            let holds = again == *reply || audit.has_deleted();
            audit.demand(holds, "a repeat got another reply");
        }
    }

    /// `None` if no answer comes.
    async fn send(&self, turn: Turn) -> Option<Result<Reply, Error>> {
        let replica = self.world.pick(self.replicas);
        let is_behind = self.is_behind(replica);
        let cancel = CancelToken::new();
        let turn = turn.cancel_on(cancel.clone());
        let running = replica.call(async |engine: &Engine| engine.run(turn).await);
        let moment = self.world.moment();
        let result = if self.world.befalls("the turn will be dropped") {
            timeout(moment, running).await.ok().flatten()
        } else {
            let disturb = async {
                if self.world.befalls("the turn will be cancelled") {
                    sleep(moment).await;
                    cancel.cancel();
                } else if self.world.befalls("the replica will crash") {
                    sleep(moment).await;
                    replica.crash();
                }
            };
            tokio::join!(running, disturb).0
        };
        if let Some(Err(error)) = &result {
            let is_wrong = match error.code() {
                ErrorCode::SessionConflict | ErrorCode::SessionBusy => !self.world.has_faults,
                ErrorCode::SessionTooNew => !is_behind,
                ErrorCode::Panicked | ErrorCode::SessionUnreadable => true,
                _ => false,
            };
            let violation = format!("a turn failed with: {error}");
            self.world.audit().demand(!is_wrong, &violation);
        }
        result
    }
}
