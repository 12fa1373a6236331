//! A step of each kind. They count their enters and exits, and their hooks fail at random.

use std::time::Duration;

use picoflow::prelude::*;
use tokio::time::timeout;

use super::world::World;

/// Takes time, may save, and may fail after its caller has changed its state.
async fn stumble(cx: &Cx, hook: &str) -> Result<()> {
    let world = cx.service::<World>()?;
    world.lag().await;
    if world.below(8) == 0 {
        pay(cx, &format!("fee {}", world.below(4))).await?;
    }
    if world.befalls(&format!("{hook} of {} fails", cx.step_id())) {
        Err("stumbled".into())
    } else {
        Ok(())
    }
}

async fn pay(cx: &Cx, order: &str) -> Result<()> {
    let world = cx.service::<World>()?;
    // Asked before `once`: an action that stalls after its intent is saved can always be overtaken.
    let was_finished = world.audit().is_finished(order);
    let action = async |effect: picoflow::Effect| {
        world
            .audit()
            .effect_ran(order, effect.idempotency_key(), was_finished);
        world.lag().await;
        if world.befalls("an effect fails") {
            Err("declined".into())
        } else {
            Ok(())
        }
    };
    Ok(cx.once(order, action).await?)
}

/// Declares a step that counts its visits.
macro_rules! counted {
    ($name:ident($memory:literal): $kind:ident { $($member:tt)* }) => {
        #[step(memory = $memory)]
        struct $name {
            enters: u32,
            exits: u32,
        }

        #[step]
        impl $kind for $name {
            async fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
                self.enters += 1;
                stumble(cx, "on_enter").await
            }

            async fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
                self.exits += 1;
                stumble(cx, "on_exit").await
            }

            $($member)*
        }
    };
}

counted!(Desk("shared"): Step {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    async fn on_llm_blocked(&mut self, cx: &mut Cx, _refusal: &Refusal) -> Result<Fallback> {
        let recovers = cx.service::<World>()?.below(2) == 0;
        Ok(if recovers { direct("Not that").into() } else { Fallback::Delegate })
    }

    /// Does as the user wishes.
    #[tool(approval = wish == "guarded")]
    async fn act(&mut self, cx: &mut Cx, order: String, wish: String) -> Result<Route> {
        match &*wish {
            "till" => return Ok(go::<Till>()),
            "sort" => return Ok(go::<Sort>()),
            "leak" => return Ok(stay("something vile")),
            "child" => return Ok(stay(self.run_step::<Aide>(cx, "Help").await?)),
            "impatient" => {
                let patience = Duration::from_millis(cx.service::<World>()?.below(12) as u64);
                let _ = timeout(patience, pay(cx, &order)).await;
            }
            _ => pay(cx, &order).await?,
        }
        stumble(cx, "a tool").await?;
        Ok(stay("Done"))
    }
});

counted!(Till("shared"): LogicStep {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        stumble(cx, "run").await?;
        Ok(match cx.service::<World>()?.below(5) {
            0 => direct(""),
            1 => direct("Noted"),
            2 => direct("Noted").and_go::<Desk>(),
            3 => go::<Sort>(),
            _ => go::<Desk>(),
        })
    }
});

#[questions]
struct Progress {
    /// Is the user done?
    is_done: Probability,
}

counted!(Sort("sort"): DecisionStep {
    type Answers = Progress;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Sort."
    }

    async fn on_decision(&mut self, cx: &mut Cx, progress: Progress) -> Result<Route> {
        stumble(cx, "on_decision").await?;
        Ok(if progress.is_done.get() > 0.5 { direct("Sorted") } else { direct("Go on").and_go::<Desk>() })
    }
});

#[step(memory = "shared")]
struct Aide;

#[step]
impl Step for Aide {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Help."
    }
}

#[flow(steps(Desk, Till, Sort, Aide))]
pub struct Simulated;

#[flow]
impl Flow for Simulated {
    fn model(&self) -> Model {
        Model::new("strict", "strict")
    }
}
