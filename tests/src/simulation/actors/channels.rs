//! A customer who texts, and one who calls.

use futures_util::{StreamExt, stream};
use picoflow::voice::{Heard, Voice};
use picoflow::{ErrorCode, Turn};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::sleep;

use super::Actors;
use crate::simulation::flow::FLOW;

const TEXTER: &str = "texter";
pub const CALLER: &str = "caller";
pub const APOLOGY: &str = "Sorry";

impl Actors<'_> {
    /// Gives the ids of the messages that were acknowledged, in order.
    pub async fn text(&self, messages: usize) -> Vec<String> {
        let mut acknowledged = Vec::new();
        for number in 0..messages {
            sleep(self.world.moment() / 4).await;
            let id = format!("t.{number}");
            let turn = Turn::new(FLOW)
                .tenant(self.tenant)
                .owner(TEXTER)
                .key("+15550111");
            let turn = turn
                .request_id(&id)
                .message(format!("{id} {}", self.world.wish()));
            let enqueue =
                async |engine: &picoflow::Engine| engine.enqueue(turn.clone(), APOLOGY).await;
            let outcome = self.insist(&id, &[ErrorCode::ShuttingDown], enqueue).await;
            acknowledged.extend(outcome.map(|()| id));
        }
        acknowledged
    }

    pub async fn call(&self, moves: usize) {
        let world = self.world;
        let heard = stream::iter(0..moves).then(|number| async move {
            sleep(world.moment()).await;
            match world.below(3) {
                0 => Heard::Interruption((*world.pick(&["", "Answer"])).into()),
                _ => Heard::Speech(format!("c.{number} {}", world.wish())),
            }
        });
        let engine = world.pick(self.replicas).engine();
        let greeting = Turn::new(FLOW).tenant(self.tenant).owner(CALLER);
        let end = Voice::new()
            .call(&engine, greeting, heard, unbounded_channel().0)
            .await;
        world.tell(format_args!("the call ends: {end:?}"));
    }
}
