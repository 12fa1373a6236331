//! Decision steps.

use picoflow::prelude::*;
use picoflow::provider::{Question, QuestionKind};
use picoflow::{DecisionErrorKind, ErrorCode, Usage};
use picoflow_testkit::{Conversation, MockDecider, MockModel};
use serde_json::{Value, json};

use crate::support::*;

#[data]
#[serde(rename_all = "lowercase")]
enum Desk {
    /// Money matters.
    Billing,
    /// Buying.
    Sales,
}

#[questions]
struct Sorting {
    /// Which desk?
    desk: Desk,
    /// How urgent?
    urgency: Score<1, 5>,
    /// Is it spam?
    spam: Probability,
}

fn is_set(cx: &Cx, flag: &str) -> bool {
    cx.context::<Value>()
        .is_ok_and(|context| context[flag] == true)
}

#[step]
struct Sort;

#[step]
impl DecisionStep for Sort {
    type Answers = Sorting;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Sort it."
    }

    fn questions(&self, cx: &Cx, questions: &mut [Question]) -> Result<()> {
        if is_set(cx, "sales is closed") {
            questions[0].retain_choices(|desk| desk != "sales");
            questions[0].set_text("Which open desk?");
        }
        Ok(())
    }

    fn facts(&self, _cx: &Cx) -> Result<Value> {
        Ok(json!({ "plan": "gold" }))
    }

    fn decision_policy(&self) -> DecisionPolicy {
        DecisionPolicy::new().retries(1)
    }

    fn on_decision(&mut self, _cx: &mut Cx, sorting: Sorting) -> Result<Route> {
        Ok(match sorting.desk {
            Desk::Billing => direct(format!("{} {}", sorting.urgency.get(), sorting.spam.get())),
            Desk::Sales => go::<Sell>(),
        })
    }

    fn on_decision_error(&mut self, cx: &mut Cx, error: &DecisionError) -> Result<Option<Route>> {
        let is_invalid = matches!(error.kind(), DecisionErrorKind::Invalid(_));
        let reply = direct(format!(
            "step: invalid {is_invalid}, {} attempts",
            error.attempts()
        ));
        Ok(if is_set(cx, "step recovers") {
            reply.into()
        } else {
            None
        })
    }
}

chat_step!(Sell);

flow_of!(Switchboard: Sort, Sell {
    fn decision_policy(&self) -> DecisionPolicy {
        DecisionPolicy::new().model(Model::new("judge", "small")).retries(5)
    }

    fn on_decision_error(&self, cx: &mut Cx, _error: &DecisionError) -> Result<Option<Route>> {
        Ok(if is_set(cx, "flow recovers") { go::<Sell>().into() } else { None })
    }
});

fn switchboard(decider: &MockDecider, model: &MockModel, context: Value) -> Conversation {
    let decider = decider.clone();
    let chat = Conversation::new::<Switchboard>(model.clone()).context(&context);
    chat.engine(move |builder| builder.decision_provider("judge", decider.clone()))
}

fn answers(desk: &str) -> Value {
    json!({ "desk": desk, "urgency": 4, "spam": 0.25 })
}

#[tokio::test]
async fn a_step_can_reword_a_question() {
    let decider = MockDecider::new().answers(answers("billing"));
    switchboard(
        &decider,
        &MockModel::new(),
        json!({ "sales is closed": true }),
    )
    .say("Hi")
    .await;
    assert_eq!(
        decider.requests()[0].questions()[0].text(),
        "Which open desk?"
    );
}

#[tokio::test]
async fn an_only_model_also_decides() {
    let decider = MockDecider::new().answers(answers("billing"));
    let builder =
        builder::<Switchboard>(&MockModel::new()).decision_provider("judge", decider.clone());
    let engine = builder.only_model("judge", "only").build().unwrap();
    engine
        .run(Turn::new("Switchboard").message("I was overcharged"))
        .await
        .unwrap();
    assert_eq!(decider.requests()[0].model().to_string(), "judge/only");
}

