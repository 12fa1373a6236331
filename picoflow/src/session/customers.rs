//! Reads a customer's record, and saves what a turn changed of it with the session.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::document::{
    CustomerDocument, CustomerWork, Document, FollowUp, Handlers, OpenCustomer, StoredCustomer,
    StoredStep, Tag,
};
use crate::error::{Error, ErrorCode};
use crate::json;
use crate::store::{
    AnyStore, CustomerChanges, CustomerQuery, CustomerRecord, SessionRecord, Store, StoreError,
};

/// Each lost race means that another session of the customer has saved.
const RACES: usize = 256;

/// Makes the record if there is none, so that each later save can tell whether it was erased.
/// `read` is its version and body, if those came with the session.
pub(crate) async fn open_customer(
    store: &AnyStore,
    id: String,
    mut read: Option<(u64, String)>,
) -> Result<OpenCustomer, Error> {
    for _ in 0..RACES {
        if read.is_none() {
            read = read_record(store, &id).await?;
        }
        if let Some((version, body)) = read {
            return Ok(OpenCustomer::new(id, version, decode_record(&body)?));
        }
        let document = CustomerDocument {
            instance: Uuid::new_v4(),
            states: Vec::new(),
        };
        let record = state_record(&id, CustomerRecord::new_version(), &document)?;
        let version = record.version;
        if store.put_customer(record, None).await? {
            return Ok(OpenCustomer::new(id, version, document));
        }
    }
    Err(StoreError::Conflict.into())
}

pub(crate) fn decode_record<T: DeserializeOwned>(body: &str) -> Result<T, Error> {
    json::strictly(body).map_err(|cause| {
        let code = match cause.is::<json::UnknownField>() {
            true => ErrorCode::SessionTooNew,
            false => ErrorCode::SessionUnreadable,
        };
        Error::caused_by(
            code,
            "A customer's record cannot be read, or decrypted",
            cause,
        )
    })
}

async fn read_record(store: &AnyStore, id: &str) -> Result<Option<(u64, String)>, Error> {
    let mut records = store.customers(&CustomerQuery::Id(id.into())).await?;
    Ok(records.pop().map(|record| (record.version, record.body)))
}

/// The record of an enqueued turn. Whoever deletes it has settled the turn, for every replica that has begun it.
#[derive(Clone)]
pub(crate) struct QueuedRecord {
    pub(super) id: String,
    version: u64,
}

impl QueuedRecord {
    /// With `RequestAbandoned` if it is gone.
    pub async fn read(store: &AnyStore, id: &str) -> Result<Self, Error> {
        let message = "Another replica has settled the enqueued turn, or its customer was erased";
        let read = read_record(store, id).await?;
        let (version, _) = read.ok_or_else(|| Error::new(ErrorCode::RequestAbandoned, message))?;
        let id = id.into();
        Ok(Self { id, version })
    }
}

fn state_record(
    id: &str,
    version: u64,
    document: &CustomerDocument,
) -> Result<CustomerRecord, Error> {
    Ok(CustomerRecord {
        id: id.into(),
        version,
        tags: [Some(id.into()), None, None],
        due: None,
        body: serde_json::to_string(document).map_err(Document::unwritable)?,
    })
}

fn follow_up_record(id: &str, follow_up: &FollowUp) -> Result<CustomerRecord, Error> {
    let tenant = follow_up.tenant.as_deref();
    let of_person = |name: &Option<String>| name.as_ref().map(|it| Tag::customer(tenant, it));
    let of_key = follow_up.key.as_ref().map(|it| Tag::key(tenant, it));
    Ok(CustomerRecord {
        id: id.into(),
        version: CustomerRecord::new_version(),
        tags: [
            of_person(&follow_up.customer),
            of_person(&follow_up.owner),
            of_key,
        ],
        due: Some((follow_up.flow.clone(), follow_up.due.into())),
        body: serde_json::to_string(follow_up).map_err(Document::unwritable)?,
    })
}

/// The share of one save that is about customers.
#[derive(Default)]
pub(super) struct CustomerSave {
    pub changes: CustomerChanges,
    pub opened: Vec<OpenCustomer>,
    /// It must exist. A worker's claim gives it another version, which is no conflict.
    pub queued: Option<QueuedRecord>,
    /// With none, no state is written.
    pub handlers: Option<Arc<dyn Handlers>>,
}

