use std::time::Duration;

use picoflow::{ErrorCode, Status};

use super::*;

on_each_store!(
    each_turn_can_be_taken_back,
    a_message_is_sent_again_and_its_file_stored_once
);

async fn each_turn_can_be_taken_back(store: AnyStore) {
    let chat = Chat::start(store, Level::Transcript)
        .await
        .replica(Level::Transcript, Limits::default().row_bytes(600));
    let mut earlier = Vec::new();
    for said in ["do tea", "One", "do forget", "do ask", "do cake", "do end"] {
        earlier.push((said, chat.progress().await, chat.transcript().await));
        chat.say(said).await;
    }
    let usage = chat.session().await.usage();
    for (said, expected, transcript) in earlier.into_iter().rev() {
        let turn = chat.turn_of(said).await;
        let revision = chat.session().await.revision();
        assert_eq!(
            progress(&chat.journal().state_before(turn).await.unwrap()),
            expected
        );
        chat.journal().rewind(turn).await.unwrap();

        let session = chat.session().await;
        assert_eq!(progress(&session), expected, "before {said}");
        assert_eq!(
            (session.revision(), session.status(), session.usage()),
            (revision + 1, Status::Running, usage)
        );
        assert_eq!(
            chat.transcript().await,
            [transcript, vec![format!("rewound to before turn {turn}")]].concat()
        );
        assert!(chat.entry(&format!("user: {said}")).await.is_rewound());
    }
    chat.say("Edited").await;
    assert_eq!(
        last_request(&chat.model),
        ["user: Hi", "assistant: Heard Hi", "user: Edited"]
    );
}

async fn a_message_is_sent_again_and_its_file_stored_once(store: AnyStore) {
    let chat = Chat::start(store, Level::Trace).await;
    chat.say(Message::user("Look").with_attachment(photo(1, 200_000)))
        .await;
    chat.say("do forget").await;
    let cold = chat.replica(Level::Trace, Limits::default().cache_bytes(0));
    cold.journal()
        .rewind(chat.turn_of("do forget").await)
        .await
        .unwrap();
    assert!(chat.row_bytes().await < 220_000);

    let turn = chat.turn_of("Look").await;
    let message = chat.journal().message(turn).await.unwrap().unwrap();
    chat.journal().rewind(turn).await.unwrap();
    chat.say(message).await;
    assert_eq!(
        chat.session().await.messages_in("Desk")[2].attachments(),
        [photo(1, 200_000)]
    );
    assert!(chat.row_bytes().await < 220_000);
}

#[tokio::test]
async fn an_edited_first_message_chooses_the_first_step_again() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    chat.journal()
        .rewind(chat.turn_of("Hi").await)
        .await
        .unwrap();
    chat.say("annex").await;
    let session = chat.session().await;
    assert_eq!(sequence(&session), [(1, "Annex")]);
    assert_eq!(Vec::from_iter(session.namespaces()), ["Annex"]);
    assert_eq!(
        session.context::<Value>().unwrap(),
        json!({ "plan": "gold" })
    );
}

#[tokio::test]
async fn it_stops_at_each_kind_of_barrier() {
    for (said, why) in [
        ("do pay", "an effect was started"),
        ("do jam", "an effect was started"),
        ("do guess", "a step forbade a rewind"),
        ("do refund", "an approval was spent"),
        ("unseen", "turns were taken with no journal"),
    ] {
        let chat = Chat::start(memory(), Level::Transcript).await;
        let level = (said != "unseen").then_some(Level::Transcript);
        let reply = chat
            .replica(level, Limits::default())
            .send(|turn| turn.message(said))
            .await;
        if let Some(approval) = reply.as_ref().ok().and_then(Reply::approval) {
            chat.send(|turn| turn.approve(approval.id())).await.unwrap();
        }
        let first = chat.turn_of("Hi").await;
        assert_contains(chat.journal().rewind(first).await.unwrap_err(), why);

        chat.say("After").await;
        chat.journal()
            .rewind(chat.turn_of("After").await)
            .await
            .unwrap();
        let before = chat.session().await.to_json().unwrap();
        let refusal = chat.journal().rewind(first).await.unwrap_err();
        assert_eq!(refusal.code(), ErrorCode::RewindRefused);
        assert_contains(refusal, why);
        assert_eq!(chat.session().await.to_json().unwrap(), before);

        chat.journal().rewind_anyway(first).await.unwrap();
        chat.say("Anew").await;
        assert_eq!(last_request(&chat.model), ["user: Anew"]);
    }
}

