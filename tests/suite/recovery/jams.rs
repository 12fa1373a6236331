//! Input that a provider always refuses jams no session, wherever it stands.

use picoflow::Attachment;
use picoflow::prelude::*;
use picoflow::provider::{
    FinishReason, ModelRequest, Provider, ProviderError, ProviderErrorKind, TextSink,
};
use picoflow_testkit::{Conversation, check_transcript, json};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::*;

/// Refuses "vile", "enormous", any file, and more bytes than it holds. It is down for "outage".
#[derive(Clone)]
struct Picky(usize);

impl Provider for Picky {
    async fn complete(
        &self,
        request: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let messages = request.messages();
        check_transcript(messages).unwrap();
        let all = lines(messages).join("\n");
        let last = messages.last().map_or("", Message::text);
        if last.starts_with("outage") {
            return Err(bad_key());
        }
        if all.contains("vile") {
            return Ok(ModelResponse::new("No").with_finish_reason(FinishReason::Blocked));
        }
        if all.contains("enormous") || all.len() > self.0 {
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
        Ok(match last.split_once(' ') {
            _ if request.output_schema().is_some() => ModelResponse::new(r#"{"angry":0.1}"#),
            _ if request.prompt().starts_with("Summarise") => {
                let facts = all.split_whitespace().filter(|word| word.starts_with('#'));
                ModelResponse::new(facts.collect::<Vec<_>>().join(" ") + " .")
            }
            Some(("fetch" | "sort" | "take", _)) => {
                let arguments =
                    json!({ "what": last.chars().rev().collect::<String>() }).to_string();
                ModelResponse::default().with_call(picoflow::ToolCall::new("", "act", arguments))
            }
            _ => ModelResponse::new("Go on"),
        })
    }
}

chat_step!(Talk(memory = "all") {
    /// Its argument is backwards, so that only its result is refused.
    #[tool]
    fn act(&self, what: String) -> Route {
        let what: String = what.chars().rev().collect();
        match what.split_once(' ') {
            Some(("sort", _)) => go::<Sort>(),
            Some(("take", _)) => direct("Send it").and_go::<Take>(),
            _ => stay(format!("Found {what}")),
        }
    }
});

#[step(memory = "all")]
struct Take;

#[step]
impl LogicStep for Take {
    fn run(&mut self, _cx: &mut Cx) -> Result<Route> {
        Ok(direct("Taken").and_go::<Talk>())
    }
}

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
        Ok(direct("Sorted"))
    }
}

flow_of!(Plain: Talk, Take, Sort);
flow_of!(Windowed: Talk, Take, Sort {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("all", Compaction::window(20));
    }
});
flow_of!(Summarised: Talk, Take, Sort {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("all", Compaction::summary(Model::new("writer", "small"), 12, 2));
    }
});

fn message() -> impl Strategy<Value = Message> {
    let lead = select(&["say", "say", "outage", "fetch", "take", "take", "sort"][..]);
    let content = select(&["fine", "fine", "vile", "enormous", "file"][..]);
    (lead, content).prop_map(
        |(lead, content)| match Message::user(format!("{lead} {content}")) {
            message if content == "file" => {
                message.with_attachment(Attachment::new("audio/wav", [0].as_slice()))
            }
            message => message,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn an_ordinary_message_is_answered_by_its_second_try(messages in prop::collection::vec(message(), 1..10)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let engine = in_memory().flow::<Plain>().provider("mock", Picky(usize::MAX)).build().unwrap();
            let session = engine.run(Turn::new("Plain")).await.unwrap().session();
            let turn = Turn::new("Plain").existing_session(session);
            for message in messages.into_iter().chain(["hello".into()]) {
                let _ = engine.run(turn.clone().message(message)).await;
            }
            engine.run(turn.message("hello again")).await.unwrap();
        });
    }
}

#[tokio::test]
async fn an_old_message_that_is_refused_is_left_out_and_stays_stored() {
    let mut chat = Conversation::new::<Plain>(Picky(usize::MAX));
    chat.say("take this").await.reply();
    chat.say("something vile").await.assert_reply("Taken");
    chat.say("hello")
        .await
        .assert_error(picoflow::ErrorCode::ModelBlocked, "");
    chat.say("hello").await.assert_reply("Go on");
    chat.restart();
    let outcome = chat.say("again").await;
    assert_contains(
        lines(outcome.assert_reply("Go on").session().messages_in("all")).join("|"),
        "user: something vile|assistant: Taken|user: hello|assistant: Go on",
    );
}

#[tokio::test]
async fn a_bad_message_that_an_outage_left_behind_jams_nothing() {
    let file = Attachment::new("audio/wav", [0].as_slice());
    let with_file = Message::user("outage").with_attachment(file);
    for bad in [
        Message::user("outage vile"),
        "outage enormous".into(),
        with_file,
    ] {
        let mut chat = Conversation::new::<Plain>(Picky(usize::MAX));
        let outage = chat.say(bad.clone()).await;
        outage.assert_error(picoflow::ErrorCode::ModelFailed, "wrong key");
        // The first refusal is put down to the new message. An overflow needs no second.
        if !bad.text().contains("enormous") {
            let code = match bad.attachments() {
                [] => picoflow::ErrorCode::ModelBlocked,
                _ => picoflow::ErrorCode::ModelFailed,
            };
            chat.say("Second").await.assert_error(code, "");
        }
        let outcome = chat.say("Third").await;
        assert_eq!(
            outcome.assert_reply("Go on").session().messages_in("all")[0],
            bad
        );
    }
}

#[tokio::test]
async fn a_message_that_overflows_alone_costs_no_history() {
    let mut chat = Conversation::new::<Windowed>(Picky(usize::MAX));
    for text in ["one", "two", "three", "four", "five"] {
        chat.say(text).await.reply();
    }
    for _ in 0..3 {
        let paste = chat.say("an enormous paste").await;
        paste.assert_error(picoflow::ErrorCode::ContextOverflow, "");
        assert_eq!(paste.session().messages_in("all").len(), 10);
    }
}

#[tokio::test]
async fn a_summariser_with_a_small_context_works_in_parts_and_loses_no_fact() {
    let mut chat = Conversation::new::<Summarised>(Picky(usize::MAX))
        .engine(|builder| builder.provider("writer", Picky(300)));
    for fact in 0..7 {
        chat.say(format!("#{fact} {}", "and so on ".repeat(10)))
            .await
            .reply();
    }
    let outcome = chat.say("hello").await;
    assert_contains(
        outcome.session().messages_in("all")[0].text(),
        "#0 #1 #2 #3 #4",
    );
}

#[tokio::test]
async fn a_decision_step_gets_over_a_refused_message_at_once() {
    let mut chat = Conversation::new::<Plain>(Picky(usize::MAX));
    chat.say("sort this").await.assert_reply_contains("Sorted");
    chat.say("something vile")
        .await
        .assert_error(picoflow::ErrorCode::ModelBlocked, "");
    chat.say("sorry").await.assert_reply_contains("Sorted");
}
