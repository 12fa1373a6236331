//! A provider that does what the last message asks, and always refuses some input.

use picoflow::provider::{
    FinishReason, ModelRequest, ModelResponse, Provider, ProviderError, ProviderErrorKind, TextSink,
};
use picoflow::{Message, Role, ToolCall};
use serde_json::json;

use super::world::World;

pub struct StrictModel(pub World);

impl Provider for StrictModel {
    async fn complete(
        &self,
        request: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let messages = request.history();
        self.0.audit().check_history(request.messages());
        self.0.audit().check_redacted(&request.to_string());
        self.0.audit().requests.insert(request.to_string());
        self.0.lag().await;
        if self.0.befalls("the model is down") {
            return Err(ProviderError::new(ProviderErrorKind::Unauthorized, "down"));
        }
        let holds = |word| {
            messages
                .iter()
                .any(|message| message.to_string().contains(word))
        };
        if holds("vile") {
            return Ok(ModelResponse::new("No").with_finish_reason(FinishReason::Blocked));
        }
        if holds("enormous") {
            return Err(ProviderError::new(
                ProviderErrorKind::ContextOverflow,
                "too long",
            ));
        }
        if messages
            .iter()
            .any(|message| !message.attachments().is_empty())
        {
            return Err(ProviderError::new(
                ProviderErrorKind::InvalidRequest,
                "no files",
            ));
        }
        if request.output_schema().is_some() {
            return Ok(ModelResponse::new(
                json!({ "is_done": self.0.below(2) }).to_string(),
            ));
        }
        let wish = messages
            .last()
            .filter(|last| last.role() == Role::User && !request.tools().is_empty());
        let act = |order: String, wish| {
            ToolCall::new(
                "",
                "act",
                json!({ "order": order, "wish": wish }).to_string(),
            )
        };
        Ok(
            match wish
                .map(Message::text)
                .and_then(|text| text.split_once(' '))
            {
                Some(_) if request.step() == "Fill" && self.0.below(3) > 0 => {
                    let value = || (self.0.below(4) > 0).then(|| self.0.below(8));
                    let values = json!({ "size": value(), "weight": value(), "confirmed": true });
                    ModelResponse::new("Noting").with_call(ToolCall::new(
                        "",
                        "update_parcel",
                        values.to_string(),
                    ))
                }
                Some((order, "twice")) => ModelResponse::default()
                    .with_call(act(format!("{order}a"), "guarded"))
                    .with_call(act(format!("{order}b"), "guarded")),
                Some((order, wish)) if wish != "chat" && !order.starts_with('[') => {
                    ModelResponse::default().with_call(act(order.into(), wish))
                }
                _ => ModelResponse::new(format!("Answer {}", self.0.below(1_000_000))),
            },
        )
    }
}
