//! picoflow under the peers' own harness, with its checks and its stopwatch.

use std::cell::RefCell;
use std::collections::HashMap;

use picoflow::journal::Level;
use picoflow::prelude::*;
use picoflow::{Limits, SessionId};

use crate::Variant;
use crate::intake::{self, Address, Dob, Intake, Name, WideIntake};

struct Picoflow {
    engine: Engine,
    /// The harness names sessions, and the engine makes its own ids.
    ids: RefCell<HashMap<String, SessionId>>,
}

impl Picoflow {
    fn id(&self, name: &str) -> SessionId {
        self.ids.borrow()[name]
    }
}

impl harness::Peer for Picoflow {
    async fn turn(&self, name: &str, text: &str) -> String {
        let known = self.ids.borrow().get(name).copied();
        let reply = self
            .engine
            .run(Turn::new("Intake").session(known).message(text))
            .await
            .unwrap();
        if known.is_none() {
            self.ids.borrow_mut().insert(name.into(), reply.session());
        }
        reply.text().into()
    }

    async fn values(&self, name: &str) -> [String; 3] {
        let session = self.engine.session(self.id(name)).await.unwrap().unwrap();
        [
            session.state::<Name>().unwrap().value,
            session.state::<Dob>().unwrap().value,
            session.state::<Address>().unwrap().value,
        ]
    }

    async fn stored_bytes(&self, name: &str) -> usize {
        self.engine
            .store()
            .load(self.id(name))
            .await
            .unwrap()
            .unwrap()
            .len()
    }
}

pub async fn run(variant: Variant) -> Result<()> {
    let retaining = |retention| {
        intake::builder().flow_with::<Intake>(|config| _ = config.compaction("intake", retention))
    };
    let plain = || intake::builder().flow::<Intake>();
    let (name, builder) = match variant {
        Variant::Plain => ("picoflow", plain()),
        Variant::Uncached => (
            "picoflow/no cache",
            plain().limits(Limits::default().cache_bytes(0)),
        ),
        Variant::Transcript => ("picoflow/transcript", plain().journal(Level::Transcript)),
        Variant::Trace => ("picoflow/trace", plain().journal(Level::Trace)),
        Variant::Watched => ("picoflow/watched", intake::watched()?),
        Variant::Window => ("picoflow/window", retaining(Compaction::window(40))),
        Variant::Summary => (
            "picoflow/summary",
            retaining(Compaction::summary(Intake.model(), 40, 10)),
        ),
        Variant::Wide => ("picoflow/200 steps", intake::builder().flow::<WideIntake>()),
    };
    harness::run(
        name,
        Picoflow {
            engine: builder.build()?,
            ids: RefCell::default(),
        },
    )
    .await;
    Ok(())
}
