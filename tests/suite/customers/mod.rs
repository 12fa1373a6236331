//! Tenants, customers, follow-ups, retention, encryption, and code that stays in charge.

#[rustfmt::skip]
mod a_clinic;
mod addresses;
mod answers;
mod encryption;
mod erasure;
mod follow_ups;
mod http;
mod messages;
mod notes;
mod practice;
mod retention;
mod state;
mod tenants;
mod testkit;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use picoflow::prelude::*;
use picoflow::store::{Filter, Page, Store};
use picoflow::{EngineBuilder, ErrorCode, Limits, Reply, SessionId, Status};
use picoflow_testkit::json;

use self::practice::*;
use crate::signals::rig::{NOTHING, Rig, on_each_store};
use crate::support::*;

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const PHONE: &str = "+15550100";

impl Rig {
    fn practice(&self) -> Self {
        self.practice_with(|builder| builder)
    }

    fn practice_with(&self, setup: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        self.with(|builder| setup(builder.flow::<Practice>().service(Gate::default())))
    }

    async fn run(&self, turn: Turn) -> Reply {
        self.engine.run(turn).await.unwrap()
    }

    async fn chart(&self, customer: &str) -> Chart {
        self.engine.customer(customer).state().await.unwrap()
    }

    async fn session_count(&self) -> usize {
        let all = self
            .engine
            .store()
            .list(&Filter::all(), &Page::first(99))
            .await;
        all.unwrap().len()
    }
}

/// A first turn, or with `.session(..)` a later one.
fn web(message: &str) -> Turn {
    Turn::new("Practice").message(message)
}

fn sms(message: &str) -> Turn {
    web(message).key(PHONE)
}