#[tokio::test]
async fn insisting_repeats_no_effect_and_revives_no_approval() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    chat.say("do pay").await;
    chat.journal()
        .rewind_anyway(chat.turn_of("do pay").await)
        .await
        .unwrap();
    assert_eq!(chat.say("do pay").await.text(), "Did pay");
    assert_eq!(chat.log.take().len(), 1);

    let spent = chat.say("do refund").await.approval().unwrap().id();
    chat.send(|turn| turn.approve(spent)).await.unwrap();
    chat.journal()
        .rewind_anyway(chat.entry("approved").await.turn().unwrap())
        .await
        .unwrap();
    let stale = chat.send(|turn| turn.approve(spent)).await.unwrap_err();
    assert_eq!(stale.code(), ErrorCode::ApprovalNotPending);
    assert_eq!(
        chat.session().await.approval().unwrap().calls()[0].name(),
        "act"
    );
}

#[tokio::test]
async fn a_denial_can_be_taken_back() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    let approval = chat.say("do refund").await.approval().unwrap().id();
    chat.send(|turn| turn.deny(approval, "No")).await.unwrap();
    chat.journal()
        .rewind(chat.entry("denied").await.turn().unwrap())
        .await
        .unwrap();
    assert_eq!(
        chat.send(|turn| turn.approve(approval))
            .await
            .unwrap()
            .text(),
        "Did refund"
    );
}

#[tokio::test]
async fn a_late_repeat_of_a_rewound_request_does_not_run_again() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    let answered = |turn: Turn| turn.message("do tea").request_id("one");
    let failed = |turn: Turn| turn.message("do fail").request_id("two");
    chat.send(answered).await.unwrap();
    chat.send(failed).await.unwrap_err();
    chat.journal()
        .rewind(chat.turn_of("do tea").await)
        .await
        .unwrap();
    assert_eq!(chat.send(answered).await.unwrap().text(), "Did tea");
    assert_eq!(
        chat.send(failed).await.unwrap_err().code(),
        ErrorCode::RequestAbandoned
    );
    assert_eq!(chat.session().await.state::<Desk>().unwrap().notes, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_a_turn_on_another_replica_and_sees_its_barrier() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    let other = chat.replica(Level::Transcript, Limits::default());
    let _ = chat.model.clone().latency(Duration::from_secs(5));
    let journal = chat.journal();
    let (_, rewound) =
        tokio::join!(biased; other.say("do pay"), journal.rewind(chat.turn_of("Hi").await));
    assert_eq!(rewound.unwrap_err().code(), ErrorCode::RewindRefused);
    other.say("The lease was given up").await;
}

#[tokio::test]
async fn it_needs_a_turn_that_counts_and_an_engine_with_a_journal() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    chat.say("One").await;
    let turn = chat.turn_of("One").await;
    let plain = chat.replica(None, Limits::default()).journal();
    assert_contains(
        plain.rewind(turn).await.unwrap_err(),
        "build the engine with .journal(..)",
    );
    assert_contains(
        plain.fork().await.unwrap_err(),
        "build the engine with .journal(..)",
    );

    chat.journal().rewind(turn).await.unwrap();
    for wrong in [0, 1, u64::from(turn), u64::from(turn) + 1, u64::MAX] {
        let error = chat
            .journal()
            .rewind_anyway(wrong.into())
            .await
            .unwrap_err();
        assert_eq!(error.code(), ErrorCode::EntryNotFound, "{wrong}");
    }
}
