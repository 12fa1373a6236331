//! A flow whose one tool does what the message's words say.

use std::sync::Arc;

use picoflow::HandOver;
use picoflow::customers::{Notes, TakeNotes};
use tokio::sync::Semaphore;

use super::*;

#[state(customer)]
#[derive(Debug)]
pub struct Chart {
    pub dentist: String,
    pub allergy: String,
    #[reduce(sum)]
    pub visits: u32,
}

/// Holds a tool in the middle of its work.
#[derive(Clone)]
pub struct Gate(Arc<[Semaphore; 2]>);

impl Default for Gate {
    fn default() -> Self {
        Self(Arc::new([Semaphore::new(0), Semaphore::new(0)]))
    }
}

impl Gate {
    /// Runs `meanwhile` once a tool has come to the gate, and then lets that go on.
    pub async fn hold<T>(&self, meanwhile: impl Future<Output = T>) -> T {
        self.0[0].acquire().await.unwrap().forget();
        let output = meanwhile.await;
        self.0[1].add_permits(1);
        output
    }

    async fn pass(&self) {
        self.0[0].add_permits(1);
        self.0[1].acquire().await.unwrap().forget();
    }
}

impl Rig {
    pub fn gated_practice(&self) -> (Self, Gate) {
        let gate = Gate::default();
        (
            self.with(|builder| builder.flow::<Practice>().service(gate.clone())),
            gate,
        )
    }
}

#[signal]
pub struct Nudge;

#[step(include(TakeNotes))]
pub struct Desk;

#[step]
impl Step for Desk {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve."
    }

    /// Does each of the things that commas part.
    #[tool]
    async fn act(&self, cx: &mut Cx, what: String) -> Result<Route> {
        let mut route = direct("Done");
        for order in what.split(", ") {
            let (verb, object) = order.split_once(' ').unwrap_or((order, ""));
            match verb {
                "identify" => cx.identify(object).await?,
                "dentist" => cx.state_mut::<Chart>()?.dentist = object.into(),
                "allergy" => cx.state_mut::<Chart>()?.allergy = object.into(),
                "visit" => cx.state_mut::<Chart>()?.visits += 1,
                "show" => route = direct(format!("Dentist: {}", cx.state::<Chart>()?.dentist)),
                "remind" => {
                    _ = cx.follow_up::<Remind>("reminder", cx.now() + DAY, object.into())?
                }
                "recall" => _ = cx.follow_up::<Recall>(object, cx.now() + DAY, object.into())?,
                "cancel" => cx.cancel_follow_up("reminder")?,
                "timer" => cx.schedule("nudge", 2 * DAY, &Nudge)?,
                "count" => route = direct(cx.tally("tries", DAY).add(1).await?.to_string()),
                "effect" => cx.once(object, async |_| Ok(())).await?,
                "branch" => {
                    _ = self
                        .run_steps(
                            cx,
                            Parallel::all_or_nothing().branch(branch::<Planner>("only")),
                        )
                        .await?
                }
                "wait" => cx.service::<Gate>()?.pass().await,
                "complete" => cx.complete()?,
                "finish" => route = finish("Bye"),
                "goodbye" => route = go::<EndSession>(),
                "human" => route = direct("One moment").and(detour::<HandOver>()),
                _ => return Err("it cannot be done".into()),
            }
        }
        Ok(route)
    }

    /// Charge a fee.
    #[tool(approval, ask = format!("Pay {fee} euros, {}?", cx.customer().unwrap_or("stranger")))]
    fn charge(&self, cx: &Cx, fee: u32) -> Route {
        log(cx, format_args!("charged {fee}"));
        direct("Charged")
    }

    /// Pay money back.
    #[tool(staff_approval)]
    fn refund(&self) {}
}

/// It asks, and waits for the answer.
#[step(input = String)]
pub struct Remind;

#[step]
impl LogicStep for Remind {
    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, format_args!("entered for {}", cx.input::<Self>()?));
        Ok(())
    }

    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let what = cx.input::<Self>()?;
        Ok(match cx.user_message() {
            Some(_) => direct(format!("Confirmed {what}")).and_back(),
            None => direct(format!("Reminder: {what}")),
        })
    }
}

/// A model words it.
#[step(input = String)]
pub struct Recall;

#[step]
impl Step for Recall {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Recall."
    }

    fn on_response(&mut self, cx: &mut Cx, _text: String) -> Result<Route> {
        Ok(direct(format!("Recall: {}", cx.input::<Self>()?)))
    }
}

#[step]
pub struct Planner;

#[step]
impl LogicStep for Planner {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        cx.follow_up::<Remind>("reminder", cx.now() + DAY, "planned".into())?;
        Ok(direct("Planned"))
    }
}

#[flow(
    steps(Desk, Remind, Recall, Planner, HandOver, EndSession),
    state(Chart, Notes)
)]
pub struct Practice;

#[flow]
impl Flow for Practice {
    fn model(&self) -> Model {
        Model::new("mock", "main")
    }

    async fn on_message(&self, cx: &mut Cx, message: &Message) -> Result<Option<Route>> {
        Ok(match message.text() {
            "emergency" => Some(direct("Call 112").and(detour::<HandOver>())),
            "person" => Some(detour::<HandOver>()),
            "stop" => Some(finish("Stopped")),
            "break" if cx.tally("breaks", DAY).add(1).await? == 1 => return Err("it broke".into()),
            "break" => Some(direct("Mended")),
            _ => None,
        })
    }

    #[on_signal]
    fn nudged(&self, _nudge: Nudge) -> Route {
        direct("Are you there?")
    }
}
