//! Structured output, and what `on_response` makes of an answer.

use picoflow::ErrorCode;
use picoflow::prelude::*;
use picoflow_testkit::{MockModel, StepTest, json};

use crate::support::*;

#[data]
struct Person {
    name: String,
    #[schemars(range(max = 120))]
    age: u8,
}

chat_step!(Extract { type Output = Person; });
chat_step!(List { type Output = Vec<u8>; });

chat_step!(Shout {
    fn on_response(&mut self, _cx: &mut Cx, text: String) -> Result<Route> {
        Ok(if text.len() < 3 { stay("Say more.") } else { direct(text.to_uppercase()) })
    }
});

#[tokio::test]
async fn structured_output_is_the_reply_as_json() {
    let model = MockModel::new().says("```json\n{\"name\": \"Ada\", \"age\": 36}\n```");
    let outcome = StepTest::new(Extract)
        .model(model.clone())
        .say("Ada, 36")
        .await;
    assert_eq!(
        outcome
            .assert_reply(r#"{"name":"Ada","age":36}"#)
            .reply()
            .content_type(),
        &ContentType::JSON
    );
    assert_eq!(
        model.requests()[0].output_schema().unwrap()["required"],
        json!(["name", "age"])
    );
}

#[tokio::test]
async fn output_that_does_not_fit_is_a_rejected_candidate() {
    let model = MockModel::new()
        .says("Ada, 36")
        .outputs(json!({ "name": "Ada" }));
    let outcome = StepTest::new(Extract)
        .model(model.outputs(json!({ "name": "Ada", "age": 200 })))
        .say("Hi")
        .await;
    outcome.assert_error(
        ErrorCode::ResponseRejected,
        "after 3 attempts: its answer was rejected: `age`",
    );
    assert_eq!(
        lines(outcome.session().messages_in("Extract")),
        ["user: Hi"]
    );
}

#[tokio::test]
async fn output_that_is_no_object_is_asked_for_inside_one() {
    let model = MockModel::new().outputs([1, 2]);
    StepTest::new(List)
        .model(model.clone())
        .say("Count")
        .await
        .assert_reply("[1,2]");
    assert_eq!(
        model.requests()[0].output_schema().unwrap()["type"],
        "object"
    );
}

#[tokio::test]
async fn on_response_can_ask_again_and_rewrite_what_is_stored() {
    let outcome = StepTest::new(Shout)
        .model(MockModel::new().says("no").says("hello"))
        .say("Hi")
        .await;
    let expected = [
        "user: Hi",
        "assistant: no",
        "user: Say more.",
        "assistant: HELLO",
    ];
    assert_eq!(
        lines(outcome.assert_reply("HELLO").session().messages_in("Shout")),
        expected
    );
}

#[tokio::test]
async fn the_mock_wraps_output_as_the_engine_asks_for_it() {
    #[data]
    struct Found {
        city: String,
    }

    chat_step!(Search {
        type Output = Option<Found>;
    });
    flow_of!(Searching: Search);
    let model = MockModel::new().outputs(Some(Found {
        city: "Porto".into(),
    }));
    picoflow_testkit::Conversation::new::<Searching>(model)
        .say("Find it")
        .await
        .assert_reply(r#"{"city":"Porto"}"#);
}
