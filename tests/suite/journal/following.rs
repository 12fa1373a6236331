use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use picoflow::ErrorCode;
use tokio::time::timeout;

use super::*;

on_each_store!(a_follower_sees_another_replicas_turns);

async fn a_follower_sees_another_replicas_turns(store: AnyStore) {
    let chat = Chat::start(store.clone(), Level::Trace).await;
    let watcher = chat.replica(
        None,
        Limits::default().follow_interval(Duration::from_millis(2)),
    );
    let mut follower = watcher.journal().transcript().follow(0);
    let talk = async {
        for number in 0..20 {
            chat.say(format!("do {number}")).await;
        }
    };
    let (seen, ()) = tokio::join!(
        follower
            .by_ref()
            .take(42)
            .map(Result::unwrap)
            .collect::<Vec<_>>(),
        talk
    );
    assert_eq!(seen, chat.journal().transcript().entries().await.unwrap());

    let turn = chat.turn_of("do 19").await;
    chat.journal().rewind(turn).await.unwrap();
    let rewound = follower.next_entry().await.unwrap().unwrap();
    assert_eq!(
        rewound.to_string(),
        format!("rewound to before turn {turn}")
    );

    store.delete(chat.id).await.unwrap();
    assert_eq!(
        follower.next_entry().await.unwrap_err().code(),
        ErrorCode::SessionGone
    );
    assert!(follower.next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn it_starts_after_an_entry_survives_a_timeout_and_ends_with_the_engine() {
    let chat = Chat::start(memory(), Level::Transcript).await;
    let last = chat.journal().page(0, 99).await.unwrap().last();
    let mut follower = chat.journal().transcript().follow(last);
    assert!(
        timeout(Duration::from_secs(60), follower.next_entry())
            .await
            .is_err()
    );
    chat.say("One").await;
    assert_eq!(
        follower.next_entry().await.unwrap().unwrap().to_string(),
        "user: One"
    );

    chat.engine.shutdown().await;
    assert_eq!(follower.map(Result::unwrap).count().await, 1);
}

#[tokio::test]
async fn a_stranger_cannot_read_follow_rewind_or_fork() {
    let chat = Chat::start(memory(), Level::Trace).await;
    let turn = chat.turn_of("Hi").await;
    for caller in [None, Some("bob")] {
        let journal = chat.journal().for_caller(caller);
        let errors = [
            journal.entries().await.err(),
            journal.follow(0).next_entry().now_or_never().unwrap().err(),
            journal.state_before(turn).await.err(),
            journal
                .request(chat.entry("mock").await.number())
                .await
                .err(),
            journal.rewind_anyway(turn).await.err(),
            journal.fork().await.err(),
        ];
        assert_eq!(
            errors.map(|error| error.unwrap().code()),
            [ErrorCode::SessionGone; 6]
        );
    }
    assert_eq!(
        chat.journal()
            .for_caller(Some("ada"))
            .transcript()
            .entries()
            .await
            .unwrap()
            .len(),
        2
    );
}
