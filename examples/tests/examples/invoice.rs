use picoflow::{Attachment, ContentType, Message};
use picoflow_examples::invoice::*;
use picoflow_testkit::{Conversation, MockModel, json};

fn document() -> Message {
    Message::user("Here").with_attachment(Attachment::new("application/pdf", b"%PDF".as_slice()))
}

fn reading(model: MockModel, total: f64) -> MockModel {
    model.outputs(
        json!({ "vendor": "Acme", "number": "7", "lines": [{ "description": "Rope", "amount": 9.5 }], "total": total }),
    )
}

#[tokio::test]
async fn a_document_becomes_typed_json_in_one_turn() {
    let model = reading(MockModel::new(), 9.5);
    let outcome = Conversation::new::<InvoiceReader>(model.clone())
        .say(document())
        .await;
    assert_eq!(
        outcome.assert_completed().reply().content_type(),
        &ContentType::JSON
    );
    assert_eq!(outcome.state::<Extract>().invoice.unwrap().vendor, "Acme");
    assert_eq!(
        model.requests()[0].messages()[0].attachments(),
        document().attachments()
    );
}

#[tokio::test]
async fn it_asks_again_with_no_document_or_one_that_does_not_add_up() {
    let mut chat =
        Conversation::new::<InvoiceReader>([1.0; 3].into_iter().fold(MockModel::new(), reading));
    chat.say("Hello")
        .await
        .assert_reply_contains("Please attach");
    chat.say(document())
        .await
        .assert_reply_contains("adds up")
        .assert_at::<Receive>();
}
