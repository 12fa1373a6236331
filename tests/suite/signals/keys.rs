use std::collections::BTreeSet;

use futures_util::future::join_all;
use picoflow::Reply;
use picoflow::store::{Filter, Page, Store};

use super::*;

fn keyed(message: &str) -> Turn {
    Turn::new("Inn").key("sms:+15550100").message(message)
}

async fn run(rig: &Rig, turn: Turn) -> Reply {
    rig.engine.run(turn).await.unwrap()
}

on_each_store!(
    replicas_agree_on_each_session_of_a_key,
    ids_outlast_the_session_that_took_them
);

async fn replicas_agree_on_each_session_of_a_key(rig: Rig) {
    let replicas = [(); 4].map(|()| rig.replica());
    for generation in 1..=3 {
        let replies = join_all(replicas.iter().map(|replica| run(replica, keyed("Hi")))).await;
        let sessions = BTreeSet::from_iter(replies.iter().map(Reply::session));
        assert_eq!(sessions.len(), 1);
        let session = rig.session(replies[0].session()).await;
        assert_eq!(
            (session.key(), session.messages_in("Desk").len()),
            (Some("sms:+15550100"), 8)
        );
        let all = rig
            .store
            .list(&Filter::all(), &Page::first(9))
            .await
            .unwrap();
        assert_eq!(all.len(), generation);
        assert!(run(&rig, keyed("!finish:Bye")).await.completed());
    }
}

async fn ids_outlast_the_session_that_took_them(rig: Rig) {
    let address = || Address::key("Inn", "sms:+15550100", None);
    let webhook = || rig.engine.signal(address(), &order("say:Paid")).id("evt");
    assert_fails(
        webhook().await,
        ErrorCode::SessionGone,
        "No session has that key",
    );
    let first = run(&rig, keyed("Hi")).await.session();
    assert!(!webhook().await.unwrap().is_repeat());
    assert_eq!(rig.work().await, ["Paid"]);
    let last = || keyed("!finish:Bye").request_id("SM1");
    let goodbye = run(&rig, last()).await;

    for later in ["!finish:Again", "Hi", "Still here"] {
        assert_eq!(run(&rig, last()).await, goodbye);
        let repeat = webhook().await.unwrap();
        assert_eq!((repeat.is_repeat(), repeat.session()), (true, first));
        assert_ne!(
            run(&rig, keyed(later).request_id(later)).await.session(),
            first
        );
    }
    let other = rig.engine.run(keyed("Other").request_id("SM1")).await;
    assert_fails(other, ErrorCode::RequestIdReused, "other content");
    assert_eq!(rig.work().await, NOTHING);
}

#[tokio::test]
async fn a_key_is_its_owners_and_its_flows() {
    flow_of!(Annex: EndSession);
    let rig = Rig::new().with(|it| it.flow::<Inn>().flow::<Annex>());
    let turns = [
        keyed("Hi"),
        keyed("Hi").owner(""),
        keyed("Hi").owner("ada"),
        keyed("Hi").owner("bob"),
        keyed("Hi").key("sms:+15550101"),
        Turn::new("Annex").key("sms:+15550100"),
    ];
    let mut sessions = BTreeSet::new();
    for turn in turns {
        assert!(sessions.insert(run(&rig, turn).await.session()));
    }
    let adas = run(&rig, keyed("Hi").owner("ada")).await.session();
    let with_id = run(&rig, keyed("Hi").owner("bob").session(adas))
        .await
        .session();
    assert!(sessions.contains(&adas) && sessions.contains(&with_id) && with_id != adas);

    let to = Address::key("Inn", "sms:+15550100", Some("ada"));
    assert_eq!(
        rig.engine.signal(to, &order("")).await.unwrap().session(),
        adas
    );
}

#[tokio::test]
async fn a_deleted_session_frees_its_key() {
    let rig = Rig::new();
    let first = run(&rig, keyed("Hi").request_id("1")).await.session();
    rig.store.delete(first).await.unwrap();
    assert_eq!(
        run(&rig, keyed("Again").request_id("1")).await.text(),
        "Desk<Again>"
    );
}

#[tokio::test]
async fn a_first_turn_that_failed_is_resumed_by_its_key() {
    let rig = Rig::new();
    rig.model.outages.store(1, Relaxed);
    let failed = rig
        .engine
        .run(keyed("Hi").request_id("1"))
        .await
        .unwrap_err();
    let reply = run(&rig, keyed("Hi").request_id("1")).await;
    assert_eq!(Some(reply.session()), failed.session());
    assert_eq!(
        rig.session(reply.session()).await.messages_in("Desk").len(),
        2
    );
}

#[flow(aliases("Inn"), steps(Desk), state(Diary))]
struct Hotel;

#[flow]
impl Flow for Hotel {
    fn model(&self) -> Model {
        Model::new("mock", "main")
    }
}

#[tokio::test]
async fn a_key_survives_a_rename_of_its_flow() {
    let old = Rig::new();
    let first = run(&old, keyed("Hi")).await.session();
    let new = old.with(|it| it.flow::<Hotel>());
    assert_eq!(
        run(&new, Turn::new("Hotel").key("sms:+15550100"))
            .await
            .session(),
        first
    );
}

#[tokio::test]
async fn a_key_has_a_size() {
    for key in [String::new(), "k".repeat(256)] {
        let turn = Rig::new().engine.run(keyed("Hi").key(key)).await;
        assert_fails(turn, ErrorCode::InvalidRequest, "1 to 255 bytes");
    }
}
