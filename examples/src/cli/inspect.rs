use std::io::{Write, stdout};

use jiff::Timestamp;
use picoflow::store::{Filter, Page, Store};
use picoflow::{Engine, Result, SessionId};

pub async fn list(engine: &Engine) -> Result<()> {
    const PAGE_SIZE: u32 = 200;
    let mut page = Page::first(PAGE_SIZE);
    loop {
        let sessions = engine.store().list(&Filter::all(), &page).await?;
        for session in &sessions {
            let updated = Timestamp::try_from(session.updated_at())?;
            writeln!(
                stdout(),
                "{}  {updated:.0}  {:9}  {}/{}",
                session.id(),
                session.status(),
                session.flow(),
                session.step()
            )?;
        }
        let Some(last) = sessions.last() else {
            return Ok(());
        };
        page = Page::after(last, PAGE_SIZE);
    }
}

pub async fn show(engine: &Engine, id: SessionId) -> Result<()> {
    let session = engine
        .session(id)
        .await?
        .ok_or_else(|| format!("There is no session {id}"))?;
    Ok(writeln!(
        stdout(),
        "{:#}",
        session.to_json()?.parse::<serde_json::Value>()?
    )?)
}
