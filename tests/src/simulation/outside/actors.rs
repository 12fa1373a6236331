//! Those who reach the depot. Each repeats a request, under its id, until the answer is final.

use std::fmt::Debug;
use std::time::Duration;

use parking_lot::Mutex;
use picoflow::signals::Address;
use picoflow::{Engine, Error, ErrorCode, Turn};
use tokio::time::sleep;

use super::replica::Replica;
use crate::depot::{Note, Seen, Wish};
use crate::simulation::world::World;

const KEY: &str = "sms:+15550100";
const REPEATS: usize = 12;

pub struct Actors<'a> {
    pub world: &'a World,
    pub replicas: &'a [Replica],
    pub seen: &'a Mutex<Seen>,
}

impl Actors<'_> {
    /// `None` if it was refused with one of these `codes`, or never got through.
    async fn insist<T: Debug>(
        &self,
        what: &str,
        codes: &[ErrorCode],
        request: impl AsyncFn(&Engine) -> Result<T, Error>,
    ) -> Option<T> {
        use ErrorCode::*;
        for _ in 0..REPEATS {
            sleep(self.world.moment()).await;
            let outcome = self.world.pick(self.replicas).call(&request).await;
            self.world.tell(format_args!("{what}: {outcome:?}"));
            match outcome {
                Some(Ok(answer)) => return Some(answer),
                Some(Err(error)) if codes.contains(&error.code()) => break,
                Some(Err(error)) => {
                    let is_passing = matches!(
                        error.code(),
                        StoreFailed | SessionConflict | SessionBusy | ModelFailed
                    );
                    let violation = format!("{what} failed with {error:?}");
                    self.world
                        .audit()
                        .demand(is_passing && self.world.has_faults, &violation);
                }
                None => {}
            }
        }
        None
    }

    pub async fn user(&self, name: usize) {
        for index in 0..3 {
            let wishes = [
                "chat", "chat", "chat", "chat", "refund", "refund", "human", "bye",
            ];
            let text = format!("u{name}.{index} {}", self.world.pick(&wishes));
            let turn = Turn::new("Depot")
                .key(KEY)
                .request_id(&text)
                .message(&text)
                .deliver();
            let send =
                async |engine: &Engine| engine.run(turn.clone()).await.map(|it| it.session());
            let Some(session) = self
                .insist(&text, &[ErrorCode::RequestAbandoned], send)
                .await
            else {
                continue;
            };
            if self.world.below(3) == 0 {
                let again = self.insist(&text, &[], send).await;
                let holds = again.is_none_or(|again| again == session);
                self.world
                    .audit()
                    .demand(holds, "a repeat reached another session");
            }
            self.seen.lock().messages.push((session, text));
        }
    }

    pub async fn webhook(&self, name: usize) {
        for index in 0..4 {
            sleep(self.world.moment() * 2).await;
            let wishes = Wish::choices(*self.world.pick(&[0, 30, 200, 20_000]));
            let note = Note {
                name: format!("w{name}.{index}"),
                wish: *self.world.pick(&wishes),
            };
            let to = Address::key("Depot", KEY, None);
            let send =
                async |engine: &Engine| engine.signal(to.clone(), &note).id(&note.name).await;
            let what = format!("{note:?}");
            let Some(sent) = self.insist(&what, &[ErrorCode::SessionGone], send).await else {
                continue;
            };
            if self.world.below(3) == 0 {
                let again = self.insist(&what, &[], send).await;
                let holds = again.is_none_or(|again| again.is_repeat());
                self.world
                    .audit()
                    .demand(holds, "a signal's id was forgotten");
            }
            self.seen.lock().notes.push((sent.session(), note.name));
        }
    }

    pub async fn staff(&self) {
        for round in 0..4 {
            sleep(self.world.moment() * 4).await;
            let list =
                async |engine: &Engine| Ok(engine.staff_approvals(None, 9).await?.into_items());
            for waiting in self
                .insist("approvals", &[], list)
                .await
                .unwrap_or_default()
            {
                let approves = self.world.below(4) > 0;
                let decide = async |engine: &Engine| {
                    let staff = engine.staff(format!("staff {round}"));
                    match approves {
                        true => staff.approve(waiting.session(), waiting.id()).await,
                        false => staff.refuse(waiting.session(), waiting.id(), "No").await,
                    }
                };
                self.insist("a decision", &[ErrorCode::ApprovalNotPending], decide)
                    .await;
            }
            self.answer_hand_overs(&format!("Staff {round}")).await;
        }
    }

    async fn answer_hand_overs(&self, text: &str) {
        let too_late = [ErrorCode::NotHandedOver, ErrorCode::SessionGone];
        let list = async |engine: &Engine| Ok(engine.hand_overs(None, 9).await?.into_items());
        for summary in self
            .insist("hand-overs", &[], list)
            .await
            .unwrap_or_default()
        {
            let id = summary.id();
            let say = async |engine: &Engine| engine.staff("staff").say(id, text).id(text).await;
            if self.insist(text, &too_late, say).await.is_some() {
                self.seen.lock().staff_messages.push((id, text.into()));
            }
            if self.world.below(2) == 0 {
                let end = async |engine: &Engine| engine.staff("staff").hand_back(id, "Over").await;
                self.insist("a hand-back", &too_late, end).await;
            }
        }
    }

    pub async fn crashes(&self) {
        for _ in 0..20 {
            sleep(self.world.moment() + Duration::from_millis(1)).await;
            if self.world.befalls("a replica crashes") {
                self.world.pick(self.replicas).restart();
            }
        }
    }
}
