//! Models that are down, silent or crowded.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use picoflow::ErrorCode;
use picoflow::provider::{Provider, ProviderError, ProviderErrorKind, TextSink};
use tokio::time::{Instant, sleep};

use super::*;

#[derive(Clone)]
enum Mood {
    Well,
    Silent,
    Failing(ProviderError),
    /// It shows a sign of life every 20 s, so many times.
    Thinking(u32),
}

#[derive(Clone)]
struct Moody {
    mood: Arc<Mutex<Mood>>,
    /// The tenant of each call.
    calls: Log,
}

impl Moody {
    fn new(mood: Mood) -> Self {
        Self {
            mood: Arc::new(mood.into()),
            calls: Log::default(),
        }
    }
}

impl Provider for Moody {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        self.calls.push(request.tenant().unwrap_or_default());
        let mood = self.mood.lock().clone();
        match mood {
            Mood::Well => {}
            Mood::Silent => std::future::pending().await,
            Mood::Failing(error) => return Err(error),
            Mood::Thinking(times) => {
                for _ in 0..times {
                    sleep(Duration::from_secs(20)).await;
                    sink.keep_alive();
                }
            }
        }
        let name = request.model().name();
        Ok(ModelResponse::new(name).with_provider_data(name.into()))
    }
}

fn alone(model: &Moody) -> EngineBuilder {
    in_memory().flow::<Salon>().provider("mock", model.clone())
}

fn with_spare(main: &Moody, spare: &Moody) -> Engine {
    let model = Model::new("mock", "main").or(Model::new("other", "spare"));
    let builder = in_memory().flow_with::<Salon>(|config| _ = config.model(model));
    builder
        .provider("mock", main.clone())
        .provider("other", spare.clone())
        .build()
        .unwrap()
}

/// The reply or the error's code, and the seconds that it took.
async fn timed(engine: &Engine, turn: Turn) -> (String, u64) {
    let start = Instant::now();
    let reply = engine.run(turn).await.map_or_else(
        |error| error.code().to_string(),
        |reply| reply.text().into(),
    );
    (reply, start.elapsed().as_secs())
}

async fn ask(engine: &Engine) -> (String, u64) {
    timed(engine, Turn::new("Salon").message("Hi")).await
}

