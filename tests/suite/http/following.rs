//! `/ai/follow`.

use picoflow::store::backend::SessionRecord;
use picoflow::store::{AnyStore, MemoryStore, StoreError};
use picoflow_tests::tap::{Tap, Tapped};
use serde_json::{Value, json};

use super::rig::*;

async fn next_text(events: &mut Events) -> Value {
    loop {
        match events.next().await.unwrap() {
            (name, entry) if name == "entry" => return entry["text"].clone(),
            _ => {}
        }
    }
}

async fn assert_texts(events: &mut Events, texts: &[&str]) {
    for text in texts {
        assert_eq!(next_text(events).await, *text);
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_gets_what_timers_and_staff_say_and_goes_on_where_it_left() {
    let here = Replica::new();
    let there = Replica::on(here.engine.store());
    tokio::spawn(here.engine.worker(async |_| Ok(())).unwrap().run());
    let remind = r#"call remind {"seconds":0}"#;
    let session = here.say(&Value::Null, remind).await["session"].clone();
    let path = format!("/ai/follow?session={}", session.as_str().unwrap());
    let mut events = Events::of(there.get(&path).await);
    assert_texts(&mut events, &[remind, "I will.", "Time is up."]).await;

    here.say(&session, "call escalate").await;
    here.post(
        "/staff/say",
        json!({ "session": session, "message": "Sam here" }),
    )
    .await;
    events.reconnect(
        here.send(&path, &[("last-event-id", &events.id)], None)
            .await,
    );
    assert_texts(&mut events, &["call escalate", "One moment.", "Sam here"]).await;

    here.engine.shutdown().await;
    assert_eq!(events.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_key_is_followed_from_before_its_first_session_and_into_the_next() {
    let replica = Replica::new();
    let path = format!("/ai/follow?flowName=kiosk&key={KEY}");
    let say = |message| {
        replica.post(
            "/ai/run",
            json!({ "flowName": "kiosk", "key": KEY, "message": message }),
        )
    };
    let mut events = Events::of(replica.get(&path).await);
    say("one").await;
    assert_texts(&mut events, &["one", "Heard: one"]).await;
    let (first, away_since) = (events.session.clone(), events.id.clone());

    say("call leave").await;
    say("between").await;
    say("call leave").await;
    say("two").await;
    let mut returned = Events::of(
        replica
            .send(&path, &[("last-event-id", &away_since)], None)
            .await,
    );
    for events in [&mut events, &mut returned] {
        assert_texts(
            events,
            &["call leave", "Goodbye.", "between", "Heard: between"],
        )
        .await;
        assert_texts(events, &["call leave", "Goodbye.", "two", "Heard: two"]).await;
        assert_ne!(events.session, first);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_owner_follows_and_a_deleted_session_ends_the_stream() {
    let ada = Replica::new().as_user("ada");
    let bob = ada.as_user("bob");
    let session = ada.say(&Value::Null, "secret").await["session"].clone();
    let id = session.as_str().unwrap();
    let path = format!("/ai/follow?session={id}");
    assert_eq!(bob.get(&path).await.status(), 410);
    assert_eq!(ada.get(&format!("{path}&after=x")).await.status(), 400);

    let mut by_id = Events::of(
        bob.get(&format!("/ai/follow?flowName=kiosk&key=own&after={id}:0"))
            .await,
    );
    bob.post(
        "/ai/run",
        json!({ "flowName": "kiosk", "key": "own", "message": "mine" }),
    )
    .await;
    assert_texts(&mut by_id, &["mine"]).await;

    let mut events = Events::of(ada.get(&path).await);
    ada.post("/ai/end", json!({ "session": session })).await;
    assert_eq!(events.end().await["code"], "SESSION_GONE");
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_the_store_ends_the_stream_so_that_a_browser_connects_again() {
    struct Away;

    impl Tap for Away {
        async fn around<T: Send>(
            &self,
            _: impl Future<Output = Result<T, StoreError>> + Send,
        ) -> Result<T, StoreError> {
            Err(StoreError::backend("away"))
        }

        async fn commit(&self, _: &MemoryStore, _: SessionRecord) -> Result<(), StoreError> {
            Err(StoreError::backend("away"))
        }
    }

    let store = Tapped {
        store: MemoryStore::new(),
        tap: Away,
    };
    let replica = Replica::on(&AnyStore::new(store));
    let mut events = Events::of(replica.get(&format!("/ai/follow?session={KEY}")).await);
    let (name, failure) = events.next().await.unwrap();
    assert_eq!(
        (&*name, &failure["code"]),
        ("error", &json!("STORE_FAILED"))
    );
    assert_eq!(events.next().await, None);
}
