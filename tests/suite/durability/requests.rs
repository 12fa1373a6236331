//! Turns with a request id.

use picoflow::prelude::*;
use picoflow::store::MemoryStore;
use picoflow::{ErrorCode, Limits};
use picoflow_testkit::{MockModel, json};

use crate::support::*;

chat_step!(Talk {
    /// End it.
    #[tool]
    fn end(&self) -> Route {
        finish("Bye")
    }
});
flow_of!(Repeatable: Talk {
    fn on_turn_error(&self, cx: &Cx, _error: &picoflow::Error) -> AfterError {
        if cx.owner() == Some("impatient") { AfterError::Abort } else { AfterError::Resume }
    }
});

#[flow(steps(Talk), aliases("Repeatable"))]
struct Renamed;

#[flow]
impl Flow for Renamed {
    fn model(&self) -> Model {
        Model::new("mock", "main")
    }
}

fn replicas(model: &MockModel) -> [Engine; 2] {
    let store = MemoryStore::new();
    [(); 2].map(|()| {
        builder::<Repeatable>(model)
            .store(store.clone())
            .build()
            .unwrap()
    })
}

fn turn(id: &str) -> Turn {
    Turn::new("Repeatable")
        .message(format!("Message {id}"))
        .request_id(id)
}

#[tokio::test]
async fn a_first_middle_or_last_turn_is_replayed_by_any_replica() {
    let model = MockModel::new()
        .says("One")
        .says("Two")
        .calls("end", json!({}));
    let [here, there] = replicas(&model);
    let first = here.run(turn("1")).await.unwrap();
    let mut answered = vec![(turn("1"), first.clone())];
    for later in ["2", "3"].map(|id| turn(id).session(first.session())) {
        answered.push((later.clone(), here.run(later).await.unwrap()));
    }
    assert!(answered[2].1.completed());
    for (turn, reply) in answered {
        assert_eq!(there.run(turn).await.unwrap(), reply);
    }
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn the_same_id_with_other_content_is_an_error() {
    let [engine, _] = replicas(&MockModel::new().says("One").says("Two"));
    let session = engine.run(turn("1")).await.unwrap().session();
    engine.run(turn("2").session(session)).await.unwrap();
    for changed in [
        turn("1").message("Else"),
        turn("1").context(&1),
        turn("2").session(session).message("Else"),
    ] {
        assert_eq!(
            engine.run(changed).await.unwrap_err().code(),
            ErrorCode::RequestIdReused
        );
    }
}

#[tokio::test]
async fn owners_do_not_share_ids() {
    let [engine, _] = replicas(&MockModel::new().says("For Ada").says("For Bob"));
    engine.run(turn("1").owner("ada")).await.unwrap();
    assert_eq!(
        engine.run(turn("1").owner("bob")).await.unwrap().text(),
        "For Bob"
    );
}

#[tokio::test]
async fn repeating_a_failed_turn_resumes_it() {
    let model = MockModel::new().fails(bad_key()).says("One");
    let [here, there] = replicas(&model);
    let error = here.run(turn("1")).await.unwrap_err();
    assert_eq!(
        Some(there.run(turn("1")).await.unwrap().session()),
        error.session()
    );
    assert_eq!(last_request(&model), ["user: Message 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_that_overlaps_its_original_gets_the_same_reply() {
    for second in 0..2 {
        let model = MockModel::new()
            .latency(std::time::Duration::from_secs(1))
            .says("One")
            .says("Another");
        let engines = replicas(&model);
        let (original, repeat) =
            tokio::join!(engines[0].run(turn("1")), engines[second].run(turn("1")));
        assert_eq!(original.unwrap(), repeat.unwrap());
    }
}

#[tokio::test]
async fn a_forgotten_first_turn_is_refused_and_not_run_again() {
    let model = MockModel::new().says("One").says("Two");
    let engine = builder::<Repeatable>(&model)
        .limits(Limits::default().kept_requests(1))
        .build()
        .unwrap();
    let session = engine.run(turn("1")).await.unwrap().session();
    engine.run(turn("2").session(session)).await.unwrap();
    assert_contains(engine.run(turn("1")).await.unwrap_err(), "no longer kept");
}

#[tokio::test]
async fn a_failed_turn_never_gets_a_later_turns_reply() {
    for later in [turn("3"), Turn::new("Repeatable").message("No id")] {
        let [engine, _] = replicas(&MockModel::new().says("One").fails(bad_key()).says("Three"));
        let session = engine.run(turn("1")).await.unwrap().session();
        engine.run(turn("2").session(session)).await.unwrap_err();
        assert_eq!(
            engine.run(later.session(session)).await.unwrap().text(),
            "Three"
        );
        let error = engine.run(turn("2").session(session)).await.unwrap_err();
        assert_eq!(
            (error.code(), error.session()),
            (ErrorCode::RequestAbandoned, Some(session))
        );
    }
}

#[tokio::test]
async fn a_turn_that_aborted_its_session_is_not_run_again_in_a_new_one() {
    let model = MockModel::new()
        .says("One")
        .fails(bad_key())
        .fails(bad_key());
    let ([engine, _], turn) = (replicas(&model), |id| turn(id).owner("impatient"));
    let session = engine.run(turn("1")).await.unwrap().session();
    for fatal in [turn("2").session(session), turn("3")] {
        assert_eq!(
            engine.run(fatal.clone()).await.unwrap_err().code(),
            ErrorCode::ModelFailed
        );
        assert_eq!(
            engine.run(fatal).await.unwrap_err().code(),
            ErrorCode::RequestAbandoned
        );
    }
}

#[tokio::test]
async fn a_first_turn_can_be_repeated_with_the_session_that_its_error_named() {
    let [engine, _] = replicas(&MockModel::new().fails(bad_key()).says("One"));
    let first = turn("1").context(&json!({ "plan": "gold", "seats": 2 }));
    let session = engine.run(first.clone()).await.unwrap_err().session();
    let reordered = turn("1").context(&json!({ "seats": 2, "plan": "gold" }));
    for repeat in [
        first.session(session),
        turn("1").session(session),
        reordered,
    ] {
        assert_eq!(engine.run(repeat).await.unwrap().text(), "One");
    }
}

#[tokio::test]
async fn a_first_turn_is_replayed_after_its_flow_is_renamed() {
    let model = MockModel::new().says("One");
    let store = MemoryStore::new();
    let first = builder::<Repeatable>(&model)
        .store(store.clone())
        .build()
        .unwrap()
        .run(turn("1"))
        .await
        .unwrap();
    assert_eq!(
        builder::<Renamed>(&model)
            .store(store)
            .build()
            .unwrap()
            .run(turn("1"))
            .await
            .unwrap(),
        first
    );
}
