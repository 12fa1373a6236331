//! What a memory store holds under its lock.

use foldhash::HashMap;

use super::customers::Customers;
use super::tags::Tags;
use super::totals::Totals;
use super::{agendas, counts, leases, rows};
use crate::data::SessionId;
use crate::store::{Filter, Head, Predecessor, SessionRecord, SessionSummary, Stamp};

#[derive(Default)]
pub(super) struct Tables {
    pub sessions: HashMap<SessionId, Box<Session>>,
    pub origins: HashMap<String, SessionId>,
    pub agendas: agendas::Agendas,
    pub counts: counts::Counts,
    pub totals: Totals,
    pub tags: Tags<SessionId>,
    pub customers: Customers,
}

pub(super) struct Session {
    pub summary: SessionSummary,
    pub stamp: Stamp,
    pub origin: Option<String>,
    pub document: String,
    pub lease: leases::LastLease,
    pub rows: rows::SessionRows,
    pub tags: Vec<String>,
}

impl Session {
    pub fn head(&self, known: Option<Stamp>) -> Head {
        match known == Some(self.stamp) {
            true => Head::Unchanged,
            false => Head::Document(self.document.clone()),
        }
    }
}

impl Tables {
    /// `None` for a conflict.
    pub fn commit(&mut self, mut record: SessionRecord) -> Option<()> {
        let (id, agenda) = (record.summary.id(), record.agenda());
        let rows = std::mem::take(&mut record.rows);
        let changes = record.customers.take().map(|it| *it).unwrap_or_default();
        let additions = record.additions.take();
        let mut expected = changes.expected.iter();
        if expected.any(|(id, version)| self.customers.version(id) != Some(*version)) {
            return None;
        }
        let stored = match record.revision() {
            1 => self.insert(record)?,
            _ => self.replace(record)?,
        };
        rows.into_iter()
            .for_each(|change| stored.rows.apply(change));
        for tag in &changes.tags {
            if !stored.tags.contains(tag) {
                stored.tags.push(tag.clone());
            }
        }
        changes.tags.iter().for_each(|tag| self.tags.add(tag, id));
        for record in changes.put {
            self.customers.put(record);
        }
        for id in &changes.removed {
            self.customers.remove(id);
        }
        if let Some(additions) = additions {
            self.totals
                .add(self.sessions[&id].summary.tenant(), *additions);
        }
        if let Some(agenda) = agenda {
            self.agendas.save(id, agenda);
        }
        Some(())
    }

    fn insert(&mut self, record: SessionRecord) -> Option<&mut Session> {
        let id = record.summary.id();
        let holder = record.origin().and_then(|it| self.origins.get(it)).copied();
        let as_stored = |holder| Predecessor::new(holder, self.sessions[&holder].stamp.revision);
        let yields = |holder| record.predecessor() == Some(as_stored(holder));
        if self.sessions.contains_key(&id) || !holder.is_none_or(yields) {
            return None;
        }
        if let Some(predecessor) = holder.and_then(|holder| self.sessions.get_mut(&holder)) {
            predecessor.origin = None;
        }
        if let Some(origin) = &record.origin {
            self.origins.insert(origin.clone(), id);
        }
        let mut lease = leases::LastLease::default();
        record.lease().into_iter().for_each(|it| lease.set(it));
        let rows = rows::SessionRows::default();
        Some(self.sessions.entry(id).or_insert(Box::new(Session {
            stamp: Stamp::of(&record),
            summary: record.summary,
            origin: record.origin,
            document: record.document,
            lease,
            rows,
            tags: Vec::new(),
        })))
    }

    fn replace(&mut self, record: SessionRecord) -> Option<&mut Session> {
        let stored = self.sessions.get_mut(&record.summary.id())?;
        let follows = stored.stamp.revision + 1 == record.revision();
        let has_origin = record.origin.is_none() || record.origin == stored.origin;
        let may_write = follows
            && has_origin
            && match record.lease() {
                Some(lease) => stored.lease.renew(lease),
                None => !stored.lease.is_held(),
            };
        if !may_write {
            return None;
        }
        stored.stamp = Stamp::of(&record);
        stored.summary = record.summary;
        stored.document = record.document;
        Some(stored)
    }

    pub fn remove(&mut self, id: SessionId) -> bool {
        let Some(stored) = self.sessions.remove(&id) else {
            return false;
        };
        if let Some(origin) = &stored.origin {
            self.origins.remove(origin);
        }
        for tag in &stored.tags {
            self.tags.remove(tag, &id);
        }
        self.agendas.forget(id);
        true
    }

    pub fn matching(&self, filter: &Filter) -> impl Iterator<Item = &SessionSummary> {
        let summaries = self.sessions.values().map(|it| &it.summary);
        summaries.filter(|summary| filter.matches(summary))
    }
}
