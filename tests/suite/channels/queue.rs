//! A message that was acknowledged is answered, whatever fails.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use picoflow::middleware::Redact;
use picoflow::store::MemoryStore;
use picoflow::store::backend::SessionRecord;
use picoflow::{ErrorCode, Limits};
use picoflow_testkit::{Texter, json};
use tokio::time::sleep;

use super::*;

pub fn text(id: &str, text: &str) -> Turn {
    Turn::new("Tables").key(ADA).request_id(id).message(text)
}

pub async fn delivered(engine: &Engine) -> Vec<String> {
    let log = Log::default();
    let sink = log.clone();
    let worker = engine.worker(move |delivery| {
        sink.push(delivery.reply().text());
        std::future::ready(Ok(()))
    });
    worker.unwrap().run_due().await.unwrap();
    log.take()
}

/// Enqueues on a replica that dies before it has saved any turn.
async fn enqueue_and_die(store: &MemoryStore, turn: Turn) {
    let dying = spy_on(store.clone(), |_| Some(Fault::Refused));
    let engine = tables(&echo())
        .middleware(Redact::new().card_numbers())
        .store(dying)
        .build()
        .unwrap();
    engine.enqueue(turn, "Sorry").await.unwrap();
    engine.shutdown().await;
}

#[tokio::test]
async fn a_worker_answers_what_a_dead_replica_had_acknowledged() {
    let (store, calendar) = (MemoryStore::new(), Calendar::default());
    enqueue_and_die(&store, text("1", "A table")).await;
    let engine = calendar
        .give_to(tables(&echo()))
        .store(store)
        .build()
        .unwrap();
    assert_eq!(delivered(&engine).await, [""; 0]);

    calendar.skip(Duration::from_secs(16));
    assert_eq!(delivered(&engine).await, ["A table"]);
    calendar.skip(Duration::from_secs(16));
    assert_eq!(delivered(&engine).await, [""; 0]);
    assert!(
        !engine
            .customer_by_key(ADA)
            .export()
            .await
            .unwrap()
            .contains("queued")
    );
}

#[tokio::test(start_paused = true)]
async fn a_later_message_does_not_overtake_one_of_a_dead_replica() {
    let store = MemoryStore::new();
    enqueue_and_die(&store, text("1", "Cancel it")).await;
    let engine = tables(&echo().latency(Duration::from_secs(1)))
        .store(store)
        .build()
        .unwrap();
    engine
        .enqueue(text("2", "No, move it"), "Sorry")
        .await
        .unwrap();
    assert_eq!(delivered(&engine).await, ["Cancel it + No, move it"]);
}

#[tokio::test(start_paused = true)]
async fn nor_does_it_overtake_one_that_met_an_outage() {
    let (store, calendar) = (MemoryStore::new(), Calendar::default());
    enqueue_and_die(&store, text("1", "Cancel it")).await;
    let has_failed = AtomicBool::new(false);
    let fail_once =
        move |_: &SessionRecord| (!has_failed.swap(true, Relaxed)).then_some(Fault::Refused);
    let engine = calendar
        .give_to(tables(&echo()))
        .store(spy_on(store, fail_once));
    let engine = engine.build().unwrap();
    engine
        .enqueue(text("2", "No, move it"), "Sorry")
        .await
        .unwrap();
    assert_eq!(delivered(&engine).await, [""; 0]);

    calendar.skip(Duration::from_secs(16));
    assert_eq!(
        delivered(&engine).await.join(" + "),
        "Cancel it + No, move it"
    );
}

/// Such a runtime runs the task that was spawned last first.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn messages_that_one_task_enqueues_keep_their_order() {
    let engine = tables(&echo()).build().unwrap();
    let sender = engine.clone();
    let send = async move {
        for id in ["1", "2", "3"] {
            sender.enqueue(text(id, id), "Sorry").await.unwrap();
        }
    };
    tokio::spawn(send).await.unwrap();
    assert_eq!(delivered(&engine).await.join(" + "), "1 + 2 + 3");
}

