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

pub async fn transcript(engine: &Engine, id: SessionId, with_trace: bool) -> Result<()> {
    let journal = engine.journal(id);
    let journal = if with_trace {
        journal
    } else {
        journal.transcript()
    };
    for entry in journal.entries().await? {
        let at = Timestamp::try_from(entry.at())?;
        let step = entry
            .step()
            .map(|step| format!("[{step}] "))
            .unwrap_or_default();
        // Further lines are indented and escape codes are dropped, so no text can pose as an entry.
        let mut text = entry.to_string();
        text.retain(|character| matches!(character, '\n' | '\t') || !character.is_control());
        let text = text.replace('\n', &format!("\n{:28}", ""));
        writeln!(stdout(), "{:>4}  {at:.0}  {step}{text}", entry.number())?;
    }
    Ok(())
}
