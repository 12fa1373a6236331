//! Models and namespaces at each level of override, and what `build` refuses.

use std::time::Duration;

use picoflow::prelude::*;
use picoflow::{EngineBuilder, ErrorCode};
use picoflow_testkit::{Conversation, MockModel, json};

use crate::support::*;

chat_step!(Talk(memory = "own") {
    fn model(&self) -> Option<Model> {
        Some(Model::new("mock", "of the step"))
    }

    /// Switch models, or with no provider switch back.
    #[tool]
    fn switch(&self, cx: &mut Cx, provider: Option<String>) -> Result<()> {
        Ok(cx.set_model::<Self>(provider.map(|provider| Model::new(provider, "chosen").with_temperature(0.1)))?)
    }
});
chat_step!(Plain);

flow_of!(AsDeclared: Talk);
flow_of!(Inheriting: Plain);
flow_of!(Overriding: Talk {
    fn configure(&self, config: &mut FlowConfig) {
        config.step::<Talk>().model(Model::new("mock", "of the flow")).memory("other");
    }
});

fn models(model: &MockModel) -> Vec<String> {
    model
        .requests()
        .iter()
        .map(|request| request.model().name().into())
        .collect()
}

#[tokio::test]
async fn a_flow_overrides_a_steps_model_and_namespace() {
    let model = MockModel::new().rule(|_| Some(ModelResponse::new("Ok")));
    for (mut chat, namespace) in [
        (Conversation::new::<Inheriting>(model.clone()), "Plain"),
        (Conversation::new::<AsDeclared>(model.clone()), "own"),
        (Conversation::new::<Overriding>(model.clone()), "other"),
    ] {
        assert_eq!(
            chat.say("Hi")
                .await
                .session()
                .namespaces()
                .collect::<Vec<_>>(),
            [namespace]
        );
    }
    assert_eq!(models(&model), ["main", "of the step", "of the flow"]);
}

#[tokio::test]
async fn a_model_that_is_set_at_run_time_persists() {
    let model = MockModel::new()
        .calls("switch", json!({ "provider": "mock" }))
        .says("One");
    let model = model.calls("switch", json!({})).says("Two");
    let mut chat = Conversation::new::<Overriding>(model.clone()).restart_each_turn();
    chat.say("Switch").await;
    chat.say("And back").await;
    assert_eq!(
        models(&model),
        ["of the flow", "chosen", "chosen", "of the flow"]
    );
    assert_eq!(model.requests()[2].model().temperature(), Some(0.1));
}

#[tokio::test]
async fn an_only_model_replaces_its_providers_names_keeps_parameters_and_is_the_one_reported() {
    let model = MockModel::new().calls("switch", json!({ "provider": "mock" }));
    let model = model
        .calls("switch", json!({ "provider": "other" }))
        .calls("switch", json!({}))
        .fails(bad_key());
    let builder = builder::<Overriding>(&model)
        .provider("other", model.clone())
        .only_model("mock", "only");
    let error = builder
        .build()
        .unwrap()
        .run(Turn::new("Overriding"))
        .await
        .unwrap_err();
    assert_contains(error, "Model mock/only failed");
    assert_eq!(models(&model), ["only", "only", "chosen", "only"]);
    assert_eq!(model.requests()[1].model().temperature(), Some(0.1));
}

#[tokio::test]
async fn a_model_of_an_unknown_provider_cannot_be_set() {
    let engine =
        builder::<AsDeclared>(&MockModel::new().calls("switch", json!({ "provider": "nope" })))
            .build()
            .unwrap();
    assert_contains(
        engine.run(Turn::new("AsDeclared")).await.unwrap_err(),
        "no provider 'nope'",
    );
}

#[test]
fn build_names_each_mistake_of_configuration() {
    let with = |configure: fn(&mut FlowConfig)| {
        in_memory()
            .flow_with::<AsDeclared>(configure)
            .provider("mock", MockModel::new())
    };
    let cases: [(EngineBuilder, &str); 13] = [
        (in_memory(), "has no flows"),
        (in_memory().flow::<AsDeclared>(), "has no provider 'mock'"),
        (
            with(|_| {}).flow::<AsDeclared>(),
            "Two flows have the id or alias 'AsDeclared'",
        ),
        (
            with(|_| {}).provider("mock", MockModel::new()),
            "provider 'mock' twice",
        ),
        (
            with(|_| {}).only_model("typo", "m"),
            "has no provider 'typo'",
        ),
        (
            with(|_| {}).only_model("mock", "a").only_model("mock", "b"),
            "only model of 'mock' twice",
        ),
        (with(|_| {}).service(1u8).service(2u8), "service `u8` twice"),
        (
            with(|config| _ = config.step::<Plain>().memory("x")),
            "configures step 'Plain' but does not list it",
        ),
        (
            with(|config| _ = config.compaction("typo", Compaction::window(4))),
            "no step uses that namespace",
        ),
        (
            with(|config| {
                _ = config.compaction("own", Compaction::summary(Model::new("mock", "m"), 4, 4))
            }),
            "more than `keep`",
        ),
        (
            with(|config| {
                _ = config
                    .step::<Talk>()
                    .call_policy(CallPolicy::new().attempts(0))
            }),
            "at least 1 attempt",
        ),
        (
            with(|config| {
                _ = config
                    .step::<Talk>()
                    .call_policy(CallPolicy::new().timeout(Duration::ZERO))
            }),
            "of zero",
        ),
        (
            with(|config| {
                _ = config
                    .step::<Talk>()
                    .decision_policy(DecisionPolicy::new().retries(1))
            }),
            "does not use",
        ),
    ];
    for (builder, message) in cases {
        let error = builder.build().unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidConfig);
        assert_contains(error, message);
    }
}

#[tokio::test]
async fn a_session_has_no_state_for_a_step_that_its_flow_lacks() {
    let outcome = Conversation::new::<AsDeclared>(MockModel::new().says("Hello"))
        .say("Hi")
        .await;
    assert_eq!(
        outcome
            .session()
            .state::<Plain>()
            .err()
            .map(|error| error.code()),
        Some(ErrorCode::StepNotFound)
    );
}