#[tokio::test(start_paused = true)]
async fn a_silent_model_fails_within_a_minute_and_a_slow_one_is_not_cut_off() {
    let (silent, slow) = (Moody::new(Mood::Silent), Moody::new(Mood::Thinking(12)));
    assert_eq!(
        ask(&alone(&silent).build().unwrap()).await,
        ("MODEL_TIMEOUT".into(), 45)
    );
    assert_eq!(
        ask(&with_spare(&silent, &silent)).await,
        ("MODEL_TIMEOUT".into(), 45)
    );
    assert_eq!(
        ask(&alone(&slow).build().unwrap()).await,
        ("main".into(), 240)
    );
    let endless = Moody::new(Mood::Thinking(200));
    assert_eq!(
        ask(&alone(&endless).build().unwrap()).await,
        ("MODEL_TIMEOUT".into(), 600)
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_is_set_is_the_only_limit() {
    let patient = |config: &mut FlowConfig| {
        config
            .step::<Welcome>()
            .call_policy(CallPolicy::new().timeout(Duration::from_secs(100)));
    };
    let model = MockModel::new()
        .waits(Duration::from_secs(90))
        .says("At last");
    let engine = in_memory()
        .flow_with::<Salon>(patient)
        .provider("mock", model)
        .build()
        .unwrap();
    assert_eq!(ask(&engine).await, ("At last".into(), 90));
}

#[tokio::test(start_paused = true)]
async fn after_one_silence_a_model_is_passed_over_and_later_tried_by_one_call() {
    let main = Moody::new(Mood::Silent);
    let engine = with_spare(&main, &Moody::new(Mood::Well));
    assert_eq!(ask(&engine).await, ("spare".into(), 30));
    assert_eq!(ask(&engine).await, ("spare".into(), 0));

    sleep(Duration::from_secs(31)).await;
    let waits = join_all([0; 3].map(|_| ask(&engine))).await;
    assert_eq!(
        Vec::from_iter(waits.iter().map(|(_, wait)| *wait)),
        [30, 0, 0]
    );

    *main.mood.lock() = Mood::Well;
    sleep(Duration::from_secs(59)).await;
    assert_eq!(ask(&engine).await.0, "spare");
    sleep(Duration::from_secs(2)).await;
    assert_eq!(
        [ask(&engine).await.0, ask(&engine).await.0],
        ["main", "main"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_outage_counts_for_all_tenants_and_a_bad_key_for_one() {
    for (error, calls) in [(outage(), 3), (bad_key(), 4)] {
        let main = Moody::new(Mood::Failing(error));
        let engine = with_spare(&main, &Moody::new(Mood::Well));
        for tenant in ["north", "north", "north", "north", "south"] {
            assert_eq!(
                timed(&engine, say("ada", "Hi").tenant(tenant)).await,
                ("spare".into(), 0)
            );
        }
        assert_eq!(main.calls.take().len(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_goes_to_no_fallback_and_models_that_all_fail_are_all_tried() {
    let spare = Moody::new(Mood::Failing(outage()));
    let blocked = Moody::new(Mood::Failing(ProviderError::new(
        ProviderErrorKind::Blocked,
        "no",
    )));
    assert_eq!(ask(&with_spare(&blocked, &spare)).await.0, "MODEL_BLOCKED");
    assert!(spare.calls.take().is_empty());

    let engine = with_spare(&Moody::new(Mood::Failing(outage())), &spare);
    assert_eq!(ask(&engine).await.0, "MODEL_FAILED");
    *spare.mood.lock() = Mood::Well;
    assert_eq!(ask(&engine).await, ("spare".into(), 0));
}

#[tokio::test]
async fn a_fallback_keeps_its_own_reasoning_and_needs_a_provider() {
    let engine = with_spare(
        &Moody::new(Mood::Failing(outage())),
        &Moody::new(Mood::Well),
    );
    let session = stored(
        &engine,
        engine.run(say("ada", "Hi")).await.unwrap().session(),
    )
    .await;
    let answer = &session.messages_in("Welcome")[1];
    assert_eq!(
        (answer.provider_data("mock"), answer.provider_data("other")),
        (None, Some(&"spare".into()))
    );

    let model = Model::new("mock", "main").or(Model::new("other", "spare"));
    let builder = in_memory()
        .flow_with::<Salon>(|config| _ = config.model(model))
        .provider("mock", obedient());
    assert_fails(
        builder.build(),
        ErrorCode::InvalidConfig,
        "no provider 'other'",
    );
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_floods_a_capped_provider_does_not_crowd_out_another() {
    let model = obedient().latency(Duration::from_secs(1));
    let engine = salon(&model).max_calls("mock", 2).build().unwrap();
    let of = |tenant| timed(&engine, Turn::new("Salon").tenant(tenant).message("Hi"));
    let tenants = [["north"; 10].as_slice(), &["south"; 2]].concat();
    let waits = join_all(tenants.into_iter().map(of)).await;
    assert_eq!(
        Vec::from_iter(waits.iter().map(|(_, wait)| *wait)),
        [1, 1, 2, 3, 4, 4, 5, 5, 6, 6, 2, 3]
    );

    // Those that give up waiting leave their places free.
    let impatient = (0..9).map(|_| tokio::time::timeout(Duration::from_millis(10), of("north")));
    assert!(join_all(impatient).await.iter().all(Result::is_err));
    assert_eq!(
        join_all([of("south"), of("south")]).await,
        [0; 2].map(|_| ("From main".to_owned(), 1))
    );
    assert_fails(
        salon(&model).max_calls("mokc", 1).build(),
        ErrorCode::InvalidConfig,
        "'mokc'",
    );
}
