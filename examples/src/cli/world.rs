//! What the terminal can play besides the user: the clock, the payment provider and staff.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use picoflow::{Engine, EngineBuilder, Result, Session};
use picoflow_examples::hotel::{Book, Paid};

const STAFF: &str = "staff";

/// The machine's clock, and the minutes that were skipped.
#[derive(Clone, Default)]
pub struct Clock(Arc<AtomicU64>);

impl Clock {
    pub fn give_to(&self, builder: EngineBuilder) -> EngineBuilder {
        let skipped = Arc::clone(&self.0);
        builder.clock(move || SystemTime::now() + Duration::from_mins(skipped.load(Relaxed)))
    }
}

pub fn is_command(line: &str) -> bool {
    matches!(line.split(' ').next(), Some("/pay" | "/skip" | "/staff"))
}

pub async fn play(engine: &Engine, clock: &Clock, session: &Session, line: &str) -> Result<()> {
    let id = session.id();
    let staff = engine.staff(STAFF);
    let waiting = || {
        let first = session.staff_approvals().first().map(|it| it.id());
        first.ok_or("No call waits for staff")
    };
    let mut words = line.splitn(3, ' ');
    let [command, second, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
    match (command, second) {
        ("/pay", _) => {
            let code = session
                .state::<Book>()?
                .confirmation
                .ok_or("No room was held")?;
            engine
                .signal(id, &Paid { code: code.clone() })
                .id(code)
                .await?;
        }
        ("/skip", minutes) => {
            let minutes: u16 = minutes
                .parse()
                .map_err(|_| "Write /skip and a number of minutes")?;
            clock.0.fetch_add(minutes.into(), Relaxed);
        }
        (_, "approve") => staff.approve(id, waiting()?).await?,
        (_, "refuse") => staff.refuse(id, waiting()?, rest).await?,
        (_, "say") => _ = staff.say(id, rest).await?,
        (_, "back") => _ = staff.hand_back(id, rest).await?,
        _ => {
            return Err(
                "Write /staff and then approve, refuse REASON, say TEXT or back NOTE".into(),
            );
        }
    }
    Ok(())
}

/// What can be played now.
pub fn hint(session: &Session) -> Option<&'static str> {
    match session.current_step() {
        "Payment" => {
            Some("Type /pay for the payment's webhook, or /skip 20 to let 20 minutes pass.")
        }
        "HandOver" => Some("As staff, type /staff say TEXT, and in the end /staff back NOTE."),
        _ if session.staff_approvals().is_empty() => None,
        _ => Some("As the manager, type /staff approve, or /staff refuse REASON."),
    }
}
