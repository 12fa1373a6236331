//! What the flow keeps of its customer, and the follow-ups that it sets for them.

use std::time::Duration;

use picoflow::prelude::*;

use super::jobs::Books;
use super::steps::{Aside, stumble};
use crate::simulation::world::World;

/// Each tenant has one, who has every session there.
pub const CUSTOMER: &str = "p-1";
/// Users write under it, and some follow-ups of other sessions go to it.
pub const KEY: &str = "sms:+15550100";

#[state(customer)]
pub struct Wallet {
    #[reduce(append)]
    pub marks: Vec<String>,
    #[reduce(sum)]
    pub count: usize,
}

/// A session's own note of what a message did to its customer. Both are saved together, or neither.
#[data]
pub struct Mark {
    /// No other run of the hook has it.
    pub name: String,
    pub follow_up: Option<FollowUpChange>,
}

#[data]
#[derive(Copy)]
pub enum FollowUpChange {
    /// Its input is the mark's name.
    Set,
    Cancel,
}

pub async fn greet(cx: &mut Cx, message: &Message) -> Result<Option<Route>> {
    let world = cx.service::<World>()?.clone();
    let wish = message.text().split(' ').nth(1).unwrap_or_default();
    if !world.has_customers || wish == "home" {
        return Ok(None);
    }
    cx.identify(CUSTOMER).await?;
    let tenant = cx.tenant().unwrap_or_default().to_owned();
    let name = format!("{tenant} {}", world.below(usize::MAX));

    let wallet = cx.state_mut::<Wallet>()?;
    let is_own = wallet.marks.iter().all(|mark| mark.starts_with(&tenant));
    world
        .audit()
        .demand(is_own, "a customer's state crossed tenants");
    wallet.marks.push(name.clone());
    wallet.count += 1;

    let changes = [
        FollowUpChange::Set,
        FollowUpChange::Set,
        FollowUpChange::Cancel,
    ];
    let follow_up = changes.get(world.below(8)).copied();
    let time = cx.now() + Duration::from_millis(*world.pick(&[0, 30, 300, 5_000]));
    match follow_up {
        Some(FollowUpChange::Set) => {
            let follow_up = cx.follow_up::<Remind>("visit", time, name.clone())?;
            if world.below(3) == 0 {
                follow_up.to(KEY, "sms")?;
            }
        }
        Some(FollowUpChange::Cancel) => cx.cancel_follow_up("visit")?,
        None => {}
    }
    cx.state_mut::<Books>()?
        .marks
        .push(Mark { name, follow_up });
    stumble(cx, "on_message").await?;

    Ok(match (world.below(12), cx.step_id()) {
        (0, "Desk") => Some(direct("Call 112").and(detour::<Aside>())),
        (1, _) => Some(direct("Call 112")),
        _ => None,
    })
}

#[step(input = String)]
pub struct Remind;

#[step]
impl LogicStep for Remind {
    async fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        let mark = cx.input::<Self>()?;
        cx.state_mut::<Books>()?.reminders.push(mark);
        stumble(cx, "on_enter").await
    }

    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        stumble(cx, "run").await?;
        Ok(direct(format!("Reminder {}", cx.input::<Self>()?)).and_back())
    }
}
