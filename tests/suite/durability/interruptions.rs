//! Saves that fail, futures that are dropped, turns that overlap, and shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use picoflow::prelude::*;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{MemoryStore, SessionSummary, Store};
use picoflow::{ErrorCode, Limits, Status};
use picoflow_testkit::MockModel;
use picoflow_tests::shop;

use super::{Scratch, assert_holds};
use crate::support::*;

fn order(item: &str) -> Turn {
    Turn::new("Shop").message(item).request_id(item)
}

#[tokio::test(start_paused = true)]
async fn whichever_save_fails_the_error_is_clear_and_a_retry_applies_the_turn_once() {
    const SAVES: usize = 13;
    let items = ["a", "b", "c-last"].map(String::from);
    for (failing, fault) in
        (0..=SAVES).flat_map(|save| [(save, Fault::Refused), (save, Fault::Unacknowledged)])
    {
        let saves = AtomicUsize::new(0);
        let scratch = Scratch::new();
        let store = spy(move |_| (saves.fetch_add(1, Relaxed) == failing).then_some(fault));
        let engine = shop::engine(store, &scratch.ledger);
        let mut session = None;
        let mut errors = Vec::new();
        for item in &items {
            let reply = match engine.run(order(item).session(session)).await {
                Ok(reply) => reply,
                Err(error) => {
                    errors.push(format!("{error:?}"));
                    engine.run(order(item).session(session)).await.unwrap()
                }
            };
            session = Some(reply.session());
        }
        let expected = (failing < SAVES)
            .then_some("STORE_FAILED: The session store failed: the disk is on fire");
        assert_eq!(errors, expected.as_slice(), "save {failing}");
        assert_holds(&stored(&engine, session.unwrap()).await, &items);
        assert_eq!(scratch.ledger.items(), items);
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_dropped_mid_call_leaves_the_session_unlocked_and_valid() {
    let scratch = Scratch::new();
    let engine = shop::engine(MemoryStore::new(), &scratch.ledger);
    let session = engine.run(order("a")).await.unwrap().session();
    {
        let mut turn = std::pin::pin!(engine.run(order("b").session(session)));
        while scratch.ledger.items().len() < 2 {
            assert!(futures_util::poll!(&mut turn).is_pending());
            tokio::time::advance(Duration::from_millis(1)).await;
        }
    }
    assert_contains(
        stored(&engine, session)
            .await
            .messages_in("shop")
            .last()
            .unwrap(),
        "was interrupted",
    );
    engine.run(order("b").session(session)).await.unwrap();
    assert_holds(&stored(&engine, session).await, &["a".into(), "b".into()]);
}

#[tokio::test(start_paused = true)]
async fn turns_of_one_session_queue_in_order() {
    let scratch = Scratch::new();
    let engine = shop::engine(MemoryStore::new(), &scratch.ledger);
    let items: Vec<_> = (0..20).map(|item| item.to_string()).collect();
    let session = engine.run(order(&items[0])).await.unwrap().session();
    assert!(
        join_all(
            items[1..]
                .iter()
                .map(|item| engine.run(order(item).session(session)))
        )
        .await
        .iter()
        .all(Result::is_ok)
    );
    assert_holds(&stored(&engine, session).await, &items);
}

chat_step!(Slow);
flow_of!(Queue: Slow);

fn slow_model() -> MockModel {
    MockModel::new()
        .latency(Duration::from_secs(1))
        .rule(|_| Some(ModelResponse::new("Ok")))
}

#[tokio::test(start_paused = true)]
async fn the_queue_has_a_limit() {
    let engine = builder::<Queue>(&slow_model())
        .limits(Limits::default().queued_turns(1))
        .build()
        .unwrap();
    let turn = Turn::new("Queue").session(engine.run(Turn::new("Queue")).await.unwrap().session());
    let results = join_all((0..3).map(|_| engine.run(turn.clone()))).await;
    let codes: Vec<_> = results
        .into_iter()
        .map(|result| result.err().map(|error| error.code()))
        .collect();
    assert_eq!(codes, [None, None, Some(ErrorCode::SessionBusy)]);
}

#[tokio::test(start_paused = true)]
async fn shutdown_waits_for_running_turns_and_refuses_new_ones() {
    let saves = Arc::new(AtomicUsize::new(0));
    let counter = saves.clone();
    let store = spy(move |_| {
        counter.fetch_add(1, Relaxed);
        None
    });
    let engine = builder::<Queue>(&slow_model())
        .store(store)
        .build()
        .unwrap();
    let stop = async {
        engine.shutdown().await;
        assert_eq!(saves.load(Relaxed), 2);
    };
    let (running, (), late) =
        tokio::join!(biased; engine.run(Turn::new("Queue")), stop, engine.run(Turn::new("Queue")));
    assert_eq!(
        (running.unwrap().text(), late.unwrap_err().code()),
        ("Ok", ErrorCode::ShuttingDown)
    );
}

#[tokio::test(start_paused = true)]
async fn a_corrupt_or_newer_document_is_an_error_and_stays_untouched() {
    let engine = builder::<Queue>(&slow_model()).build().unwrap();
    let healthy = engine.run(Turn::new("Queue")).await.unwrap().session();
    type Damage = fn(String) -> String;
    let damages: [(Damage, _, _); 6] = [
        (
            |json| json[..json.len() / 2].into(),
            ErrorCode::SessionUnreadable,
            "is corrupt: EOF",
        ),
        (
            |_| "[".repeat(100_000),
            ErrorCode::SessionUnreadable,
            "is corrupt",
        ),
        (
            |json| json.replace("\"running\"", "7"),
            ErrorCode::SessionUnreadable,
            "is corrupt",
        ),
        (
            |json| json.replace("Step\":\"Slow", "Step\":\"Gone"),
            ErrorCode::SessionTooNew,
            "at step 'Gone'",
        ),
        (
            |json| json.replace("\"version\":1", "\"version\":9"),
            ErrorCode::SessionTooNew,
            "version 9 of flow",
        ),
        (
            |_| r#"{"format": 2, "all": "new"}"#.into(),
            ErrorCode::SessionTooNew,
            "has format 2",
        ),
    ];
    for (damage, code, cause) in damages {
        let id = engine.run(Turn::new("Queue")).await.unwrap().session();
        let damaged = damage(engine.store().load(id).await.unwrap().unwrap());
        let summary = SessionSummary::new(
            id,
            "Queue",
            "Slow",
            Status::Running,
            std::time::SystemTime::now(),
        );
        engine
            .store()
            .commit(SessionRecord::new(summary, 3, damaged.clone()))
            .await
            .unwrap();

        let error = engine
            .run(Turn::new("Queue").session(id))
            .await
            .unwrap_err();
        assert_eq!((error.code(), error.session()), (code, Some(id)));
        assert_contains(error, cause);
        assert_eq!(engine.store().load(id).await.unwrap(), Some(damaged));
        assert_eq!(
            engine
                .run(Turn::new("Queue").session(healthy))
                .await
                .unwrap()
                .session(),
            healthy
        );
    }
}