impl CustomerSave {
    /// The first `saved` of the follow-ups were in earlier saves.
    pub fn add(&mut self, work: &CustomerWork, saved: usize) -> Result<(), Error> {
        self.opened.clone_from(&work.opened);
        self.changes.tags.extend_from_slice(&work.labels);
        let unsaved = work.follow_ups.iter().skip(saved);
        let newest: BTreeMap<_, _> = unsaved.map(|(id, follow_up)| (id, follow_up)).collect();
        for (id, follow_up) in newest {
            match follow_up {
                Some(follow_up) => self.changes.put.push(follow_up_record(id, follow_up)?),
                None => self.changes.removed.push(id.clone()),
            }
        }
        Ok(())
    }

    /// The inner error is the store's own. Another session's save of the customer is merged, and is no conflict.
    pub async fn commit(
        mut self,
        store: &AnyStore,
        record: SessionRecord,
    ) -> Result<Result<(), StoreError>, Error> {
        if self.opened.is_empty() && self.queued.is_none() {
            return Ok(store.commit(record.with_customers(self.changes)).await);
        }
        for _ in 0..RACES {
            let mut changes = self.changes.clone();
            let queued = self.queued.clone().map(|it| (it.id, it.version));
            changes.expected.extend(queued);
            let written = self.opened.iter().map(|it| self.plan(it, &mut changes));
            let written: Vec<_> = written.collect::<Result<_, _>>()?;
            match store.commit(record.clone().with_customers(changes)).await {
                Ok(()) => {
                    for (customer, written) in self.opened.iter().zip(written) {
                        *customer.stored.lock() = written;
                    }
                    return Ok(Ok(()));
                }
                Err(StoreError::Conflict) if self.read_again(store).await? => {}
                failed => return Ok(failed),
            }
        }
        Ok(Err(StoreError::Conflict))
    }

    /// Adds to `changes`, and gives what is stored once those are made.
    fn plan(
        &self,
        customer: &OpenCustomer,
        changes: &mut CustomerChanges,
    ) -> Result<StoredCustomer, Error> {
        let mut stored = customer.stored.lock().clone();
        // Also if nothing is written, or a turn could store what it read of someone who has been erased since.
        changes.expected.push((customer.id.clone(), stored.version));
        let Some(handlers) = self
            .handlers
            .as_ref()
            .filter(|_| stored.saved != customer.states)
        else {
            return Ok(stored);
        };
        let saved = std::mem::replace(&mut stored.saved, customer.states.clone());
        let states = &mut stored.document.states;
        for after in customer.states.iter().filter(|it| !saved.contains(it)) {
            let is_namesake = |other: &StoredStep| other.name == after.name;
            let before = saved.iter().find(|it| is_namesake(it));
            match states.iter_mut().find(|it| is_namesake(it)) {
                Some(theirs) if Some(&*theirs) == before => *theirs = after.clone(),
                Some(theirs) => *theirs = handlers.merge(theirs, before, after)?,
                None => states.push(after.clone()),
            }
        }
        stored.version = CustomerRecord::new_version();
        changes.put.push(state_record(
            &customer.id,
            stored.version,
            &stored.document,
        )?);
        Ok(stored)
    }

    /// Says whether any record has changed.
    async fn read_again(&mut self, store: &AnyStore) -> Result<bool, Error> {
        let mut has_changed = false;
        if let Some(queued) = &mut self.queued {
            let read = QueuedRecord::read(store, &queued.id).await?;
            has_changed = read.version != queued.version;
            *queued = read;
        }
        for customer in &self.opened {
            let (version, body) = read_record(store, &customer.id).await?.ok_or_else(erased)?;
            let document: CustomerDocument = decode_record(&body)?;
            let stored = &mut *customer.stored.lock();
            if document.instance != stored.document.instance {
                return Err(erased());
            }
            has_changed |= version != stored.version;
            (stored.version, stored.document) = (version, document);
        }
        Ok(has_changed)
    }
}

fn erased() -> Error {
    let message =
        "The customer was erased during this turn. Part of the turn may have taken effect";
    Error::new(ErrorCode::SessionGone, message)
}
