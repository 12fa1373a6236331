use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Cx;
use crate::data::{Timestamp, digest};
use crate::document::{self, Document, Tag};
use crate::error::Error;
use crate::flow::directions::Destination;
use crate::flow::input::TakesInput;
use crate::limits::{check_name, within};

/// A [follow-up](Cx::follow_up) that has just been set.
#[derive(Debug)]
pub struct FollowUp<'a>(Option<&'a mut document::FollowUp>);

impl FollowUp<'_> {
    /// Sends it to this [key](crate::Turn::key) and by this [way](crate::Turn::via), and not to the session's own: to text a
    /// reminder of what was booked on the web, say. Its session then has no owner, so that the key's messages find it, and
    /// none of this one's context. Whoever has the key can read it, so take that from your own records.
    pub fn to(self, key: &str, via: &str) -> Result<(), Error> {
        check_name("A key", key)?;
        check_name("A follow-up's way", via)?;
        if let Some(follow_up) = self.0 {
            follow_up.is_addressed = true;
            follow_up.customer = follow_up.customer.take().or(follow_up.owner.clone());
            follow_up.context = None;
            follow_up.key = Some(key.into());
            follow_up.via = Some(via.into());
        }
        Ok(())
    }
}

impl Cx {
    /// Has step `S` entered with `input` at `time`, whether or not this session still runs then. It is saved with the turn,
    /// and a [worker](crate::Engine::worker) runs it and delivers its reply. A flow that does not list `S` fails to compile.
    ///
    /// `S` is a [detour](crate::detour) in the live session of this session's [key](crate::Turn::key), which thereby
    /// gets this customer. With no such session, it is a detour from the first step of a new one, which has this one's
    /// tenant, owner, customer, key and context. If the live session is handed over, is about another customer, or has
    /// `S` suspended, the new one's replies go to the key, and the key's messages still go to the live one.
    ///
    /// It replaces any follow-up of the [customer](Self::customer) that has this `name`, of 1 to 255 bytes. With no
    /// customer the name is the key's, and with neither the session's. A rewind leaves it, and a fork sets none.
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// # #[step(input = String)] struct Remind;
    /// # #[step] impl LogicStep for Remind { fn run(&mut self, _cx: &mut Cx) -> Result<Route> { Ok(wait()) } }
    /// fn book(cx: &mut Cx) -> Result<Route> {
    ///     let tomorrow = cx.now() + std::time::Duration::from_hours(24);
    ///     cx.follow_up::<Remind>("reminder", tomorrow, "Friday at nine".into())?;
    ///     Ok(finish("You are booked."))
    /// }
    /// ```
    pub fn follow_up<S: TakesInput>(
        &mut self,
        name: &str,
        time: SystemTime,
        input: S::Input,
    ) -> Result<FollowUp<'_>, Error> {
        let admitted = self.turn.plan.admit(&Destination::with::<S>(input))?;
        let input = admitted
            .input
            .expect("a step that takes an input is admitted with it");
        within(
            input.get().len(),
            self.limits().signal_bytes,
            "signal_bytes",
        )?;
        self.turn.plan.check_depth(name, &input)?;
        let follow_up = document::FollowUp {
            name: name.into(),
            due: Timestamp::from(time).after(Duration::ZERO),
            // So that a replica from before a rename can run it too.
            flow: self.turn.plan.first_id().into(),
            step: S::INFO.id.text.into(),
            input,
            tenant: self.tenant().map(Into::into),
            owner: self.owner().map(Into::into),
            customer: self.identified().map(Into::into),
            key: self.key(),
            via: self.read_document(|it| it.via.clone()),
            context: self.session.flow.context.get().cloned(),
            is_addressed: false,
        };
        self.change_follow_up(name, Some(follow_up))
    }

    /// Cancels the [follow-up](Self::follow_up) with this name, whichever of the customer's sessions set it. There need
    /// not be one. One that a session has taken in at its time can no longer be cancelled.
    pub fn cancel_follow_up(&mut self, name: &str) -> Result<(), Error> {
        self.change_follow_up(name, None).map(drop)
    }

    fn change_follow_up(
        &mut self,
        name: &str,
        follow_up: Option<document::FollowUp>,
    ) -> Result<FollowUp<'_>, Error> {
        check_name("A follow-up's name", name)?;
        if self.read_document(Document::is_fork) {
            self.warn(format!(
                "Follow-up '{name}' is left as it was, since this session is a fork"
            ));
            return Ok(FollowUp(None));
        }
        let holder = match (self.customer(), self.key()) {
            (Some(customer), _) => Tag::customer(self.tenant(), customer),
            (None, Some(key)) => Tag::key(self.tenant(), &key),
            (None, None) => self.session_id().to_string(),
        };
        let limit = self.limits().waiting_signals;
        let follow_ups = &mut self.customers_mut().follow_ups;
        within(follow_ups.len() + 1, limit, "waiting_signals")?;
        // Stores keep it, so what goes into it must never change.
        let id = digest(&["follow-up", &holder, name]);
        let (_, set) = follow_ups.push_mut((id, follow_up.map(Arc::new)));
        Ok(FollowUp(set.as_mut().and_then(Arc::get_mut)))
    }

    pub(crate) fn key(&self) -> Option<String> {
        self.read_document(|it| it.key().map(Into::into))
    }
}
