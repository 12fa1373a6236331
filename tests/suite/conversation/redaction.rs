use picoflow::Attachment;
use picoflow::journal::Level;
use picoflow::middleware::Redact;

use super::*;

const CARD: &str = "4111 1111 1111 1111";

chat_step!(Teller {
    /// Pay.
    #[tool(approval)]
    fn pay(&self) {}

    fn on_crossing(&self, cx: &Cx, message: Option<Message>, _: Option<&str>) -> Result<Option<Message>> {
        log(cx, format_args!("{:?}", cx.user_message()));
        Ok(message)
    }
});

fn redact() -> Redact {
    Redact::new()
        .card_numbers()
        .pattern(r"PIN \d{4}", "$0 [PIN]")
}

flow_of!(Counter: Teller {
    fn configure(&self, config: &mut FlowConfig) {
        config.middleware(redact());
    }
});

#[tokio::test]
async fn redacted_text_reaches_no_store_journal_span_log_hook_or_provider() {
    let folder = tempfile::TempDir::new().unwrap();
    let store = picoflow::store::SqliteStore::open(folder.path().join("sessions.db"))
        .await
        .unwrap();
    let model = MockModel::new()
        .fails(bad_key())
        .calls("pay", json!({}))
        .says("Not paid");
    let hooks = Log::default();
    let engine = builder::<Counter>(&model)
        .store(store)
        .service(hooks.clone())
        .journal(Level::Trace)
        .trace_content()
        .build()
        .unwrap();
    let file = Attachment::new(
        "application/octet-stream",
        format!("card;\r\n{CARD};PIN 9753").into_bytes(),
    )
    .with_name(format!("{CARD}.csv"));
    let first = Turn::new("Counter")
        .owner("ada")
        .request_id("1")
        .message(Message::user(format!("PIN 9753 for {CARD}")).with_attachment(file));

    let mut seen = String::new();
    let spans = crate::telemetry::logged(async {
        engine.run(first.clone()).await.unwrap_err();
        let mut events = engine.stream(first.clone()).detailed();
        while let Some(event) = events.next_event().await.unwrap() {
            seen += &format!("{event:?}");
        }
        let asked = engine.run(first).await.unwrap();
        let denial = Turn::new("Counter")
            .owner("ada")
            .session(asked.session())
            .deny(asked.approval().unwrap().id(), "Use PIN 9753");
        engine.run(denial).await.unwrap();
    })
    .await;

    let files = folder
        .path()
        .read_dir()
        .unwrap()
        .flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let requests = model.requests();
    let sent_file = requests[0].messages()[0].attachments()[0]
        .text()
        .unwrap()
        .unwrap();
    let places = [
        (
            "the database",
            String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned(),
        ),
        ("the export", engine.customer("ada").export().await.unwrap()),
        ("spans and logs", spans),
        ("hooks", hooks.take().concat()),
        ("requests", format!("{requests:?}")),
        ("the file", sent_file.into()),
    ];
    for (place, text) in places {
        assert!(
            text.contains("$0 [PIN]") && text.contains("[card number]"),
            "{place} was not searched"
        );
        assert!(
            !text.contains("PIN 9753") && !text.contains("1111 1111"),
            "{place} has a secret"
        );
    }
    assert!(!seen.contains("PIN 9753") && seen.contains("Reply"));
    assert_eq!(
        last_request(&model).last().unwrap(),
        "tool: Not run: the person denied this call. Their reason: Use $0 [PIN]"
    );
}

#[tokio::test]
async fn a_receipt_does_not_tell_one_pin_from_another() {
    let mut digests = Vec::new();
    for pin in ["PIN 1111", "PIN 2222"] {
        let outcome = chat::<Counter>(&MockModel::new().says("Ok"))
            .send(|turn| turn.message(pin).request_id("1"))
            .await;
        digests.push(document(outcome.assert_redacted(pin))["requests"][0]["digest"].take());
    }
    assert!(digests[0] == digests[1] && digests[0].is_string());
}

#[test]
fn a_card_number_is_found_however_it_is_written() {
    let cases = [
        ("4111111111111111", "X"),
        ("is 4111-1111-1111-1111.", "is X."),
        ("4111\u{a0}1111\u{a0}1111\u{a0}1111", "X"),
        ("4111 – 1111 – 1111 – 1111", "X"),
        ("4111.1111.1111.1111", "X"),
        ("4111 1111\r\n1111 1111", "X"),
        ("3782 822463 10005", "X"),
        ("2027-02-01 2027-02-05", "2027-02-01 2027-02-05"),
        ("2027-02-01 4111-1111-1111-1111", "2027-02-01 X"),
        ("card4111111111111111exp", "cardXexp"),
        ("4111 1111 1111 1111 12/28", "X 12/28"),
        ("order 1002 4111111111111111", "order 1002 X"),
        ("4111111111111111, 5555555555554444", "X, X"),
        ("4111 1111 1111 1112", "4111 1111 1111 1112"),
        (
            "call 020 7946 0958 on 2026-12-10",
            "call 020 7946 0958 on 2026-12-10",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(
            redact().apply(text).unwrap(),
            expected.replace('X', "[card number]")
        );
    }
}

#[test]
fn no_pair_of_dates_is_taken_for_a_card() {
    for day in 1..=28 {
        let text = format!("2027-02-01 - 2027-02-{day:02}, or 01.03.2027-{day:02}.03.2027");
        assert_eq!(redact().apply(&text).unwrap(), text);
    }
}

#[tokio::test]
async fn a_text_file_that_cannot_be_searched_is_refused() {
    let utf16 = Vec::from_iter(CARD.encode_utf16().flat_map(u16::to_le_bytes));
    for content in [utf16, b"Gr\xfc\xdfe".to_vec()] {
        let message = Message::user("Here").with_attachment(Attachment::new("text/plain", content));
        let outcome = chat::<Counter>(&MockModel::new()).say(message).await;
        assert_eq!(
            outcome
                .assert_error(ErrorCode::Refused, "not in UTF-8")
                .session()
                .namespaces()
                .count(),
            0
        );
    }
}

#[test]
fn an_invalid_pattern_fails_the_build() {
    let error = builder::<Counter>(&MockModel::new())
        .middleware(Redact::new().pattern("(", ""))
        .build()
        .unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidConfig);
    assert_contains(error, "middleware `Redact` failed: regex parse error");
}
