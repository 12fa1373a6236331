//! A save writes what its turn added.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::durability::assert_fits_schema;

on_each_store!(
    a_large_session_is_split_and_a_small_one_joined,
    replicas_take_turns_with_stale_caches
);

async fn a_large_session_is_split_and_a_small_one_joined(store: AnyStore) {
    let chat = Chat::start(store.clone(), None).await;
    chat.say(Message::user("Look").with_attachment(photo(1, 50_000)))
        .await;
    chat.say(Message::user("Again").with_attachment(photo(1, 50_000)))
        .await;
    let head = chat.head().await;
    assert!(head.contains(r#""parts":"#) && head.len() < 2000, "{head}");
    assert_fits_schema(&head.parse().unwrap());
    assert!((50_000..52_000).contains(&chat.row_bytes().await));
    assert_eq!(
        store.load(chat.id).await.unwrap(),
        Some(chat.session().await.to_json().unwrap())
    );

    chat.say("do forget").await;
    assert!(!chat.head().await.contains(r#""parts":"#));
    assert_eq!(chat.row_bytes().await, 0, "what leaves memory is deleted");

    let holding_off = chat.replica(None, Limits::default().row_bytes(usize::MAX));
    holding_off
        .say(Message::user("Look").with_attachment(photo(1, 50_000)))
        .await;
    assert!(!chat.head().await.contains(r#""parts":"#));
}

async fn replicas_take_turns_with_stale_caches(store: AnyStore) {
    let one = Chat::start(store, Level::Transcript).await;
    let other = one.replica(Level::Transcript, Limits::default().row_bytes(0));
    let notes = Vec::from_iter((0..12).map(|number| number.to_string()));
    for (note, replica) in notes
        .iter()
        .zip([&one, &one, &other, &one, &other, &other].iter().cycle())
    {
        replica.say(format!("do {note}")).await;
    }
    assert_eq!(one.session().await.state::<Desk>().unwrap().notes, notes);
    assert_eq!(one.transcript().await.len(), 26);
}

/// The mean bytes that a turn writes and reads.
async fn cost(chat: &Chat, meter: &Meter) -> (usize, usize) {
    const TURNS: usize = 20;
    meter.tap.take();
    for number in 0..TURNS {
        let said = format!("Turn {number} is about as long as most that people write in a chat.");
        chat.send(|turn| {
            turn.message(said)
                .request_id(fastrand::u128(..).to_string())
        })
        .await
        .unwrap();
    }
    let Traffic { written, read, .. } = meter.tap.take();
    (written / TURNS, read / TURNS)
}

#[tokio::test]
async fn a_turn_costs_the_same_in_a_long_session_after_a_photo_and_in_a_window() {
    for (level, window) in [
        (None, None),
        (Some(Level::Trace), None),
        (Some(Level::Transcript), Some(300)),
    ] {
        let meter = Meter::default();
        let model = MockModel::new().rule(clerk);
        let builder = Engine::builder()
            .provider("mock", model)
            .store(meter.clone());
        let builder = builder.flow_with::<Office>(|config| {
            if let Some(keep) = window {
                config.compaction("Desk", Compaction::window(keep));
            }
        });
        let chat =
            Chat::start_with(|_| level.into_iter().fold(builder, EngineBuilder::journal)).await;
        let (early, _) = cost(&chat, &meter).await;
        chat.say(Message::user("Look").with_attachment(photo(1, 200_000)))
            .await;
        for _ in 0..12 {
            let (written, read) = cost(&chat, &meter).await;
            assert!(
                written < early,
                "{written} bytes against {early}, with {level:?}"
            );
            assert_eq!(read, 0, "a cached session is not read again");
        }
    }
}

#[tokio::test]
async fn the_cache_is_bounded() {
    let meter = Meter::default();
    let limits = Limits::default().cache_bytes(20_000);
    let oldest = Chat::start_with(|builder| builder.store(meter.clone()).limits(limits)).await;
    let mut newest = oldest.clone();
    for _ in 0..9 {
        newest.id = oldest
            .engine
            .run(Turn::new("Office").owner("ada"))
            .await
            .unwrap()
            .session();
    }
    newest.say("Cached").await;
    assert_eq!(meter.tap.take().read, 0);
    oldest.say("Not cached").await;
    assert!(meter.tap.take().read > 0);
}

#[derive(Clone, Debug)]
enum Move {
    Say(usize),
    Send(u64),
    Do(&'static str),
}

fn moves() -> impl Strategy<Value = Vec<(Move, usize)>> {
    let deeds = vec![
        "tea", "pay", "jam", "forget", "fail", "ask", "rate", "refund",
    ];
    let one = prop_oneof![
        (0..400usize).prop_map(Move::Say),
        (0..3u64).prop_map(Move::Send),
        proptest::sample::select(deeds).prop_map(Move::Do),
    ];
    proptest::collection::vec((one, 0..4usize), 1..25)
}

/// With the ids that the engine makes up left out.
fn essence(session: &Session) -> (Vec<String>, Vec<Attachment>, Vec<String>) {
    let messages = session
        .namespaces()
        .flat_map(|namespace| session.messages_in(namespace));
    let messages = Vec::from_iter(messages.cloned());
    let files = messages
        .iter()
        .flat_map(Message::attachments)
        .cloned()
        .collect();
    (
        lines(&messages),
        files,
        session.state::<Desk>().unwrap().notes,
    )
}

async fn split_and_whole_agree(moves: Vec<(Move, usize)>, level: Option<Level>) {
    let whole = Chat::start_with(|builder| builder.store(spy(|_| None))).await;
    let first = Chat::start(memory(), level).await;
    let replicas = [0, 900, 3000, usize::MAX]
        .map(|bytes| first.replica(level, Limits::default().row_bytes(bytes)));
    for (next, replica) in moves {
        let message = match next {
            Move::Say(length) => Message::user("é".repeat(length + 1)),
            Move::Send(seed) => Message::user("Look").with_attachment(photo(seed, 700)),
            Move::Do(what) => Message::user(format!("do {what}")),
        };
        let before = first.progress().await;
        for chat in [&whole, &replicas[replica]] {
            let _ = chat.send(|turn| turn.message(message.clone())).await;
        }
        let (messages, files, notes) = essence(&first.session().await);
        let own = BTreeSet::from_iter(first.rows(Shelf::Files).await.into_values());
        let in_journal = BTreeSet::from_iter(first.rows(Shelf::JournalFiles).await.into_values());
        assert!(
            own.iter()
                .all(|kept| files.iter().any(|file| file.data() == &**kept)),
            "a file was left behind"
        );
        assert!(own.is_disjoint(&in_journal), "a file is stored twice");
        assert_eq!((messages, files, notes), essence(&whole.session().await));
        if level.is_some() {
            let rebuilt = first
                .journal()
                .state_before(first.turn_of("").await)
                .await
                .unwrap();
            assert_eq!(progress(&rebuilt), before);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_split_session_is_the_whole_one(moves in moves(), keeps_trace: bool) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(split_and_whole_agree(moves, keeps_trace.then_some(Level::Trace)));
    }
}
