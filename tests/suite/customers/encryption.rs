use picoflow::Attachment;
use picoflow::store::backend::Stored;
use picoflow::store::{AnyStore, Keys};

use super::erasure::{found_in, sqlite_in};
use super::*;

on_each_store!(
    nothing_that_was_written_is_stored_plain,
    a_plain_store_is_encrypted_in_place,
    a_key_is_retired,
    a_wrong_key_or_none_is_an_error_and_writes_nothing,
    a_changed_or_moved_value_is_an_error_and_stays,
);

/// Each is written to another kind of value.
const SECRETS: [&str; 9] = [
    "Okafor",
    "p-17",
    PHONE,
    "Friday",
    "gateway",
    "X-ray",
    "Serve.",
    "Sam's words",
    "in the inbox",
];

fn keys(year: u8) -> Keys {
    Keys::new(format!("20{year}"), [year; 32])
}

impl Rig {
    fn under(&self, keys: Keys) -> Self {
        self.practice_with(|builder| {
            builder
                .limits(Limits::default().row_bytes(600))
                .encrypt(keys)
        })
    }

    async fn fill(&self) -> SessionId {
        let turn = |message| sms(message).owner("gateway");
        self.run(turn("!identify p-17, dentist Okafor, remind Friday, count"))
            .await;
        let file =
            Message::user("Look").with_attachment(Attachment::new("image/png", "X-ray".as_bytes()));
        let id = self.run(turn("").message(file)).await.session();
        let other = self.run(web("person")).await.session();
        self.engine
            .staff("Sam")
            .say(other, "Sam's words, in the inbox")
            .await
            .unwrap();
        id
    }

    /// Uses all that [`Self::fill`] has stored.
    async fn assert_whole(&self, id: SessionId) {
        let turn = |message| sms(message).owner("gateway");
        assert_eq!(self.run(turn("!count")).await.text(), "2");
        let reply = self.run(turn("!show")).await;
        assert_eq!((reply.text(), reply.session()), ("Dentist: Okafor", id));
        let owned = self
            .engine
            .store()
            .list(&Filter::all().with_owner("gateway"), &Page::first(9))
            .await;
        assert_eq!(owned.unwrap()[0].owner(), Some("gateway"));
        assert_contains(
            self.engine.customer_by_key(PHONE).export().await.unwrap(),
            "WC1yYXk=",
        );
        assert_eq!(
            self.after(DAY).await,
            ["Sam's words, in the inbox", "Reminder: Friday"]
        );
        assert_eq!(
            self.engine
                .customer("p-17")
                .erase()
                .await
                .unwrap()
                .sessions(),
            [id]
        );
    }

