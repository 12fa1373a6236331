//! Middleware that redacts, refuses, takes time and fails at random.

use picoflow::middleware::{Input, PendingReply};
use picoflow::prelude::*;

use super::world::World;

/// What must reach no store, journal or model.
pub const SECRET: &str = "#secret";
pub const REFUSAL: &str = "Not here";

pub struct Screen(pub World);

impl Screen {
    async fn stumble(&self, method: &str) -> Result<()> {
        self.0.lag().await;
        match self.0.below(3) == 0 && self.0.befalls(&format!("{method} fails")) {
            true => Err("stumbled".into()),
            false => Ok(()),
        }
    }
}

impl Middleware for Screen {
    async fn on_input(&self, _cx: &mut Cx, message: Message) -> Result<Input> {
        self.stumble("on_input").await?;
        Ok(match message.text().contains("banned") {
            true => Input::Refuse(REFUSAL.into()),
            false => Input::Pass(message.map_text(|text| text.replace(SECRET, ""))),
        })
    }

    async fn on_reply(&self, _cx: &mut Cx, _: &mut PendingReply) -> Result<()> {
        self.stumble("on_reply").await
    }
}
