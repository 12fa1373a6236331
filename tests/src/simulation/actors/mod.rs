//! Those who reach the flow: users, webhooks, staff and an operator.

pub mod channels;
mod operator;
mod staff;
mod user;
mod webhook;

use std::fmt::Debug;

use picoflow::{Engine, Error, ErrorCode, SessionId};
use tokio::time::sleep;

use super::flow::{CUSTOMER, KEY, Release};
use super::replica::Replica;
use super::world::World;

const TENANTS: [&str; 2] = ["north", "south"];
const REPEATS: usize = 8;

#[derive(Clone, Copy)]
pub struct Actors<'a> {
    pub world: &'a World,
    pub replicas: &'a [Replica],
    pub tenant: &'static str,
    pub owner: Option<&'static str>,
    /// With none, they use the key.
    pub session: Option<SessionId>,
}

impl<'a> Actors<'a> {
    pub fn new(world: &'a World, replicas: &'a [Replica]) -> Self {
        Self {
            world,
            replicas,
            tenant: TENANTS[0],
            owner: None,
            session: None,
        }
    }

    /// The customer on the web, and someone with the same key and request ids at another tenant.
    pub async fn talk_elsewhere(self) {
        let talk = async |actors: Self, user: usize| {
            let Some(session) = actors.begin().await else {
                return;
            };
            let session = (!actors.uses_key()).then_some(session);
            Self { session, ..actors }.talk(user, 2).await;
        };
        let on_the_web = Self {
            owner: Some(CUSTOMER),
            session: None,
            ..self
        };
        let namesake = Self {
            tenant: TENANTS[1],
            session: None,
            ..self
        };
        if self.world.has_customers {
            tokio::join!(talk(on_the_web, 20), talk(namesake, 21));
        }
    }

    fn uses_key(&self) -> bool {
        self.world.is_keyed && self.owner.is_none()
    }

    /// Repeats a request until its answer is final. `None` if it was refused with one of these
    /// `codes`, or never got through.
    async fn insist<T: Debug>(
        &self,
        what: &str,
        codes: &[ErrorCode],
        request: impl AsyncFn(&Engine) -> Result<T, Error>,
    ) -> Option<T> {
        use ErrorCode::*;
        for _ in 0..REPEATS {
            sleep(self.world.moment() / 8).await;
            let replica = self.world.pick(self.replicas);
            let is_behind = self.is_behind(replica);
            let outcome = replica.call(&request).await;
            self.world.tell(format_args!("{what}: {outcome:?}"));
            let error = match outcome {
                Some(Ok(answer)) => return Some(answer),
                Some(Err(error)) if codes.contains(&error.code()) => break,
                Some(Err(error)) => error,
                None => continue,
            };
            let may_pass = match error.code() {
                StoreFailed | SessionConflict | SessionBusy => self.world.has_faults,
                SessionTooNew | SignalNotHandled => is_behind,
                _ => false,
            };
            let violation = format!("{what} failed with {error:?}");
            self.world.audit().demand(may_pass, &violation);
        }
        None
    }

    fn is_behind(&self, replica: &Replica) -> bool {
        replica.release() == Release::Old && self.world.release != Release::Old
    }
}
