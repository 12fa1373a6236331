use picoflow::ErrorCode;
use picoflow::store::Filter;

use super::*;

on_each_store!(nothing_is_left, an_export_has_all_of_one_owner);

async fn with_every_shelf(store: &AnyStore) -> Chat {
    let chat = Chat::start(store.clone(), Level::Trace).await;
    chat.say(Message::user("long ".repeat(4000)).with_attachment(photo(1, 3)))
        .await;
    let plain = chat.replica(None, Limits::default());
    plain
        .say(Message::user("More").with_attachment(photo(2, 3)))
        .await;
    assert_eq!(chat.rows(Shelf::Files).await.len(), 1);
    chat
}

async fn nothing_is_left(store: AnyStore) {
    let (deleted, purged) = (
        with_every_shelf(&store).await,
        with_every_shelf(&store).await,
    );
    let fork = purged.at(purged.journal().fork().await.unwrap());
    let bobs = deleted
        .engine
        .run(Turn::new("Office").owner("bob").message("Mine"))
        .await
        .unwrap();
    purged.say("It is in the cache").await;

    assert!(store.delete(deleted.id).await.unwrap());
    assert_eq!(deleted.row_bytes().await, 0);
    assert_eq!(
        store.purge(&Filter::all().with_owner("ada")).await.unwrap(),
        2
    );
    for chat in [&deleted, &purged, &fork] {
        assert_eq!(chat.row_bytes().await, 0);
        assert_eq!(
            chat.journal().entries().await.unwrap_err().code(),
            ErrorCode::SessionGone
        );
        assert_eq!(
            chat.send(|turn| turn.message("Hello?"))
                .await
                .unwrap_err()
                .code(),
            ErrorCode::SessionGone
        );
    }
    assert_eq!(deleted.at(bobs.session()).transcript().await.len(), 2);
}

async fn an_export_has_all_of_one_owner(store: AnyStore) {
    let chat = Chat::start(store.clone(), Level::Trace).await;
    let file = Attachment::new("text/plain", b"abc".as_slice());
    chat.say(Message::user("Read").with_attachment(file)).await;
    chat.say("do forget").await;
    let first_turn = |owner| {
        chat.engine.run(
            Turn::new("Office")
                .owner(owner)
                .message(format!("I am {owner}")),
        )
    };
    first_turn("bob").await.unwrap();
    for _ in 0..256 {
        first_turn("ada").await.unwrap();
    }

    let export = chat.engine.customer("ada").export().await.unwrap();
    assert!(!export.contains("I am bob"));
    let export: Value = export.parse().unwrap();
    let sessions = export["sessions"].as_array().unwrap();
    assert_eq!(sessions.len(), 257);
    let own = sessions
        .iter()
        .find(|session| session["document"]["id"] == json!(chat.id))
        .unwrap();
    assert_eq!(own["document"]["flow"], chat.progress().await);
    assert_eq!(
        own["journal"],
        json!(chat.journal().entries().await.unwrap())
    );
    let said = &own["journal"][u64::from(chat.turn_of("Read").await) as usize - 1]["fact"]["said"];
    assert_eq!(
        own["files"][said["files"][0]["digest"].as_str().unwrap()],
        "YWJj"
    );
    assert_eq!(
        chat.engine.customer("eve").export().await.unwrap(),
        r#"{"customer":"eve","sessions":[]}"#
    );
}