    /// Gives each stored value to `edit`, past any encryption.
    async fn edit_store(
        &self,
        edit: impl Fn(Stored<'_>, &[u8]) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) {
        let edit = move |place: Stored<'_>, value: &[u8]| Ok(edit(place, value));
        let mut next = Some(String::new());
        while let Some(cursor) = next {
            next = self.store.rewrite(&cursor, &edit).await.unwrap();
        }
    }

    async fn stored_values(&self) -> Vec<String> {
        let values = Log::default();
        let sink = values.clone();
        self.edit_store(move |_, value| {
            sink.push(String::from_utf8_lossy(value));
            None
        })
        .await;
        let mut values = values.take();
        values.sort();
        values
    }

    async fn secrets(&self) -> Vec<&str> {
        let stored = self.stored_values().await.concat();
        SECRETS
            .into_iter()
            .filter(|secret| stored.contains(secret))
            .collect()
    }
}

async fn nothing_that_was_written_is_stored_plain(rig: Rig) {
    let rig = rig.under(keys(26));
    let id = rig.fill().await;
    assert_eq!(rig.secrets().await, NOTHING);
    rig.under(keys(26)).assert_whole(id).await;
}

async fn a_plain_store_is_encrypted_in_place(rig: Rig) {
    let id = rig.practice().fill().await;
    assert_eq!(rig.secrets().await, SECRETS);
    let (one, other) = (rig.under(keys(26)), rig.under(keys(26)));
    tokio::try_join!(one.engine.check_health(), other.engine.check_health()).unwrap();
    assert_eq!(rig.secrets().await, NOTHING);
    one.assert_whole(id).await;
}

async fn a_key_is_retired(rig: Rig) {
    let id = rig.under(keys(26)).fill().await;
    let lacking = rig.under(keys(27)).engine.session(id).await;
    assert_fails(
        lacking,
        ErrorCode::InvalidConfig,
        "key '2026', which the engine lacks",
    );
    rig.under(keys(27).with_older("2026", [26; 32]))
        .engine
        .reencrypt()
        .await
        .unwrap();
    rig.under(keys(27)).assert_whole(id).await;
}

async fn a_wrong_key_or_none_is_an_error_and_writes_nothing(rig: Rig) {
    let id = rig.under(keys(26)).fill().await;
    let before = rig.stored_values().await;
    for (wrong, told) in [
        (
            rig.under(Keys::new("2026", [0; 32])),
            "key '2026' is not the one that the store was encrypted with",
        ),
        (
            rig.practice(),
            "The store is encrypted, and the engine has no keys",
        ),
    ] {
        for turn in [
            web("Hello"),
            sms("Hello").owner("gateway"),
            web("Hello").session(id),
        ] {
            assert_fails(wrong.engine.run(turn).await, ErrorCode::InvalidConfig, told);
        }
        assert_fails(
            wrong.engine.check_health().await,
            ErrorCode::InvalidConfig,
            told,
        );
        assert_fails(
            wrong.engine.customer("p-17").erase().await,
            ErrorCode::InvalidConfig,
            told,
        );
    }
    assert_eq!(rig.stored_values().await, before);
}

async fn a_changed_or_moved_value_is_an_error_and_stays(rig: Rig) {
    let rig = rig.under(keys(26));
    let id = rig.fill().await;
    let other = rig.run(web("Hello")).await.session();
    let foreign = rig.store.load(other).await.unwrap().unwrap().into_bytes();
    let plain = rig.session(id).await.to_json().unwrap().into_bytes();
    let own = rig.store.load(id).await.unwrap().unwrap().into_bytes();
    let mut changed = own.clone();
    changed[60] = if changed[60] == b'A' { b'B' } else { b'A' };
    let put = async |document: Vec<u8>| {
        rig.edit_store(move |place, _| (place == Stored::Document(id)).then(|| document.clone()))
            .await;
    };

    let assert_refused = async |what: &str| {
        let (before, rig) = (rig.stored_values().await, rig.under(keys(26)));
        let turn = rig.engine.run(sms("Hello").owner("gateway")).await;
        assert_fails(
            turn,
            ErrorCode::SessionUnreadable,
            &format!("{what} cannot be decrypted: it was changed"),
        );
        assert_fails(
            rig.engine.reencrypt().await,
            ErrorCode::SessionUnreadable,
            "cannot be decrypted",
        );
        assert_eq!(rig.stored_values().await, before);
    };
    for document in [changed, foreign, plain] {
        put(document).await;
        assert_refused(&format!("Session {id}")).await;
    }
    put(own).await;
    rig.edit_store(move |place, body| {
        matches!(place, Stored::Row(session, ..) if session == id)
            .then(|| body[..body.len() - 1].to_vec())
    })
    .await;
    assert_refused(&format!("A row of session {id}")).await;
    assert_eq!(
        rig.engine
            .customer("p-17")
            .erase()
            .await
            .unwrap()
            .sessions(),
        [id]
    );
}

#[tokio::test]
async fn encrypting_in_place_survives_being_cut_off_anywhere_and_leaves_no_copy() {
    const SESSIONS: usize = 600;
    let folder = tempfile::TempDir::new().unwrap();
    let rig = sqlite_in(&folder).await.practice();
    let id = rig.fill().await;
    let write = |number| rig.run(web(&format!("Okafor {number}")).key(format!("{PHONE}{number}")));
    let replies = futures_util::future::join_all((0..SESSIONS).map(write)).await;

    // Each attempt is dropped after more polls than the last, with its writes under way.
    let mut cuts = 0;
    loop {
        let engine = sqlite_in(&folder).await.under(keys(26)).engine;
        let mut work = std::pin::pin!(engine.check_health());
        let mut polls = 0..3 << cuts;
        let cut_off = std::future::poll_fn(|task| match polls.next() {
            None => std::task::Poll::Ready(None),
            Some(_) => work.as_mut().poll(task).map(Some),
        });
        match cut_off.await {
            Some(done) => break done.unwrap(),
            None => cuts += 1,
        }
    }
    assert!(cuts >= 3, "it was cut off {cuts} times");
    assert_eq!(found_in(&folder, &SECRETS), NOTHING);
    let rig = rig.under(keys(26));
    for (number, reply) in replies.iter().enumerate() {
        assert_eq!(
            rig.transcript(reply.session()).await[0],
            format!("user: Okafor {number}")
        );
    }
    rig.assert_whole(id).await;
}

#[tokio::test]
async fn it_adds_no_round_trip() {
    let mut calls = Vec::new();
    for is_encrypted in [false, true] {
        let meter = Meter::default();
        let rig = Rig::on(AnyStore::new(meter.clone()));
        let rig = rig.practice_with(|it| {
            if is_encrypted {
                it.encrypt(keys(26))
            } else {
                it
            }
        });
        rig.run(web("Hello")).await;
        meter.tap.take();
        rig.fill().await;
        rig.after(DAY).await;
        calls.push(meter.tap.take().calls);
    }
    assert_eq!(calls[0], calls[1]);
}

#[test]
fn keys_are_checked_and_never_shown() {
    let build = |keys| {
        builder::<Practice>(&Default::default())
            .encrypt(keys)
            .build()
    };
    assert_fails(
        build(Keys::new("with space", [1; 32])),
        ErrorCode::InvalidConfig,
        "1 to 32 letters",
    );
    assert_fails(
        build(keys(26).with_older("2026", [1; 32])),
        ErrorCode::InvalidConfig,
        "Two encryption keys",
    );
    assert_eq!(format!("{:?}", keys(77)), r#"Keys(["2077"])"#);
}
