//! Whom a session is about, and their states.

use serde_json::value::RawValue;

use super::Cx;
use crate::document::{CustomerWork, Document, StoredStep, Tag};
use crate::error::{Error, ErrorCode};
use crate::flow::directions::StepRef;
use crate::limits::check_name;
use crate::session::open_customer;

impl Cx {
    /// The [tenant](crate::Turn::tenant) that the session belongs to.
    pub fn tenant(&self) -> Option<&str> {
        self.session.ledger().tenant.as_deref()
    }

    /// Whom the session is about: the one whom [`identify`](Self::identify) has named, or else its
    /// [owner](Self::owner). A [key](crate::Turn::key) names nobody, since a phone number can be faked or reassigned.
    pub fn customer(&self) -> Option<&str> {
        self.identified().or(self.owner())
    }

    /// Names the session's customer, by an id of 1 to 255 bytes that is theirs within the tenant. From here on,
    /// each `#[state(customer)]` is that customer's. Call it only once your own code has checked who is writing.
    ///
    /// It is undone if the hook or tool that calls it fails, and a rewind leaves it. Naming a second customer in
    /// one session is a [`CustomerMismatch`](ErrorCode::CustomerMismatch). A parallel branch cannot name one.
    pub async fn identify(&mut self, customer: &str) -> Result<(), Error> {
        check_name("A customer's id", customer)?;
        if self.branch.is_some() {
            let message =
                "A parallel branch cannot identify the customer. Return the id to its caller";
            return Err(Error::new(ErrorCode::InvalidRoute, message));
        }
        match self.identified() {
            Some(known) if known == customer => return Ok(()),
            Some(_) => {
                let message =
                    "The session is about another customer already. Finish it, and start a new one";
                return Err(Error::new(ErrorCode::CustomerMismatch, message));
            }
            None => {}
        }
        // What was written so far is the owner's.
        self.commit_states()?;
        if self.owner() != Some(customer) || !self.has_customers_states() {
            self.open_customer(customer, None, None).await?;
        }
        self.customers_mut().identified = Some(customer.into());
        Ok(())
    }

    /// Has [`Engine::labelled`](crate::Engine::labelled) find this session by `label`, of 1 to 255 bytes, for as long as it is
    /// stored. That is saved with the turn. A rewind leaves it, and a fork or a parallel branch sets none.
    pub fn label(&mut self, label: &str) -> Result<(), Error> {
        check_name("A label", label)?;
        let tag = Tag::label(self.tenant(), label);
        let is_fork = self.read_document(Document::is_fork);
        let labels = &mut self.customers_mut().labels;
        if !is_fork && !labels.contains(&tag) {
            labels.push(tag);
        }
        Ok(())
    }

    /// Whether [`load_customer`](Self::load_customer) has anything to do.
    pub(crate) fn needs_customer(&self) -> bool {
        self.turn.plan.has_customer_states && self.customer().is_some()
    }

    /// Call it before any hook runs. `read` is their record, if that came with the session.
    pub(crate) async fn load_customer(
        &mut self,
        read: Option<Box<(u64, String)>>,
    ) -> Result<(), Error> {
        let customer = self.customer().unwrap_or_default().to_owned();
        let copy = self.read_document(|it| it.fork.as_ref()?.states.clone());
        self.open_customer(&customer, read.map(|it| *it), copy)
            .await
    }

    /// As [`Plan::find`](crate::flow::plan::Plan::find), for a state that is about to be read or written.
    pub(crate) fn find_state(&self, step: &StepRef) -> Result<usize, Error> {
        let index = self.turn.plan.find(step)?;
        if self.turn.plan.steps[index].def.is_customers && !self.has_customers_states() {
            let message = format!(
                "'{}' is a customer's state, and the session has no customer. Call cx.identify(..) first, or give its first turn an owner",
                step.name()
            );
            return Err(Error::new(ErrorCode::CustomerUnknown, message));
        }
        Ok(index)
    }

    /// It keeps the name that it is stored under, so that a replica from before a rename still finds it.
    pub(super) fn store_customers_state(&mut self, step: usize, state: Box<RawValue>) {
        let plan = &self.turn.plan;
        let work = self.session.flow.customers.as_mut();
        let Some(customer) = work.and_then(|work| work.opened.last_mut()) else {
            return;
        };
        let is_its = |it: &&mut StoredStep| plan.find_name(&it.name) == Some(step);
        match customer.states.iter_mut().find(is_its) {
            Some(stored) => stored.state = state,
            None => customer
                .states
                .push(StoredStep::new(plan.steps[step].def.id(), state)),
        }
    }

    pub(super) fn identified(&self) -> Option<&str> {
        let work = self.session.flow.customers.as_ref();
        let in_this_turn = work.and_then(|work| work.identified.as_deref());
        in_this_turn.or(self.session.ledger().customer.as_deref())
    }

    pub(crate) fn customers_mut(&mut self) -> &mut CustomerWork {
        self.session.flow.customers.get_or_insert_default()
    }

    fn has_customers_states(&self) -> bool {
        let work = self.session.flow.customers.as_ref();
        work.is_some_and(|work| !work.opened.is_empty())
    }

    /// `copy` is a fork's own states.
    async fn open_customer(
        &mut self,
        customer: &str,
        read: Option<(u64, String)>,
        copy: Option<Vec<StoredStep>>,
    ) -> Result<(), Error> {
        let id = Tag::customer(self.tenant(), customer);
        let mut opened = open_customer(&self.turn.runtime.store, id, read).await?;
        opened.states = copy.unwrap_or(opened.states);
        self.states
            .load_customers(&self.turn.plan, &mut opened.states)?;
        self.customers_mut().opened.push(opened);
        Ok(())
    }
}
