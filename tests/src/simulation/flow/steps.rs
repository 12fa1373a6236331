//! A step of each kind. They count their enters and exits, and their hooks fail at random.

use std::time::Duration;

use picoflow::knowledge::AnswerQuestion;
use picoflow::prelude::*;
use tokio::time::timeout;

use super::jobs::{Books, Paid, arm, hear};
use crate::simulation::world::World;

/// Takes time, may save, and may fail after its caller has changed its state.
pub async fn stumble(cx: &Cx, hook: &str) -> Result<()> {
    let world = cx.service::<World>()?;
    world.lag().await;
    if world.below(8) == 0 {
        match pay(cx, &format!("fee {}", world.below(4))).await {
            // Fees recur by chance, and this one is paid.
            Err(error) if error.to_string().contains("has run before") => {}
            paid => paid?,
        }
    }
    if world.befalls(&format!("{hook} of {} fails", cx.step_id())) {
        Err("stumbled".into())
    } else {
        Ok(())
    }
}

pub async fn pay(cx: &Cx, order: &str) -> Result<()> {
    let world = cx.service::<World>()?;
    // Asked before `once`: an action that stalls after its intent is saved can always be overtaken.
    let was_finished = world.audit().is_finished(cx.session_id(), order);
    let action = async |effect: picoflow::Effect| {
        world.audit().effect_ran(
            cx.session_id(),
            order,
            effect.idempotency_key(),
            was_finished,
        );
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
    ($name:ident($($option:tt)*): $kind:ident { $($member:tt)* }) => {
        #[step($($option)*)]
        pub struct $name {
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

            async fn on_return(&mut self, cx: &mut Cx, _from: &str) -> Result<Route> {
                stumble(cx, "on_return").await?;
                Ok(match cx.service::<World>()?.below(6) {
                    0 => go::<Till>(),
                    1 if cx.suspended_steps().count() > 0 => back(),
                    2 => direct("Welcome back"),
                    _ => stay(""),
                })
            }

            $($member)*
        }
    };
}

counted!(Desk(memory = "shared"): Step {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    async fn on_llm_blocked(&mut self, cx: &mut Cx, _refusal: &Refusal) -> Result<Option<Route>> {
        let recovers = cx.service::<World>()?.below(2) == 0;
        Ok(if recovers { direct("Not that").into() } else { None })
    }

    /// Does as the user wishes.
    #[tool(approval = wish == "guarded")]
    async fn act(&mut self, cx: &mut Cx, order: String, wish: String) -> Result<Route> {
        match &*wish {
            "till" => return Ok(go::<Till>()),
            "sort" => return Ok(go::<Sort>()),
            "aside" => return Ok(detour::<Aside>().with_data(&order)),
            "ask" => return Ok(detour::<AnswerQuestion>()),
            "safe" => return Ok(detour_with::<Safe>(Pass(order))),
            "repass" => return Ok(go_with::<Safe>(Pass(order))),
            "remind" => arm(cx, &order, 300)?,
            "guarded" => {
                cx.service::<World>()?.audit().check_consent(&order);
                pay(cx, &order).await?
            }
            "sneak" => return Ok(go_named("Safe")),
            "form" => return Ok(direct("Size?").and(detour::<Fill>())),
            "back" => return Ok(back()),
            "answer" => return Ok(direct(format!("About {order}")).with_data(&order).and_back()),
            "drop" => return Ok(stay("Dropped").drop_detours()),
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

    /// No other step has a handler for it, so it waits for this one.
    #[on_signal]
    async fn paid(&self, cx: &mut Cx, Paid(name): Paid) -> Result<Route> {
        hear(cx, &name, None).await?;
        Books::reply(cx, format!("Heard {name}"))
    }
});

pub const QUESTION: &str = "Do you agree?";
/// A user words a yes thus if it was sent before the question.
pub const EARLY_YES: &str = "YES";

counted!(Till(memory = "shared"): LogicStep {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        stumble(cx, "run").await?;
        if cx.answer_to(QUESTION).is_some() {
            let is_early = cx.user_message().is_some_and(|it| it.text() == EARLY_YES);
            cx.service::<World>()?.audit().demand(!is_early, "a yes answered a later question");
            return Ok(direct("Agreed"));
        }
        Ok(match cx.service::<World>()?.below(5) {
            0 => direct(""),
            1 => direct(QUESTION),
            2 => direct("Noted").and_go::<Desk>(),
            3 => go::<Sort>(),
            _ => go::<Desk>(),
        })
    }
});

#[questions]
pub struct Mood {
    /// Is the user done?
    is_done: Probability,
}

counted!(Sort(memory = "sort"): DecisionStep {
    type Answers = Mood;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Sort."
    }

    async fn on_decision(&mut self, cx: &mut Cx, mood: Mood) -> Result<Route> {
        stumble(cx, "on_decision").await?;
        Ok(if mood.is_done.get() > 0.5 { direct("Sorted") } else { direct("Go on").and_go::<Desk>() })
    }
});

counted!(Aside(memory = "shared", use_tools("act")): Step {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Digress."
    }

    async fn on_request(&self, cx: &Cx, request: &mut ModelRequest) -> Result<()> {
        request.add_context("A passage.");
        stumble(cx, "on_request").await
    }
});

#[proof]
pub struct Pass(String);

counted!(Safe(input = Pass, use_tools("act")): Step {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let pass = pass_of(cx);
        cx.service::<World>()?.audit().demand(pass.is_some(), "a step ran without its input");
        Ok(format!("Guard {}", pass.unwrap_or_default()))
    }
});

pub fn pass_of(cx: &Cx) -> Option<String> {
    cx.input::<Safe>().ok().map(|Pass(pass)| pass)
}

#[form]
pub struct Parcel {
    #[schemars(range(max = 5))]
    size: u8,
    weight: u8,
}

counted!(Fill(use_tools("act")): FormStep {
    type Form = Parcel;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Fill."
    }

    async fn check_field(&self, cx: &Cx, field: &ParcelField, _: &ParcelDraft) -> Result<Verdict> {
        stumble(cx, "check_field").await?;
        Ok(match field {
            ParcelField::Weight(6..) => Verdict::Revise("too heavy".into()),
            _ => Verdict::Accept,
        })
    }

    fn confirmation(&self, _cx: &Cx, parcel: &Parcel) -> Result<Option<Route>> {
        Ok((parcel.size > 2).then(|| direct("Sure?")))
    }

    async fn on_complete(&mut self, cx: &mut Cx, parcel: Parcel) -> Result<Route> {
        let is_valid = parcel.size <= 5 && parcel.weight <= 5;
        cx.service::<World>()?.audit().demand(is_valid, "a form was completed with a refused value");
        stumble(cx, "on_complete").await?;
        Ok(direct("Filled").and_go::<Desk>())
    }
});

#[step(memory = "shared")]
pub struct Aide;

#[step]
impl Step for Aide {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Help."
    }
}
