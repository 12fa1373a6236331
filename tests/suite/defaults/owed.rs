//! Nothing that is owed goes with a goodbye, a client's `/ai/end` or a purge.

use std::time::{Duration, SystemTime};

use picoflow::server::Api;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{Filter, SessionSummary, Store};
use picoflow::{ErrorCode, SessionId};

use super::strangers::post;
use super::*;

fn refunding() -> MockModel {
    MockModel::new()
        .calls("refund", json!({ "cents": 900 }))
        .says("I have asked")
}

async fn approve(engine: &Engine) {
    let [asked] = &engine.staff_approvals(None, 9).await.unwrap().into_items()[..] else {
        panic!("one refund waits");
    };
    engine
        .staff("Sam")
        .approve(asked.session(), asked.id())
        .await
        .unwrap();
    run_due(engine).await;
}

async fn exists(engine: &Engine, session: SessionId) -> bool {
    engine.session(session).await.unwrap().is_some()
}

#[tokio::test]
async fn a_refund_that_waits_for_staff_outlasts_either_kind_of_goodbye() {
    let at_once = refunding().calls("leave", json!({}));
    for model in [at_once, refunding().calls("close", json!({})).says("Bye")] {
        let log = Log::default();
        let mut chat = Conversation::new::<Shop>(model.says("It is paid"))
            .engine(log.adder())
            .restart_each_turn();
        chat.say("My money back").await;
        chat.say("Thanks")
            .await
            .assert_completed()
            .assert_awaits_staff(&["refund"]);
        chat.staff_approve()
            .await
            .assert_delivered(&["It is paid"])
            .assert_completed();
        assert_eq!(log.take(), ["Counter.refund 900"]);
    }
}

#[tokio::test]
async fn a_session_that_its_client_ends_is_hidden_and_goes_once_its_work_is_done() {
    let log = Log::default();
    let engine = shop(&refunding().says("It is paid"))
        .service(log.clone())
        .build()
        .unwrap();
    let url = serve(Api::new(engine.clone()).router()).await;
    let session = engine.run(Turn::new("Shop")).await.unwrap().session();
    post(&url, "/ai/end", None, json!({ "session": session })).await;

    let again = engine
        .run(Turn::new("Shop").existing_session(session))
        .await;
    assert_eq!(again.unwrap_err().code(), ErrorCode::SessionGone);
    approve(&engine).await;
    assert_eq!(log.take(), ["Counter.refund 900"]);
    assert!(!exists(&engine, session).await);
}

#[tokio::test]
async fn a_signal_and_a_reply_outlast_the_clients_end() {
    let engine = shop(&noting()).build().unwrap();
    let url = serve(Api::new(engine.clone()).router()).await;
    let session = engine
        .run(Turn::new("Shop").deliver())
        .await
        .unwrap()
        .session();
    engine
        .signal(
            session,
            &News {
                text: "Paid".into(),
            },
        )
        .await
        .unwrap();
    post(&url, "/ai/end", None, json!({ "session": session })).await;

    let sent = Log::default();
    let outbox = sent.clone();
    let deliver = move |it: picoflow::signals::Delivery| {
        outbox.push(it.reply().text());
        async { Ok(()) }
    };
    engine.worker(deliver).unwrap().run_due().await.unwrap();
    assert_eq!(sent.take(), ["Noted"]);
    let [parked] = &engine.parked(None, 9).await.unwrap().into_items()[..] else {
        panic!("the signal is parked");
    };
    engine.discard_parked(session, parked.id()).await.unwrap();
    assert!(!exists(&engine, session).await);
}

#[tokio::test]
async fn a_purge_by_age_spares_what_has_work_and_an_erasure_does_not() {
    let model = refunding().calls("remind", json!({})).says("Hello");
    let engine = shop(&model).build().unwrap();
    for _ in 0..3 {
        engine.run(Turn::new("Shop").owner("ada")).await.unwrap();
    }
    let running = Filter::all()
        .with_owner("ada")
        .with_status(picoflow::Status::Running);
    assert_eq!(engine.store().purge(&running).await.unwrap(), 1);
    let old = Filter::all().with_updated_before(SystemTime::now() + Duration::from_secs(60));
    assert_eq!(engine.store().purge(&old).await.unwrap(), 0);
    assert_eq!(
        engine
            .store()
            .purge(&Filter::all().with_owner("ada"))
            .await
            .unwrap(),
        2
    );
}

#[tokio::test]
async fn an_approval_that_release_0_1_dropped_does_not_come_back() {
    for was_approved in [false, true] {
        let log = Log::default();
        let engine = shop(&refunding()).service(log.clone()).build().unwrap();
        let id = engine.run(Turn::new("Shop")).await.unwrap().session();
        if was_approved {
            let asked = stored(&engine, id).await.staff_approvals()[0].id();
            engine.staff("Sam").approve(id, asked).await.unwrap();
        }
        let session = stored(&engine, id).await;
        let (revision, ended) = (session.revision() + 1, picoflow::Status::Completed);
        let mut document: serde_json::Value =
            serde_json::from_str(&session.to_json().unwrap()).unwrap();
        document["status"] = "completed".into();
        document["revision"] = revision.into();
        let summary = SessionSummary::new(id, "Shop", "Counter", ended, SystemTime::now());
        let record = SessionRecord::new(summary, revision, document.to_string());
        engine.store().commit(record).await.unwrap();

        run_due(&engine).await;
        let session = stored(&engine, id).await;
        assert!(log.take().is_empty() && session.staff_approvals().is_empty());
        assert_eq!(session.parked().len(), usize::from(was_approved));
    }
}
