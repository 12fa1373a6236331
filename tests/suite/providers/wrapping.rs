//! Providers that users wrap, and credentials that change.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use picoflow::provider::{Anthropic, Credential, Gemini, OpenAi, ToolSpec};
use picoflow_testkit::MockModel;
use picoflow_tests::api::Adapter;

use super::*;

chat_step!(Brief);
flow_of!(Briefed: Brief {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("Brief", Compaction::summary(self.model(), 2, 1));
    }
});

#[questions]
struct Doubt {
    /// Is it spam?
    spam: Probability,
}

#[step]
struct Screen;

#[step]
impl DecisionStep for Screen {
    type Answers = Doubt;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Screen"
    }

    fn on_decision(&mut self, _cx: &mut Cx, _: Doubt) -> Result<Route> {
        Ok(direct("Screened"))
    }
}
flow_of!(Screened: Screen);

#[tokio::test]
async fn a_chat_a_summary_and_a_decision_each_say_whose_they_are() {
    let model = MockModel::new()
        .says("One")
        .says("Gist")
        .says("Two")
        .outputs(json!({ "spam": 0 }));
    let engine = builder::<Briefed>(&model)
        .flow::<Screened>()
        .build()
        .unwrap();
    let turn = |flow| {
        Turn::new(flow)
            .owner("acme")
            .context(&json!({ "plan": "gold" }))
            .message("Hi")
    };
    let chat = engine.run(turn("Briefed")).await.unwrap().session();
    engine.run(turn("Briefed").session(chat)).await.unwrap();
    let screening = engine.run(turn("Screened")).await.unwrap().session();

    let requests = model.requests();
    let origins: Vec<_> = requests
        .iter()
        .map(|request| (request.session().unwrap(), request.flow(), request.step()))
        .collect();
    let brief = (chat, "Briefed", "Brief");
    assert_eq!(
        origins,
        [brief, brief, brief, (screening, "Screened", "Screen")]
    );
    for request in &requests {
        assert_eq!(
            (request.owner(), request.context::<Value>().unwrap()),
            (Some("acme"), json!({ "plan": "gold" }))
        );
        assert!(
            !format!("{request} {request:?}").contains("gold"),
            "the context may hold a key"
        );
    }
}

struct Censor(Adapter);

impl Provider for Censor {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let hide = |message: &Message| {
            message
                .clone()
                .with_text(message.text().replace("Oslo", "[city]"))
        };
        let edited = request
            .clone()
            .with_model(request.model().clone().with_name("claude-haiku-5-5"))
            .with_prompt(format!("{}, briefly", request.prompt()))
            .with_tools(
                request
                    .tools()
                    .iter()
                    .filter(|tool| tool.name() != "pay")
                    .cloned(),
            )
            .with_messages(request.messages().iter().map(hide));
        self.0.complete(&edited, sink).await
    }
}

#[tokio::test]
async fn a_wrapper_edits_what_is_sent_and_not_what_is_stored() {
    let vendor = Vendor::start(Api::Anthropic).await;
    let mut guest = Guest::new(
        in_memory()
            .flow::<Lodge>()
            .provider("mock", Censor(vendor.adapter())),
    );
    guest.say("I am in Oslo").await;
    guest.say("Thanks").await;
    let sent = vendor.last().raw;
    for part in [
        "claude-haiku-5-5",
        "Desk, briefly",
        "I am in [city]",
        "sealedAnthropic0",
    ] {
        assert_contains(&sent, part);
    }
    assert!(!sent.contains("Pay the bill"));
    assert_eq!(
        guest.stored().await.messages_in("desk")[0].text(),
        "I am in Oslo"
    );
}

#[test]
fn a_request_that_is_built_by_hand_is_checked() {
    let object = || json!({ "type": "object" });
    assert_contains(
        ToolSpec::new("look up", "", object()).unwrap_err(),
        "The name of tool 'look up'",
    );
    assert_contains(
        ToolSpec::new("look", "", json!({ "type": "string" })).unwrap_err(),
        "must have the type `object`",
    );
    let request = ModelRequest::new(Model::new("main", "m"))
        .with_flow("Shop")
        .with_step("Pay")
        .with_context(&7)
        .unwrap();
    assert_eq!(
        (request.session(), request.flow(), request.step()),
        (None, "Shop", "Pay")
    );
    assert_eq!(request.context::<u8>().unwrap(), 7);
    assert_contains(
        request
            .with_output_schema(json!({ "type": "object", "required": 1 }))
            .unwrap_err(),
        "is invalid",
    );
}

