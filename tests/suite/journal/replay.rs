//! A stored session as a test.

use std::time::{Duration, SystemTime};

use picoflow::ErrorCode;
use picoflow_testkit::{Conversation, Trace};

use super::*;

/// Through a file, as a test would have it.
async fn trace_of(chat: &Chat) -> Trace {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("traces/bad.json");
    Trace::of(&chat.engine, chat.id)
        .await
        .unwrap()
        .save(&path)
        .unwrap();
    Trace::load(path).unwrap()
}

fn conversation() -> Conversation {
    Conversation::new::<Office>(MockModel::new())
}

#[tokio::test(start_paused = true)]
async fn a_whole_session_replays_with_no_model() {
    let chat = Chat::start(memory(), Level::Trace).await;
    let _ = chat.model.clone().fails(outage()).says("Rude").says("Kind");
    chat.say(Message::user("Look").with_attachment(photo(1, 9)))
        .await;
    chat.say("do mistake").await;
    chat.journal()
        .rewind(chat.turn_of("do mistake").await)
        .await
        .unwrap();
    chat.send(|turn| turn.message("do fail")).await.unwrap_err();
    for said in ["do ask", "do rate", "do pay", "do refund"] {
        chat.say(said).await;
    }
    let approval = chat.say("do refund").await.approval().unwrap().id();
    let _ = chat.model.clone().fails(bad_key());
    let denial = |turn: Turn| turn.deny(approval, "No").request_id("one");
    chat.send(denial).await.unwrap_err();
    chat.send(denial).await.unwrap();
    let approval = chat.say("do refund").await.approval().unwrap().id();
    chat.send(|turn| turn.approve(approval)).await.unwrap();

    let trace = trace_of(&chat).await;
    let outcome = conversation().restart_each_turn().replay(&trace).await;
    outcome.assert_reply("Did refund");
    let (replayed, real) = (outcome.session(), chat.session().await);
    assert_eq!(
        lines(replayed.messages_in("Desk")),
        lines(real.messages_in("Desk"))
    );
    assert_eq!(replayed.messages_in("Desk")[2].attachments(), [photo(1, 9)]);
    assert_eq!(replayed.owner(), Some("ada"));
    assert_eq!(
        replayed.context::<Value>().unwrap(),
        json!({ "plan": "gold" })
    );

    let until_failure = trace.until(chat.turn_of("do fail").await);
    conversation()
        .replay(&until_failure)
        .await
        .assert_error(ErrorCode::ToolFailed, "swordfish");
}

#[step(id = "Desk")]
struct MendedDesk;

#[step]
impl Step for MendedDesk {
    fn prompt(&self, _cx: &Cx) -> &str {
        "A better prompt."
    }

    /// No longer fails.
    #[tool]
    fn act(&self, what: String) -> String {
        format!("Cannot {what}")
    }
}

flow_of!(Mended: MendedDesk);

#[tokio::test]
async fn a_fix_may_change_the_prompt_and_ask_the_model_more() {
    let chat = Chat::start(memory(), Level::Trace).await;
    chat.send(|turn| turn.message("do fail")).await.unwrap_err();
    let model = MockModel::new().says("Sorry").says("Welcome");
    let mut mended = Conversation::new::<Mended>(model.clone());
    mended
        .replay(&trace_of(&chat).await)
        .await
        .assert_reply("Sorry");
    assert_eq!(last_request(&model).last().unwrap(), "tool: Cannot fail");
    mended.say("Thanks").await.assert_reply("Welcome");
}

#[tokio::test]
#[should_panic(expected = "the turn failed")]
async fn an_earlier_turn_that_now_fails_fails_the_test() {
    let chat = Chat::start(memory(), Level::Trace).await;
    chat.say("do ask").await;
    chat.say("Last").await;
    let _ = Conversation::new::<Mended>(MockModel::new())
        .replay(&trace_of(&chat).await)
        .await;
}

#[tokio::test]
async fn it_starts_from_the_state_that_untraced_turns_left() {
    for has_expired in [false, true] {
        let early = Chat::start(memory(), has_expired.then_some(Level::Trace)).await;
        early.say("do tea").await;
        let approval = early.say("do refund").await.approval().unwrap().id();
        early
            .engine
            .store()
            .expire_traces(SystemTime::now() + Duration::from_secs(1))
            .await
            .unwrap();
        let error = Trace::of(&early.engine, early.id).await.unwrap_err();
        assert_contains(error, "has no model call on record");

        let chat = early.replica(Level::Trace, Limits::default());
        chat.send(|turn| turn.approve(approval)).await.unwrap();
        chat.say("do cake").await;
        let outcome = conversation().replay(&trace_of(&chat).await).await;
        assert_eq!(outcome.state::<Desk>().notes, ["tea", "cake"]);
    }
}

#[tokio::test]
async fn it_starts_after_turns_that_only_kept_a_transcript() {
    let early = Chat::start(memory(), Level::Transcript).await;
    early.say("do tea").await;
    let chat = early.replica(Level::Trace, Limits::default());
    chat.say("do cake").await;
    let outcome = conversation().replay(&trace_of(&chat).await).await;
    assert_eq!(outcome.state::<Desk>().notes, ["tea", "cake"]);
}

#[test]
fn a_file_that_is_no_trace_is_named() {
    assert_contains(
        Trace::load(fixture("openapi.json")).unwrap_err(),
        "openapi.json: unknown field",
    );
}
