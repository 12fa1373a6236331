//! `full-disk FOLDER` fills that folder's disk with sessions, purges them, and saves again. See `tests/full-disk`.

use std::time::SystemTime;

use picoflow::store::backend::SessionRecord;
use picoflow::store::{Filter, SessionSummary, Store, StoreError, open};
use picoflow::{Result, Status};

async fn save(store: &impl Store, number: u64) -> Result<(), StoreError> {
    let id = format!("{number:032x}")
        .parse()
        .map_err(StoreError::backend)?;
    let summary = SessionSummary::new(id, "Flow", "Step", Status::Running, SystemTime::now());
    store
        .commit(SessionRecord::new(summary, 1, "x".repeat(30_000)))
        .await
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = std::env::args().nth(1).ok_or("no folder")?;
    let store = open(&format!("sqlite:{folder}/sessions.db")).await?;
    let mut saved = 0;
    while save(&store, saved).await.is_ok() {
        saved += 1;
    }
    assert_eq!(store.purge(&Filter::all()).await?, saved);
    for number in 0..saved / 2 {
        save(&store, number).await?;
    }
    println!("{saved} sessions filled the disk, and were purged");
    Ok(())
}
