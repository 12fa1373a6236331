use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::Durability::{Synced, Unsynced};
use super::{
    Driver, Row, Statement, Write, Written, agenda, counts, customers, listing, rewrite, rows,
    sessions, totals,
};
use crate::data::{SessionId, Timestamp};
use crate::store::{
    Acquired, CustomerQuery, CustomerRecord, Filter, Head, Lease, Page, Queue, Queued, Rewrite,
    RowChange, Rows, SessionRecord, SessionSummary, Shelf, Stamp, Store, StoreError, Tenants,
    Total, TotalsQuery,
};

#[diagnostic::do_not_recommend]
impl<D: Driver> Store for D {
    async fn acquire(
        &self,
        session: SessionId,
        lease: Lease,
        known: Option<Stamp>,
        customer: Option<String>,
    ) -> Result<Acquired, StoreError> {
        let of_customer = customer.as_deref().map(customers::columns_of);
        let acquire =
            sessions::acquire::<D>(session, lease, known).join("", of_customer.unwrap_or_default());
        let acquire = Write::new(acquire, Unsynced);
        let Some(mut row) = self.write(acquire).await?.rows.pop() else {
            return match self.read(sessions::find(session)).await?.is_empty() {
                true => Ok(Acquired::Missing),
                false => Ok(Acquired::Held),
            };
        };
        Ok(Acquired::Session {
            head: head(&mut row)?,
            origin: row.take()?,
            posted: row.take::<Option<u64>>()?.unwrap_or(0),
            customer: match customer {
                Some(_) => Option::zip(row.take()?, row.take()?),
                None => None,
            },
        })
    }

    async fn renew(&self, session: SessionId, lease: Lease) -> Result<(), StoreError> {
        let renew = Write::new(sessions::renew::<D>(session, lease), Unsynced);
        self.write(renew).await.map(drop)
    }

    async fn commit(&self, mut record: SessionRecord) -> Result<(), StoreError> {
        let session = record.summary.id();
        let mut after = D::change_rows(session, std::mem::take(&mut record.rows));
        if let Some(agenda) = record.agenda() {
            after.push(agenda::save::<D>(&record.summary, agenda));
        }
        if let Some(changes) = record.customers() {
            after.extend(customers::change::<D>(session, changes));
        }
        let mut write = Write::new(sessions::save::<D>(&record), Synced);
        write.before = sessions::take_origin::<D>(&record);
        write.after = after;
        let additions = record.additions.take().filter(|it| !it.totals.is_empty());
        let tenant = record.summary.tenant().unwrap_or_default();
        write.additions = additions.map(|it| (tenant.into(), it));

        let Written { rows, doubt } = self.write(write).await?;
        if !rows.is_empty() {
            return Ok(());
        }
        // The second try may have met the first.
        let doubt = doubt.ok_or(StoreError::Conflict)?;
        let confirm = Write::new(sessions::confirm(&record), Synced);
        match self.write(confirm).await?.rows.is_empty() {
            true => Err(StoreError::Backend(doubt)),
            false => Ok(()),
        }
    }

    async fn head(
        &self,
        session: SessionId,
        known: Option<Stamp>,
    ) -> Result<Option<Head>, StoreError> {
        let mut rows = self.read(sessions::head(session, known)).await?;
        rows.first_mut().map(head).transpose()
    }

    async fn stamps(&self, sessions: &[SessionId]) -> Result<Vec<(SessionId, Stamp)>, StoreError> {
        let mut stamps = Vec::new();
        for batch in sessions.chunks(sessions::STAMPS_AT_ONCE) {
            for mut row in self.read(sessions::stamps(batch)).await? {
                let (id, revision) = (row.take()?, row.take()?);
                stamps.push((id, Stamp::new(revision, row.take::<Timestamp>()?.into())));
            }
        }
        Ok(stamps)
    }

    async fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Result<Rows, StoreError> {
        let keyed = |mut row: Row| {
            let key = rows::key_of(&row.take::<Vec<u8>>()?);
            Ok((key, row.take::<Vec<u8>>()?.into()))
        };
        let found = self.read(rows::read(session, shelf, &keys, limit)).await?;
        found.into_iter().map(keyed).collect()
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        let mut rows = self.read(sessions::find_origin(origin)).await?;
        rows.first_mut().map(Row::take).transpose()
    }

    async fn tagged(&self, tag: &str) -> Result<Vec<SessionId>, StoreError> {
        let mut rows = self.read(customers::tagged(tag)).await?;
        rows.iter_mut().map(Row::take).collect()
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        let rows = self.read(listing::list::<D>(filter, page)).await?;
        rows.into_iter().map(listing::summary).collect()
    }

    async fn delete(&self, session: SessionId) -> Result<bool, StoreError> {
        delete_for_good(self, sessions::delete(session)).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        let position = |row: &mut Row| Ok::<_, StoreError>((row.take()?, row.take()?));
        let mut purged = 0;
        let mut after = None;
        let mut size = listing::PURGE_ROWS;
        loop {
            let mut end = self
                .read(listing::end_of_batch(filter, after, size))
                .await?;
            let last = end.first_mut().map(position).transpose()?;
            match run_batch(self, listing::purge(filter, after, last)).await {
                Ok(count) => purged += count,
                // On a disk that is nearly full, a smaller batch may fit.
                Err(_) if size > 1 => {
                    size = size.div_ceil(8);
                    continue;
                }
                Err(error) => return Err(error),
            }
            if last.is_none() {
                return erased(self, purged).await;
            }
            after = last;
            size = listing::PURGE_ROWS.min(2 * size);
        }
    }

