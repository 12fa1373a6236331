//! The peers' intake workload, as a user of picoflow would write it.

use std::sync::Once;
use std::time::Duration;

use harness::{Reply, W};
use metrics_exporter_prometheus::PrometheusBuilder;
use picoflow::prelude::*;
use picoflow::provider::Prices;
use picoflow::provider::{ModelRequest, Provider, ProviderError, TextSink};
use picoflow::{EngineBuilder, ToolCall};

#[step(memory = "intake")]
pub struct Name {
    pub value: String,
}

#[step]
impl Step for Name {
    fn prompt(&self, _cx: &Cx) -> &str {
        &W.stages[0].prompt
    }

    /// Validate and save the patient's full name.
    #[tool]
    fn save_name(&mut self, value: String) -> Route {
        if !harness::valid_name(&value) {
            return stay(&W.stages[0].feedback);
        }
        self.value = value;
        go::<Dob>().with_tool_feedback(&W.accepted)
    }
}

#[step(memory = "intake")]
pub struct Dob {
    pub value: String,
}

#[step]
impl Step for Dob {
    fn prompt(&self, _cx: &Cx) -> &str {
        &W.stages[1].prompt
    }

    /// Validate and save the patient's date of birth.
    #[tool]
    fn save_dob(&mut self, value: String) -> Route {
        if !harness::valid_dob(&value) {
            return stay(&W.stages[1].feedback);
        }
        self.value = value;
        go::<Address>().with_tool_feedback(&W.accepted)
    }
}

#[step(memory = "intake")]
pub struct Address {
    pub value: String,
}

#[step]
impl Step for Address {
    fn prompt(&self, _cx: &Cx) -> &str {
        &W.stages[2].prompt
    }

    /// Validate and save the patient's home address.
    #[tool]
    fn save_address(&mut self, value: String) -> Route {
        if !harness::valid_address(&value) {
            return stay(&W.stages[2].feedback);
        }
        self.value = value;
        finish(&W.done).with_tool_feedback(&W.accepted)
    }
}

#[flow(steps(Name, Dob, Address))]
pub struct Intake;

#[flow]
impl Flow for Intake {
    fn model(&self) -> Model {
        Model::new("script", "script")
    }
}

seq_macro::seq!(N in 0..197 {
    #(
        #[step]
        struct Spare~N {
            value: String,
        }

        #[step]
        impl Step for Spare~N {
            fn prompt(&self, _cx: &Cx) -> &str {
                "A step that the workload does not reach."
            }

            /// Save a value.
            #[tool]
            fn save_~N(&mut self, value: String) {
                self.value = value;
            }
        }
    )*

    #[flow(id = "Intake", steps(Name, #(Spare~N,)* Dob, Address))]
    pub struct WideIntake;
});

#[flow]
impl Flow for WideIntake {
    fn model(&self) -> Model {
        Intake.model()
    }
}

/// The harness's scripted model, after this delay.
pub struct Script(pub Duration);

impl Provider for Script {
    async fn complete(
        &self,
        request: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        if !self.0.is_zero() {
            tokio::time::sleep(self.0).await;
        }
        let ([tool], [.., last]) = (request.tools(), request.messages()) else {
            return Ok(ModelResponse::new(
                "The patient keeps asking why the clinic needs their name.",
            ));
        };
        Ok(
            match harness::model(request.prompt(), tool.name(), last.text()) {
                Reply::Text(text) => ModelResponse::new(text),
                Reply::Call { id, name, args } => {
                    ModelResponse::default().with_call(ToolCall::new(id, name, args.to_string()))
                }
            },
        )
    }
}

pub fn builder() -> EngineBuilder {
    Engine::builder()
        .store(picoflow::store::MemoryStore::new())
        .provider("script", Script(Duration::ZERO))
}

const PRICED_MODEL: &str = "gpt-6-luna";

/// What [`watched`] is compared with. A session stores its tokens whether or not anything watches it.
pub fn metered() -> EngineBuilder {
    let on_metered = |config: &mut FlowConfig| _ = config.model(Model::new("openai", PRICED_MODEL));
    with_meter().flow_with::<Intake>(on_metered)
}

/// With everything of [`watch`].
pub fn watched() -> Result<EngineBuilder> {
    watch::<Intake>(with_meter())
}

fn with_meter() -> EngineBuilder {
    builder().provider("openai", Metered(Script(Duration::ZERO)))
}

/// Adds the flow with metrics for Prometheus, list prices, reports, a variant and a fallback.
pub fn watch<F: picoflow::RegisteredFlow>(builder: EngineBuilder) -> Result<EngineBuilder> {
    static INSTALLED: Once = Once::new();
    let recorder = PrometheusBuilder::new().set_buckets(&[0.01, 0.1, 1.0, 10.0])?;
    INSTALLED.call_once(|| {
        drop(
            recorder
                .install_recorder()
                .expect("it is the only recorder"),
        )
    });
    let configure = |config: &mut FlowConfig| {
        let fallback = Model::new("openai", "gpt-4o");
        config
            .model(Model::new("openai", PRICED_MODEL).or(fallback))
            .variant("other", 0.5);
    };
    Ok(builder
        .flow_with::<F>(configure)
        .observe(picoflow::metrics::observer())
        .prices(Prices::listed())
        .reports())
}

/// Gives each answer tokens to price.
struct Metered(Script);

impl Provider for Metered {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let usage = picoflow::Usage::new(1200, 40).with_cached_tokens(1024);
        Ok(self.0.complete(request, sink).await?.with_usage(usage))
    }
}
