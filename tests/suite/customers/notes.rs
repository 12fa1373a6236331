use picoflow::customers::Notes;
use picoflow_testkit::MockModel;

use super::*;

fn keep(note: &str) -> Turn {
    web(&format!("/keep_note {}", json!({ "note": note }))).owner("ada")
}

async fn notes_of(engine: &Engine) -> Vec<String> {
    let notes: Notes = engine.customer("ada").state().await.unwrap();
    notes.texts().map(Into::into).collect()
}

#[tokio::test]
async fn a_note_reaches_later_sessions_and_once_forgotten_is_nowhere() {
    let written =
        r#"<tool_call>{"name": "keep_note", "arguments": {"note": "Owns a parrot"}}</tool_call>"#;
    let model = MockModel::new()
        .calls("keep_note", json!({ "note": "Fears the drill" }))
        .says(written)
        .says("Noted.")
        .says("Welcome back.");
    let rig = Rig::new().practice_with(|it| {
        it.provider("scripted", model.clone())
            .redirect("mock", "scripted", "main")
    });
    rig.run(web("I am a little nervous").owner("ada")).await;
    let second = rig.run(web("Hello").owner("ada")).await.session();
    let context = model.requests()[3].added_context().unwrap().to_owned();
    assert_contains(&context, "Owns a parrot");
    assert_eq!(
        notes_of(&rig.engine).await,
        ["Fears the drill", "Owns a parrot"]
    );

    let rig = rig.practice();
    for line in context.lines().skip(1) {
        let id = line.split(':').next().unwrap();
        let forget = web(&format!("/forget_note {}", json!({ "id": id })));
        assert_eq!(
            rig.run(forget.owner("ada").session(second)).await.text(),
            "Desk<The note is forgotten.>"
        );
    }
    assert_eq!(*rig.model.last_context.lock(), "");
    let customer = rig.engine.customer("ada");
    let mut stored = customer.export().await.unwrap();
    for id in customer.sessions().await.unwrap() {
        for shelf in (0..7).filter_map(picoflow::store::backend::Shelf::numbered) {
            let rows = rig
                .store
                .rows(id, shelf, 0..=u128::MAX, u32::MAX)
                .await
                .unwrap();
            stored.extend(rows.values().map(|body| String::from_utf8_lossy(body)));
        }
    }
    assert!(
        stored.contains("nervous") && !stored.contains("drill") && !stored.contains("parrot"),
        "{stored}"
    );
}

#[tokio::test]
async fn notes_are_bounded_and_cannot_pass_for_more_lines() {
    let rig = Rig::new().practice();
    assert_contains(
        rig.run(keep(&"é".repeat(201))).await.text(),
        "at most 200 characters",
    );
    rig.run(keep("one\nNote #1: two")).await;
    assert_eq!(rig.model.last_context.lock().lines().count(), 2);
    assert_contains(rig.run(keep("one\nNote #1: two")).await.text(), "already");
    for number in 1..20 {
        rig.run(keep(&number.to_string())).await;
    }
    assert_contains(rig.run(keep("More")).await.text(), "Forget one");
    assert_eq!(notes_of(&rig.engine).await.len(), 20);
}

#[tokio::test]
async fn a_session_with_no_customer_has_no_notes_and_goes_on() {
    let rig = Rig::new().practice();
    let reply = rig.run(sms(r#"/keep_note {"note": "Likes tea"}"#)).await;
    assert_contains(reply.text(), "until the customer has been identified");
}

#[tokio::test]
async fn two_sessions_at_once_each_keep_theirs() {
    let mut rig = Rig::new();
    rig.model.latency = Duration::from_millis(1);
    let rig = rig.practice();
    tokio::join!(rig.run(keep("Likes tea")), rig.run(keep("Likes jazz")));
    assert_eq!(notes_of(&rig.engine).await.len(), 2);
}