#[tokio::test]
async fn a_waiting_message_is_redacted_exported_and_erased() {
    let (store, calendar) = (MemoryStore::new(), Calendar::default());
    enqueue_and_die(&store, text("1", "My card is 4242 4242 4242 4242")).await;
    let engine = calendar
        .give_to(tables(&echo()))
        .store(store)
        .build()
        .unwrap();
    let export = engine.customer_by_key(ADA).export().await.unwrap();
    assert_contains(&export, "My card is");
    assert!(!export.contains("4242 4242"));

    assert_eq!(
        engine
            .customer_by_key(ADA)
            .erase()
            .await
            .unwrap()
            .follow_ups(),
        0
    );
    calendar.skip(Duration::from_secs(16));
    assert_eq!(delivered(&engine).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_burst_with_repeats_gets_one_reply() {
    let engine = tables(&echo().latency(Duration::from_secs(3)))
        .build()
        .unwrap();
    for (id, said) in [
        ("1", "Hi"),
        ("2", "a table"),
        ("2", "a table"),
        ("3", "for two"),
    ] {
        engine.enqueue(text(id, said), "Sorry").await.unwrap();
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(delivered(&engine).await, ["Hi + a table + for two"]);
    engine.enqueue(text("3", "for two"), "Sorry").await.unwrap();
    assert_eq!(delivered(&engine).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_flow_can_still_answer_each_message() {
    let queued = |config: &mut FlowConfig| {
        config.bursts(Bursts::Queue);
    };
    let engine = in_memory()
        .flow_with::<Tables>(queued)
        .provider("mock", echo().latency(Duration::from_secs(3)));
    let texter = Texter::new(&engine.build().unwrap(), "Tables", ADA);
    texter.send("One").await;
    assert_eq!(texter.say("Two").await, ["One", "Two"]);
}

#[tokio::test]
async fn a_failed_turn_is_apologised_for_once_and_the_next_goes_on() {
    let model = MockModel::new().fails(bad_key()).says("Here I am.");
    let engine = tables(&model).build().unwrap();
    for expected in [&["Sorry"][..], &[]] {
        engine.enqueue(text("1", "Hello"), "Sorry").await.unwrap();
        assert_eq!(delivered(&engine).await, expected);
    }
    engine.enqueue(text("2", "Hello"), "Sorry").await.unwrap();
    assert_eq!(delivered(&engine).await, ["Here I am."]);
    assert_eq!(last_request(&model), ["user: Hello"]);
    assert_eq!(
        transcript(&engine).await[..3],
        ["user: Hello", "failed: MODEL_FAILED", "assistant: Sorry"]
    );
}

flow_of!(Broken: Desk, Remind, HandOver {
    fn initial_step(&self, _cx: &Cx) -> Result<InitialStep> {
        Err("no such branch".into())
    }
});

#[tokio::test]
async fn a_turn_that_never_gets_a_session_is_apologised_for_too() {
    let engine = builder::<Broken>(&echo()).build().unwrap();
    let texts = Texter::new(&engine, "Broken", ADA).say("Hello").await;
    assert_eq!(
        texts,
        ["Sorry, something went wrong. Please write again in a moment."]
    );
    assert_contains(
        only_session(&engine).await.warnings()[0].message(),
        "no such branch",
    );
}

#[tokio::test(start_paused = true)]
async fn and_that_save_takes_it_from_the_queue() {
    let store = MemoryStore::new();
    let loses_answer = spy_on(store.clone(), |_| Some(Fault::Unacknowledged));
    let engine = builder::<Broken>(&echo())
        .store(loses_answer)
        .build()
        .unwrap();
    let turn = Turn::new("Broken").key(ADA).message("Hello");
    engine.enqueue(turn, "Sorry").await.unwrap();
    sleep(Duration::from_secs(1)).await;
    let engine = builder::<Broken>(&echo()).store(store).build().unwrap();
    let export = engine.customer_by_key(ADA).export().await.unwrap();
    assert!(!export.contains("queued"), "{export}");
    assert_eq!(delivered(&engine).await, ["Sorry"]);
}

#[tokio::test(start_paused = true)]
async fn bad_turns_and_floods_are_refused_before_they_are_stored() {
    let model = MockModel::new()
        .calls("book", json!({}))
        .rule(|_| Some(ModelResponse::new("Done")));
    let limits = Limits::default().queued_turns(2).message_bytes(20);
    let engine = tables(&model).limits(limits).build().unwrap();
    let enqueue = |turn| engine.enqueue(turn, "Sorry");
    assert_fails(
        enqueue(Turn::new("Tables")).await,
        ErrorCode::InvalidRequest,
        "needs a key",
    );
    assert_fails(
        enqueue(Turn::new("Chairs").key(ADA)).await,
        ErrorCode::FlowNotFound,
        "Chairs",
    );
    assert_fails(
        enqueue(text("0", &"x".repeat(21))).await,
        ErrorCode::InputTooLarge,
        "21 bytes",
    );
    for id in ["1", "2", "3"] {
        enqueue(text(id, id)).await.unwrap();
        sleep(Duration::from_millis(100)).await;
    }
    assert_fails(
        enqueue(text("4", "4")).await,
        ErrorCode::SessionBusy,
        "queued_turns",
    );
    enqueue(text("4", "4").key("+15550101")).await.unwrap();
    assert_eq!(delivered(&engine).await, ["Done", "Done"]);
}
