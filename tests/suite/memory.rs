//! Summaries, windows, erasing and attachments.

use picoflow::prelude::*;
use picoflow::provider::{ProviderError, ProviderErrorKind};
use picoflow::{Attachment, ErrorCode};
use picoflow_testkit::{Conversation, MockModel, json};

use crate::support::*;

chat_step!(Talk {
    /// Does nothing.
    #[tool]
    fn note(&self) {}

    /// Forgets everything.
    #[tool]
    fn forget(&self, cx: &mut Cx) {
        cx.erase_memory();
        cx.remember("A clean slate");
    }
});

flow_of!(Unbounded: Talk);
flow_of!(Windowed: Talk {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("Talk", Compaction::window(4));
    }
});
flow_of!(Summarised: Talk {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("Talk", Compaction::summary(Model::new("mock", "brief"), 6, 3));
    }
});

fn agreeable() -> MockModel {
    MockModel::new().says("A").says("B").says("C")
}

async fn say_all(chat: &mut Conversation, messages: &[&str]) {
    for message in messages {
        chat.say(*message).await;
    }
}

fn overflow() -> ProviderError {
    ProviderError::new(ProviderErrorKind::ContextOverflow, "too long")
}

#[tokio::test]
async fn a_window_drops_whole_old_exchanges() {
    let model = agreeable().says("D");
    say_all(
        &mut Conversation::new::<Windowed>(model.clone()),
        &["1", "2", "3", "4"],
    )
    .await;
    assert_eq!(
        last_request(&model),
        [
            "user: 2",
            "assistant: B",
            "user: 3",
            "assistant: C",
            "user: 4"
        ]
    );
}

#[tokio::test]
async fn a_cut_never_falls_between_a_call_and_its_results() {
    let model = MockModel::new()
        .says("A")
        .calls_together(vec![("note", json!({})); 3])
        .says("B")
        .says("C");
    say_all(
        &mut Conversation::new::<Windowed>(model.clone()),
        &["1", "2", "3"],
    )
    .await;
    let request = last_request(&model);
    assert_eq!((&*request[0], request.len()), ("user: 2", 7));
}

#[tokio::test]
async fn the_chosen_model_summarises_all_but_the_newest() {
    let model = agreeable().says("They counted.").says("D");
    say_all(
        &mut Conversation::new::<Summarised>(model.clone()).restart_each_turn(),
        &["1", "2", "3", "4"],
    )
    .await;
    let summary = &model.requests()[3];
    assert_eq!(summary.model().name(), "brief");
    assert_eq!(
        summary.messages()[0].text(),
        "user: 1\nassistant: A\nuser: 2\nassistant: B"
    );
    let expected = [
        "user: Summary of the conversation so far:\nThey counted.",
        "user: 3",
        "assistant: C",
        "user: 4",
    ];
    assert_eq!(last_request(&model), expected);
}

#[tokio::test]
async fn an_only_model_also_summarises() {
    let model = agreeable().says("They counted.").says("D");
    let mut chat = Conversation::new::<Summarised>(model.clone())
        .engine(|builder| builder.only_model("mock", "only"));
    say_all(&mut chat, &["1", "2", "3", "4"]).await;
    let summary = &model.requests()[3];
    assert_contains(summary.prompt(), "Summarise");
    assert_eq!(summary.model().name(), "only");
}

#[tokio::test]
async fn a_failed_summary_keeps_the_history_and_the_turn() {
    for model in [
        agreeable().fails(outage()),
        agreeable().says(""),
        agreeable().refuses("no"),
    ] {
        let mut chat = Conversation::new::<Summarised>(model.calls("note", json!({})).says("D"));
        say_all(&mut chat, &["1", "2", "3"]).await;
        let outcome = chat.say("4").await;
        assert_eq!(
            outcome
                .assert_reply("D")
                .session()
                .messages_in("Talk")
                .len(),
            10
        );
        let [warning] = texts(outcome.session().warnings())[..] else {
            panic!("one warning: {outcome}")
        };
        assert_contains(warning, "its history is kept");
    }
}

#[tokio::test]
async fn an_overflow_compacts_and_tries_once_more() {
    let model = MockModel::new()
        .says("A")
        .fails(overflow())
        .says("B")
        .fails(overflow())
        .fails(overflow())
        .fails(overflow());
    let mut chat = Conversation::new::<Windowed>(model.clone());
    say_all(&mut chat, &["1", "2"]).await;
    assert_eq!(last_request(&model), ["user: 2"]);
    chat.say("3")
        .await
        .assert_error(ErrorCode::ContextOverflow, "too long");
}

#[tokio::test]
async fn with_no_retention_an_overflow_is_a_distinct_error_and_its_message_is_withdrawn() {
    let model = MockModel::new().fails(overflow()).says("Better");
    let mut chat = Conversation::new::<Unbounded>(model.clone());
    chat.say("A novel")
        .await
        .assert_error(ErrorCode::ContextOverflow, "too long");
    chat.say("A note").await;
    assert_eq!(last_request(&model), ["user: A note"]);
}

#[tokio::test]
async fn erasing_in_a_tool_leaves_no_orphan_result() {
    let model = MockModel::new()
        .calls_together([("forget", json!({})), ("note", json!({}))])
        .says("Who are you?");
    Conversation::new::<Unbounded>(model.clone())
        .say("Forget me")
        .await;
    assert_eq!(last_request(&model), ["user: A clean slate"]);
}

#[tokio::test]
async fn images_and_files_are_stored_and_reach_the_provider() {
    let photo = Attachment::new("image/png", [0x89, 0, 0xff].as_slice());
    let file =
        Attachment::new("application/pdf", b"%PDF".as_slice()).with_name("naïve \"name\".pdf");
    let message = Message::user("")
        .with_attachment(photo)
        .with_attachment(file);
    let model = MockModel::new().says("Nice").says("Still nice");
    let mut chat = Conversation::new::<Unbounded>(model.clone()).restart_each_turn();
    chat.say(message.clone()).await;
    chat.say("And now?").await;
    assert_eq!(model.requests()[1].messages()[0], message);
}
