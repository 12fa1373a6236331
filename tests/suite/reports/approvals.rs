//! Calls that wait for a person.

use super::*;

#[tokio::test]
async fn two_approvals() {
    let both = calls(vec![
        wire_call("a", "refund", r#"{"order":1}"#),
        wire_call("b", "refund", r#"{"order":2}"#),
    ]);
    let server = Server::script(vec![both, say("ok")]).await;
    let mut chat = shop(&server);
    let mut reply = chat.send("refund both").await.unwrap();
    while let Some(approval) = reply.approval() {
        reply = chat.run(chat.turn().approve(approval.id())).await.unwrap();
    }
    assert_eq!(chat.done(), ["refund 1", "refund 2"]);
}