#[tokio::test]
async fn the_provider_gets_questions_facts_and_input_and_the_step_gets_typed_answers() {
    let decider = MockDecider::new().answers(answers("billing"));
    switchboard(&decider, &MockModel::new(), json!({}))
        .say("I was overcharged")
        .await
        .assert_reply("4 0.25");

    let request = &decider.requests()[0];
    assert_eq!(
        (request.model().to_string(), request.prompt()),
        ("judge/small".into(), "Sort it.")
    );
    assert_eq!(
        (request.facts(), lines(request.input())),
        (
            &json!({ "plan": "gold" }),
            vec!["user: I was overcharged".into()]
        )
    );
    let asked: Vec<_> = request
        .questions()
        .iter()
        .map(|each| (each.name(), each.text(), each.kind().clone()))
        .collect();
    let expected = [
        (
            "desk",
            "Which desk?\nbilling: Money matters.\nsales: Buying.",
            QuestionKind::Choice(vec!["billing".into(), "sales".into()]),
        ),
        ("urgency", "How urgent?", QuestionKind::Score(1..=5)),
        ("spam", "Is it spam?", QuestionKind::Probability),
    ];
    assert_eq!(asked, expected);
}

#[tokio::test]
async fn the_chosen_step_answers_the_message_and_usage_is_counted_apart() {
    let model =
        MockModel::new().responds(ModelResponse::new("Certainly").with_usage(Usage::new(30, 5)));
    let outcome = switchboard(
        &MockDecider::new().answers(answers("sales")),
        &model,
        json!({}),
    )
    .say("Sell me one")
    .await;
    let session = outcome
        .assert_reply("Certainly")
        .assert_at::<Sell>()
        .session();
    assert_eq!(
        (session.usage(), session.decision_usage()),
        (Usage::new(30, 5), Usage::new(1, 1))
    );
    assert_eq!(last_request(&model), ["user: Sell me one"]);
}

#[tokio::test]
async fn invalid_answers_are_not_retried() {
    for (question, answer) in [
        ("desk", json!("legal")),
        ("desk", json!("sales")),
        ("urgency", json!(6)),
        ("urgency", json!(2.5)),
        ("spam", json!(1.5)),
        ("spam", Value::Null),
    ] {
        let mut wrong = answers("billing");
        wrong[question] = answer;
        let decider = MockDecider::new().answers(wrong);
        let outcome = switchboard(
            &decider,
            &MockModel::new(),
            json!({ "sales is closed": true }),
        )
        .say("Hi")
        .await;
        outcome.assert_error(ErrorCode::InvalidDecision, &format!("`{question}`"));
        assert_eq!(decider.requests().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_steps_retries_override_the_flows_and_count_after_the_first() {
    let decider = MockDecider::new()
        .fails(outage())
        .answers(answers("billing"));
    switchboard(&decider, &MockModel::new(), json!({}))
        .say("Hi")
        .await
        .assert_reply("4 0.25");

    let decider = MockDecider::new().fails(outage()).fails(outage());
    let outcome = switchboard(&decider, &MockModel::new(), json!({}))
        .say("Hi")
        .await;
    outcome.assert_error(
        ErrorCode::ModelFailed,
        "made no decision in step 'Sort' after 2 attempts",
    );
}

#[tokio::test]
async fn a_failure_goes_to_the_step_and_then_to_the_flow() {
    let both = json!({ "step recovers": true, "flow recovers": true });
    let outcome = switchboard(
        &MockDecider::new().fails(bad_key()),
        &MockModel::new(),
        both.clone(),
    )
    .say("Hi")
    .await;
    outcome.assert_reply("step: invalid false, 1 attempts");
    let outcome = switchboard(
        &MockDecider::new().answers(json!({})),
        &MockModel::new(),
        both,
    )
    .say("Hi")
    .await;
    outcome.assert_reply("step: invalid true, 1 attempts");

    let decider = MockDecider::new().fails(bad_key());
    let model = MockModel::new().says("Hello");
    switchboard(&decider, &model, json!({ "flow recovers": true }))
        .say("Hi")
        .await
        .assert_at::<Sell>();
}

#[tokio::test]
async fn any_chat_model_can_decide() {
    let model = MockModel::new()
        .outputs(answers("billing"))
        .says("I would rather chat");
    let mut chat = Conversation::new::<Switchboard>(model.clone());
    assert_eq!(
        chat.say("Hi")
            .await
            .assert_reply("4 0.25")
            .session()
            .usage(),
        Usage::default()
    );
    let request = &model.requests()[0];
    assert_contains(
        request.prompt(),
        "- urgency (a whole number from 1 to 5): How urgent?",
    );
    assert_eq!(
        request.messages()[0].text(),
        "facts: {\"plan\":\"gold\"}\nuser: Hi"
    );
    assert_eq!(
        request.output_schema().unwrap()["properties"]["desk"]["enum"],
        json!(["billing", "sales"])
    );

    chat.say("Again")
        .await
        .assert_error(ErrorCode::InvalidDecision, "required");
}
