//! A flow whose tool and signals do what the test names.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::*;

/// Every step takes it.
#[signal]
pub struct Do(pub String);

/// Only `Till` takes it.
#[signal]
pub struct Pay(pub String);

pub fn order(what: &str) -> Do {
    Do(what.into())
}

pub fn payment(what: &str) -> Pay {
    Pay(what.into())
}

#[state]
pub struct Diary {
    pub done: Vec<String>,
}

/// How many more times "flaky" fails.
#[derive(Clone, Default)]
pub struct Failures(pub Arc<AtomicUsize>);

/// Words are run in order, and the last one's route is returned.
async fn obey(cx: &mut Cx, what: &str) -> Result<Option<Route>> {
    cx.state_mut::<Diary>()?.done.push(what.into());
    let mut route = None;
    for word in what.split(' ') {
        let (verb, rest) = word.split_once(':').unwrap_or((word, ""));
        route = match verb {
            "say" => Some(direct(rest)),
            "tell" => Some(stay(rest)),
            "attach" => Some(stay("Attached").with_data(&rest)),
            "wait" => Some(wait()),
            "finish" => Some(finish(rest)),
            "till" => Some(go::<Till>()),
            "desk" => Some(go::<Desk>()),
            "then_till" => Some(direct(rest).and_go::<Till>()),
            "jam" => Some(go::<Jammed>()),
            "aside" => Some(detour::<Till>()),
            "back" => Some(back()),
            "human" => Some(direct("One moment").and(detour::<HandOver>())),
            "wrongly_human" => Some(go::<HandOver>()),
            _ => work(cx, verb, rest).await.map(|()| None)?,
        };
    }
    Ok(route)
}

async fn work(cx: &mut Cx, verb: &str, rest: &str) -> Result<()> {
    match (verb, &rest.splitn(3, ':').collect::<Vec<_>>()[..]) {
        ("set", [name, hours, what]) => cx.schedule(name, HOUR * hours.parse()?, &order(what))?,
        ("bill", [name, hours, what]) => {
            cx.schedule(name, HOUR * hours.parse()?, &payment(what))?
        }
        ("unset", _) => _ = cx.unschedule(rest),
        ("sleep", _) => tokio::time::sleep(SECOND * rest.parse()?).await,
        ("effect", _) => {
            let log = cx.service::<Log>()?;
            let action = async |_| {
                tokio::time::sleep(SECOND).await;
                log.push(rest);
                Ok(())
            };
            cx.once(rest, action).await?
        }
        ("flaky", _) if rig::take_one(&cx.service::<Failures>()?.0) => return Err("not yet".into()),
        ("panic", _) => panic!("on purpose"),
        _ => {}
    }
    Ok(())
}

#[step]
pub struct Desk;

#[step]
impl Step for Desk {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Desk"
    }

    /// Refund.
    #[tool(staff_approval = cents > 100, expires = HOUR)]
    fn refund(&self, cx: &mut Cx, #[schemars(range(max = 9000))] cents: u32) -> Result<String> {
        let done = format!("refunded {cents} by {:?}", cx.approver());
        cx.state_mut::<Diary>()?.done.push(done.clone());
        Ok(done)
    }

    /// Charge.
    #[tool(approval)]
    fn charge(&self) -> Route {
        direct("Charged")
    }

    /// Close the account.
    #[tool(approval, staff_approval)]
    fn close(&self) -> Route {
        finish("Closed")
    }
}

#[step]
pub struct Till {
    pub payments: u32,
}

#[step]
impl Step for Till {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Till"
    }

    #[on_signal]
    async fn paid(&mut self, cx: &mut Cx, Pay(what): Pay) -> Result<Option<Route>> {
        self.payments += 1;
        obey(cx, &what).await
    }
}

#[step]
pub struct Jammed;

#[step]
impl LogicStep for Jammed {
    fn on_enter(&mut self, _cx: &mut Cx) -> Result<()> {
        Err("it is jammed".into())
    }

    fn run(&mut self, _cx: &mut Cx) -> Result<Route> {
        Ok(wait())
    }
}

#[flow(steps(Desk, Till, Jammed, HandOver), state(Diary))]
pub struct Inn;

#[flow]
impl Flow for Inn {
    fn model(&self) -> Model {
        Model::new("mock", "main")
    }

    /// Does what the test names.
    #[tool(everywhere)]
    async fn act(&self, cx: &mut Cx, what: String) -> Result<Route> {
        Ok(obey(cx, &what).await?.unwrap_or_else(|| stay("Done")))
    }

    #[on_signal]
    async fn asked(&self, cx: &mut Cx, asked: &Do) -> Result<Option<Route>> {
        obey(cx, &asked.0).await
    }
}
