//! Attachments.

use picoflow::Attachment;

use super::*;

/// langchain-ai/deepagents#2873
#[tokio::test]
async fn summary_of_attachment() {
    let (server, writer) = (Server::new(|_| say("ok")).await, Server::new(|request| say(&last_text(request))).await);
    let mut chat = summarised(&server, &writer, 4, 2);
    let file = Attachment::new("text/plain", b"Booking code QX-417".as_slice()).with_name("booking.txt");
    chat.say(Message::user("My booking").with_attachment(file)).await;
    for turn in 0..4 {
        chat.say(format!("item {turn}")).await;
    }
    assert!(server.last().to_string().contains("QX-417"), "the summariser saw {:?}", last_text(&writer.request(0)));
}

/// openai/openai-node#459
#[tokio::test]
async fn csv_with_vague_type() {
    let mut parts = Vec::new();
    for media_type in ["application/octet-stream", "application/csv", "application/vnd.ms-excel"] {
        let server = Server::script(vec![say("ok")]).await;
        let file = Attachment::new(media_type, b"item,count\ntea,2\n".as_slice()).with_name("order.csv");
        shop(&server).say(Message::user("My order").with_attachment(file)).await;
        parts.push(server.last()["messages"][1]["content"][1]["type"].clone());
    }
    assert_eq!(parts, ["text", "text", "text"]);
}
