//! What a step is asked when control comes back to it.

use picoflow::prelude::*;
use picoflow_testkit::{Conversation, MockModel, json};

use crate::support::*;

chat_step!(Caller(memory = "shared") {
    /// Asks a child.
    #[tool]
    async fn consult(&self, cx: &mut Cx) -> Result<String> {
        Ok(self.run_step::<Child>(cx, "").await?)
    }

    /// Hands back.
    #[tool]
    fn sort(&self) -> Route {
        go::<Sort>()
    }
});
chat_step!(Child(memory = "shared"));

#[questions]
struct Mood {
    /// Is the user angry?
    angry: Probability,
}

#[step]
struct Sort;

#[step]
impl DecisionStep for Sort {
    type Answers = Mood;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Sort."
    }

    fn on_decision(&mut self, _cx: &mut Cx, _mood: Mood) -> Result<Route> {
        Ok(direct("Sorted").and_go::<Caller>())
    }
}

flow_of!(Consulting: Caller, Child, Sort);
flow_of!(Sorting: Sort, Caller, Child);

#[tokio::test]
async fn after_a_child_in_its_namespace_the_caller_answers_its_own_call() {
    let model = MockModel::new()
        .calls("consult", json!({}))
        .says("Advice")
        .says("Done");
    Conversation::new::<Consulting>(model.clone())
        .say("Help")
        .await
        .reply();
    let request = last_request(&model);
    assert_eq!(request.last().unwrap(), "tool: Advice", "{request:?}");
}

#[tokio::test]
async fn a_decision_step_that_a_tool_returns_to_judges_this_turns_message() {
    let calm = r#"{"angry":0.1}"#;
    let model = MockModel::new()
        .says(calm)
        .calls("sort", json!({}))
        .says(calm);
    let mut chat = Conversation::new::<Sorting>(model.clone());
    chat.say("An old matter").await.reply();
    chat.say("A new matter").await.reply();
    assert_contains(last_request(&model).last().unwrap(), "A new matter");
}
