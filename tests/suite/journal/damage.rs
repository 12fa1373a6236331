//! A row that is missing or changed is an error, and never a shorter history.

use picoflow::store::SessionSummary;
use picoflow::store::backend::{RowChange, SessionRecord};
use picoflow::{ErrorCode, Status};

use super::*;

on_each_store!(every_row_is_missed);

/// Changes a row behind the engine's back.
async fn tamper(chat: &Chat, revision: &mut u64, change: RowChange) {
    *revision += 1;
    let summary = SessionSummary::new(
        chat.id,
        "Office",
        "Desk",
        Status::Running,
        std::time::SystemTime::now(),
    );
    let record = SessionRecord::new(
        summary.with_owner(Some("ada".into())),
        *revision,
        chat.head().await,
    );
    chat.engine
        .store()
        .commit(record.with_rows(vec![change]))
        .await
        .unwrap();
}

async fn read_everything(chat: &Chat, calls: &[u64]) -> Result<(), Error> {
    chat.engine.customer("ada").export().await?;
    for call in calls {
        chat.journal().request(*call).await?;
    }
    Ok(())
}

async fn every_row_is_missed(store: AnyStore) {
    let limits = Limits::default().row_bytes(0).cache_bytes(0);
    let chat = Chat::start(store, Level::Trace)
        .await
        .replica(Level::Trace, limits.clone());
    chat.say(Message::user("Look").with_attachment(photo(1, 9)))
        .await;
    chat.say("do pay").await;
    chat.replica(None, limits)
        .say(Message::user("More").with_attachment(photo(2, 9)))
        .await;
    let calls = [chat.entry("mock").await.number()];
    let mut revision = chat.session().await.revision();

    for shelf in [
        Shelf::Parts,
        Shelf::Files,
        Shelf::Journal,
        Shelf::JournalFiles,
        Shelf::Trace,
        Shelf::TraceTexts,
    ] {
        let rows = chat.rows(shelf).await;
        assert!(!rows.is_empty(), "{shelf:?}");
        for (key, body) in &rows {
            let mut flipped = body.to_vec();
            flipped[body.len() * 2 / 3] ^= 1;
            let mut faults = vec![
                RowChange::remove(shelf, *key),
                RowChange::put(shelf, *key, flipped),
                RowChange::put(shelf, *key, &body[..body.len() / 2]),
            ];
            let another = rows.values().find(|other| *other != body);
            faults.extend(another.map(|other| RowChange::put(shelf, *key, other.clone())));
            for fault in faults {
                tamper(&chat, &mut revision, fault.clone()).await;
                let mut errors = vec![read_everything(&chat, &calls).await.err()];
                if matches!(shelf, Shelf::Parts | Shelf::Files) {
                    errors.push(chat.send(|turn| turn.message("On")).await.err());
                } else {
                    errors.push(chat.journal().fork().await.err());
                }
                if shelf == Shelf::Journal {
                    errors.push(chat.journal().transcript().entries().await.err());
                }
                for error in errors {
                    let error = error.unwrap_or_else(|| panic!("nothing noticed {fault:?}"));
                    assert_eq!(error.code(), ErrorCode::SessionUnreadable, "{fault:?}");
                    assert_contains(error, &format!("Session {} is corrupt", chat.id));
                }
            }
            tamper(
                &chat,
                &mut revision,
                RowChange::put(shelf, *key, body.clone()),
            )
            .await;
        }
    }
    read_everything(&chat, &calls).await.unwrap();
}
