//! Servers that are strict about the history.

use super::*;

/// As the chat templates of some open models: user and assistant text take turns, and the user begins.
fn must_alternate(request: &Value) -> Option<String> {
    let spoken = messages(request)
        .iter()
        .filter(|m| m["role"] != "system" && m["role"] != "tool" && m["tool_calls"].is_null());
    let fits = spoken
        .enumerate()
        .all(|(n, m)| (m["role"] == "user") == (n % 2 == 0));
    (!fits).then(|| format!("the roles do not take turns: {:?}", roles(request)))
}

/// langchain-ai/langchain#24668
#[tokio::test]
async fn foreign_call_ids() {
    let nine_only = |request: &Value| {
        let id = messages(request)
            .iter()
            .filter_map(|m| m["tool_call_id"].as_str())
            .find(|id| id.len() != 9)?;
        Some(format!("the id {id} is not nine letters or digits"))
    };
    let mut script = vec![
        call("call_0123456789abcdef", "book", r#"{"seats":3}"#),
        say("ok"),
    ];
    script.extend(vec![refuse(503, "down"); 3]);
    let server = Server::script(script).await;
    let spare = Server::picky(nine_only, vec![say("spare here")]).await;
    let mut chat = Chat::new(
        "Shop",
        on(&server)
            .provider("spare", spare.provider())
            .service(Spare)
            .flow::<Shop>(),
    );
    chat.say("three").await;
    assert_eq!(chat.say("thanks").await, "spare here");
}

/// vllm-project/vllm#6862, reached through a summary
#[tokio::test]
async fn roles_after_summary() {
    let server = Server::picky(must_alternate, vec![say("ok"); 9]).await;
    let writer = Server::new(|_| say("gist")).await;
    let mut chat = summarised(&server, &writer, 6, 2);
    let mut failed = Vec::new();
    for turn in 1..=8 {
        failed.extend(chat.send(format!("item {turn}")).await.err().map(|_| turn));
    }
    assert!(
        failed.is_empty(),
        "turns {failed:?} of 8 failed; roles {:?}",
        roles(&server.last())
    );
}

/// vllm-project/vllm#6862, reached through an outage
#[tokio::test]
async fn roles_after_outage() {
    let script = [
        vec![say("hi")],
        vec![refuse(503, "down"); 3],
        vec![say("ok"); 4],
    ]
    .concat();
    let server = Server::picky(must_alternate, script).await;
    let mut chat = shop(&server);
    let mut failed = 0;
    chat.say("hello").await;
    chat.send("three seats").await.unwrap_err();
    for text in ["anyone there?", "hello?", "please", "help"] {
        failed += usize::from(chat.send(text).await.is_err());
    }
    assert_eq!(
        failed,
        0,
        "of 4 later turns; roles {:?}",
        roles(&server.last())
    );
}