    // If the statement is sent twice, it says `false` of its own row.
    async fn post(
        &self,
        session: SessionId,
        number: u64,
        body: Arc<[u8]>,
        is_job: bool,
    ) -> Result<bool, StoreError> {
        let due = is_job.then_some(Timestamp::EPOCH);
        let mut write = Write::new(agenda::count_post::<D>(session, number, due), Synced);
        let row = RowChange::put(Shelf::Inbox, number.into(), body);
        write.after = D::change_rows(session, vec![row]);
        Ok(!self.write(write).await?.rows.is_empty())
    }

    async fn claim(
        &self,
        flows: &[&str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Result<Vec<SessionId>, StoreError> {
        let due = |limit| agenda::due::<D>(flows, now.into(), limit);
        // An idle worker must not take the lock from other processes.
        if D::WRITES_LOCK_ALL && self.read(due(1)).await?.is_empty() {
            return Ok(Vec::new());
        }
        let claim = Write::new(agenda::claim::<D>(due(limit), until.into()), Unsynced);
        let mut claimed = self.write(claim).await?.rows;
        claimed.iter_mut().map(Row::take).collect()
    }

    async fn queued(
        &self,
        queue: Queue,
        tenants: &Tenants,
        after: Option<Queued>,
        limit: u32,
    ) -> Result<Vec<Queued>, StoreError> {
        let queued = |mut row: Row| Ok(Queued::new(row.take::<Timestamp>()?.into(), row.take()?));
        let rows = self
            .read(agenda::queued(queue, tenants, after, limit))
            .await?;
        rows.into_iter().map(queued).collect()
    }

    async fn customers(&self, query: &CustomerQuery) -> Result<Vec<CustomerRecord>, StoreError> {
        let rows = self.read(customers::find(query)).await?;
        rows.into_iter().map(customers::record).collect()
    }

    // If the statement is sent twice, it says `false` of its own record.
    async fn put_customer(
        &self,
        record: CustomerRecord,
        replaces: Option<u64>,
    ) -> Result<bool, StoreError> {
        let put = Write::new(customers::put(&record, replaces), Synced);
        Ok(!self.write(put).await?.rows.is_empty())
    }

    async fn delete_customer(&self, id: &str) -> Result<bool, StoreError> {
        delete_for_good(self, customers::delete(id).then(" RETURNING id")).await
    }

    async fn count(&self, key: &str, ends: SystemTime) -> Result<u64, StoreError> {
        let mut rows = self.read(counts::read(key, ends.into())).await?;
        rows.first_mut().map_or(Ok(0), Row::take)
    }

    // If the statement is sent twice, it may count twice. The turn's own commit follows, and syncs it.
    async fn add_count(&self, key: &str, ends: SystemTime, amount: u32) -> Result<u64, StoreError> {
        let add = Write::new(counts::add(key, ends.into(), amount), Unsynced);
        let mut rows = self.write(add).await?.rows;
        rows.first_mut().map_or(Ok(0), Row::take)
    }

    async fn totals(&self, query: &TotalsQuery) -> Result<Vec<Total>, StoreError> {
        let rows = self.read(totals::find::<D>(query)).await?;
        rows.into_iter().map(totals::total).collect()
    }

    async fn expire_counts(&self, time: SystemTime) -> Result<u64, StoreError> {
        self.settle_totals().await;
        run_batch(self, totals::expire(time.into())).await?;
        repeat_batch(self, counts::expire(time.into())).await
    }

    async fn expire_rows(&self, time: SystemTime) -> Result<u64, StoreError> {
        let expired = repeat_batch(self, rows::expire::<D>(time.into())).await?;
        erased(self, expired).await
    }

    async fn rewrite(&self, cursor: &str, edit: &Rewrite) -> Result<Option<String>, StoreError> {
        rewrite::batch(self, cursor, edit).await
    }

    async fn check_health(&self) -> Result<(), StoreError> {
        self.probe().await
    }
}

fn head(row: &mut Row) -> Result<Head, StoreError> {
    Ok(row
        .take::<Option<_>>()?
        .map_or(Head::Unchanged, Head::Document))
}

/// Says whether there was anything to delete.
async fn delete_for_good(driver: &impl Driver, delete: Statement) -> Result<bool, StoreError> {
    let deleted = driver.write(Write::new(delete, Synced)).await?.rows;
    Ok(erased(driver, deleted.len() as u64).await? > 0)
}

async fn erased(driver: &impl Driver, count: u64) -> Result<u64, StoreError> {
    if count > 0 {
        driver.erase_deleted().await?;
    }
    Ok(count)
}

/// Until it changes no row. Says how many it changed.
async fn repeat_batch(driver: &impl Driver, batch: Statement) -> Result<u64, StoreError> {
    let mut total = 0;
    while let changed @ 1.. = run_batch(driver, batch.clone()).await? {
        total += changed;
    }
    Ok(total)
}

async fn run_batch<D: Driver>(driver: &D, batch: Statement) -> Result<u64, StoreError> {
    let started = Instant::now();
    let mut write = Write::new(batch, Synced);
    write.deletes = true;
    let changed = driver.write(write).await?.rows.len() as u64;
    if D::WRITES_LOCK_ALL {
        // Other processes poll for the lock, and would never find it free.
        tokio::time::sleep(started.elapsed() / 2).await;
    }
    Ok(changed)
}