fn with_source<Pending>(
    vendor: &Vendor,
    source: impl Fn(ModelRequest) -> Pending + Send + Sync + 'static,
) -> EngineBuilder
where
    Pending: Future<Output = Result<Credential>> + Send + 'static,
{
    let openai = OpenAi::builder().base_url(format!("{}/v1", vendor.origin));
    let adapter = match vendor.api {
        Api::Chat => openai.credential_from(source).build().map(Adapter::OpenAi),
        Api::Responses => openai
            .responses()
            .credential_from(source)
            .build()
            .map(Adapter::OpenAi),
        Api::Anthropic => Anthropic::builder()
            .base_url(&vendor.origin)
            .credential_from(source)
            .build()
            .map(Adapter::Anthropic),
        Api::Gemini => Gemini::builder()
            .base_url(&vendor.origin)
            .credential_from(source)
            .build()
            .map(Adapter::Gemini),
    };
    let builder = in_memory().flow_with::<Lodge>(|config| _ = config.model(vendor.model("main")));
    builder.provider("main", adapter.unwrap())
}

#[tokio::test]
async fn each_tenant_has_its_own_key() {
    for (api, header, scheme) in [
        (Api::Chat, "authorization", "Bearer "),
        (Api::Responses, "authorization", "Bearer "),
        (Api::Anthropic, "x-api-key", ""),
        (Api::Gemini, "x-goog-api-key", ""),
    ] {
        let vendor = Vendor::start(api).await;
        let key_of = async |request: ModelRequest| {
            Ok(Credential::api_key(format!(
                "secret-of-{}",
                request.owner().ok_or("the session has no tenant")?
            )))
        };
        let engine = with_source(&vendor, key_of).build().unwrap();
        for owner in ["acme", "globex"] {
            engine.run(Turn::new("Lodge").owner(owner)).await.unwrap();
            assert_eq!(
                vendor.last().headers[header],
                format!("{scheme}secret-of-{owner}")
            );
        }
        assert_contains(
            engine.run(Turn::new("Lodge")).await.unwrap_err(),
            "no credential: the session has no tenant",
        );
        assert_contains(
            engine
                .run(Turn::new("Lodge").owner("a\nb"))
                .await
                .unwrap_err(),
            "cannot be sent",
        );
        vendor.then(refusal(401, json!({ "error": "secret-of-acme is wrong" })));
        assert_contains(
            engine
                .run(Turn::new("Lodge").owner("acme"))
                .await
                .unwrap_err(),
            "HTTP 401: [key] is wrong",
        );
    }
}

#[tokio::test]
async fn a_token_is_asked_for_at_each_attempt_and_its_source_may_be_retried() {
    for api in Api::ALL {
        let vendor = Vendor::start(api).await;
        let issued = Arc::<AtomicUsize>::default();
        let token = move |_| {
            let number = issued.fetch_add(1, Relaxed);
            async move {
                if number == 0 {
                    Err(outage().into())
                } else {
                    Ok(Credential::bearer_token(format!("t{number}")))
                }
            }
        };
        let mut guest = Guest::new(with_source(&vendor, token));
        guest.say("One").await;
        guest.say("Two").await;
        let tokens: Vec<_> = vendor
            .seen()
            .iter()
            .map(|seen| seen.headers["authorization"].clone())
            .collect();
        assert_eq!(tokens, ["Bearer t1", "Bearer t2"]);
    }
}

#[test]
fn a_hosted_api_needs_a_key_or_a_source() {
    assert_contains(
        Anthropic::builder().build().unwrap_err(),
        "Anthropic needs a key. Set ANTHROPIC_API_KEY",
    );
    assert_contains(
        Gemini::builder().api_key(" ").build().unwrap_err(),
        "Gemini needs a key. Set GEMINI_API_KEY",
    );
    Gemini::builder()
        .credential_from(async |_| Ok(Credential::api_key("key")))
        .build()
        .unwrap();
}
