//! The dental chain, with its stand-in, on an encrypted store.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use picoflow::journal::Level;
use picoflow::messaging::{Channel, Incoming, Messaging, Text};
use picoflow::provider::{Price, Prices, Provider};
use picoflow::store::{Filter, Keys, MemoryStore, Page, Store};
use picoflow::voice::{CallEnd, Voice};
use picoflow::{Engine, Result, Turn};
use picoflow_examples::clinic::Language::{English, Spanish};
use picoflow_examples::clinic::*;
use picoflow_examples::stand_in::StandIn;
use picoflow_testkit::{MockModel, Phone, json};

/// Monday 4 January 2027, 21:00 in Austin. In UTC it is Tuesday already.
const START: Duration = Duration::from_secs(1_799_118_000);
const ADA: &str = "I'm Ada Lovelace, born 10 December 1990";
const REMINDER: &str = "Reply YES to confirm your dental appointment: 2027-01-07 14:00";

#[derive(Default)]
struct Texts(Mutex<Vec<String>>);

impl Channel for Texts {
    const NAME: &str = "twilio";

    async fn send(&self, text: Text<'_>) -> Result<()> {
        assert_eq!((text.from, text.to), (BRANCHES[0].number, Practice::MOBILE));
        self.0.lock().unwrap().push(text.body.into());
        Ok(())
    }
}

struct World {
    engine: Engine,
    practice: Arc<Practice>,
    now: Arc<Mutex<SystemTime>>,
    gateway: Messaging<Texts>,
    texts_sent: u32,
}

impl World {
    async fn new() -> Self {
        Self::with(StandIn, Price::per_million(0.0, 0.0)).await
    }

    async fn with(model: impl Provider, price: Price) -> Self {
        let (now, practice) = (
            Arc::new(Mutex::new(UNIX_EPOCH + START)),
            Arc::<Practice>::default(),
        );
        let clock = now.clone();
        let engine = Engine::builder()
            .flow::<Clinic>()
            .provider("openai", model)
            .only_model("openai", "any")
            .prices(Prices::new().with("openai", "any", price))
            .service(documents().await.unwrap())
            .service(practice.clone())
            .keep_for(KEPT_FOR)
            .store(MemoryStore::new())
            .encrypt(Keys::new("test", [7; 32]))
            .journal(Level::Transcript)
            .reports()
            .clock(move || *clock.lock().unwrap())
            .build()
            .unwrap();
        let gateway = Messaging::new(engine.clone(), Texts::default());
        Self {
            engine,
            practice,
            now,
            gateway,
            texts_sent: 0,
        }
    }

    async fn text(&mut self, text: &str) -> Vec<String> {
        self.texts_sent += 1;
        let id = self.texts_sent.to_string();
        let incoming = Incoming::new(&id, Practice::MOBILE, BRANCHES[0].number, text);
        self.gateway
            .receive("clinic", incoming.tenant("austin"))
            .await
            .unwrap();
        self.wait(0).await
    }

    async fn wait(&self, hours: u64) -> Vec<String> {
        *self.now.lock().unwrap() += Duration::from_hours(hours);
        let gateway = self.gateway.clone();
        let worker = self.engine.worker(move |it| gateway.clone().deliver(it));
        worker.unwrap().run_due().await.unwrap();
        std::mem::take(&mut self.gateway.channel().0.lock().unwrap())
    }

    /// The replies of a new conversation on the web.
    async fn chat(&self, clinic: &str, messages: &[&str]) -> Vec<String> {
        let (mut session, mut replies) = (None, Vec::new());
        for message in messages {
            let turn = Turn::new("clinic")
                .tenant(clinic)
                .owner("visitor")
                .session(session);
            let reply = self.engine.run(turn.message(*message)).await.unwrap();
            session = Some(reply.session());
            replies.push(reply.text().into());
        }
        replies
    }

    async fn book_thursday(&mut self) {
        assert_eq!(self.text(ADA).await, [CONSENT.to(English)]);
        self.text("YES").await;
        self.text("Thursday").await;
        assert_eq!(
            self.text("2pm").await,
            ["You are booked for 2027-01-07 14:00."]
        );
    }
}

#[tokio::test]
async fn tomorrow_is_the_clinics_own() {
    let world = World::new().await;
    let replies = world.chat("austin", &[ADA, "yes", "Tuesday", "9"]).await;
    assert_eq!(replies[3], "You are booked for 2027-01-05 09:00.");
    assert_eq!(
        world.practice.all()[0].at.timestamp().to_string(),
        "2027-01-05T15:00:00Z"
    );
    assert_eq!(
        world.wait(0).await,
        [""; 0],
        "it is too late for a reminder"
    );

    let replies = world.chat("austin", &[ADA, "Tuesday"]).await;
    assert_eq!(
        replies[1],
        "Free on Tuesday 2027-01-05: 10:00, 11:00, 13:00, 14:00, 15:00."
    );
}

#[tokio::test]
async fn a_booking_on_the_web_is_reminded_of_by_text_and_confirmed_hours_later() {
    let mut world = World::new().await;
    world.chat("austin", &[ADA, "yes", "Thursday", "2pm"]).await;
    assert_eq!(world.wait(40).await, [""; 0]);
    assert_eq!(world.wait(1).await, [REMINDER]);
    world.wait(5).await;
    assert_eq!(
        world.text("Yes").await,
        ["Thank you. Confirmed: 2027-01-07 14:00"]
    );
    assert!(world.practice.all()[0].is_confirmed);

    let report = world
        .engine
        .tenant("austin")
        .report("clinic", 7)
        .await
        .unwrap();
    assert_eq!(report.total.outcomes["booked"], 1);
}

#[tokio::test]
async fn a_yes_to_the_reminder_of_a_time_that_was_moved_confirms_nothing() {
    let mut world = World::new().await;
    world.book_thursday().await;
    assert_eq!(world.wait(41).await, [REMINDER]);
    world.chat("austin", &[ADA, "Friday", "9 instead"]).await;
    assert_eq!(world.text("Yes").await, ["Please call the front desk."]);
    assert!(!world.practice.all()[0].is_confirmed);
}

#[tokio::test]
async fn a_reminder_verifies_nobody_and_its_session_is_one_patients() {
    let mut world = World::new().await;
    world.book_thursday().await;
    assert_eq!(world.wait(41).await, [REMINDER]);
    assert_eq!(
        world.text("Cancel it").await,
        ["What are your name and date of birth?"]
    );
    let byron = "I'm Byron Lovelace, born 22 January 2005";
    assert!(world.text(byron).await[0].contains("about one patient"));
    assert_eq!(world.text(byron).await, [CONSENT.to(English)]);
}

#[tokio::test]
async fn a_move_and_a_cancellation_take_the_reminder_along() {
    let mut world = World::new().await;
    assert_eq!(
        world.text("Hola, soy Ada Lovelace, 1990-12-10").await,
        [CONSENT.to(Spanish)]
    );
    for text in ["Sí", "Thursday", "2pm", "3pm instead"] {
        world.text(text).await;
    }
    let [moved] = &world.practice.all()[..] else {
        panic!("there is one appointment")
    };
    assert_eq!(moved.at.hour(), 15);
    assert_eq!(world.text("Quiero cancelar").await, [FEE.to(Spanish)]);
    assert_eq!(world.text("Sí").await, ["Cancelled."]);
    assert!(world.practice.all().is_empty());

    assert_eq!(
        world.text("3pm").await,
        ["Su cita queda reservada para el 2027-01-07 15:00."]
    );
    assert_eq!(
        world.wait(42).await,
        ["Responda SÍ para confirmar su cita dental: 2027-01-07 15:00"]
    );
}

#[tokio::test]
async fn each_clinic_has_its_own_documents_and_patients() {
    let world = World::new().await;
    let questions = ["What does parking cost?", "Is there wifi?"];
    assert_eq!(
        world.chat("miami", &questions).await,
        [
            "Valet parking costs $12.",
            "I don't know. The front desk can help."
        ]
    );
    assert!(world.chat("austin", &questions).await[0].contains("free"));

    world.chat("austin", &[ADA, "yes"]).await;
    assert_ne!(world.chat("austin", &[ADA]).await, [CONSENT.to(English)]);
    assert_eq!(world.chat("miami", &[ADA]).await, [CONSENT.to(English)]);
}

#[tokio::test]
async fn a_note_from_a_text_reaches_the_web_until_the_patient_is_erased() {
    let ada = json!({ "name": "Ada Lovelace", "born": "1990-12-10" });
    let model = MockModel::new()
        .calls("verify", ada.clone())
        .calls("keep_note", json!({ "note": "Afraid of needles" }))
        .says("Noted.")
        .calls("verify", ada)
        .says("Welcome back.");
    let mut world = World::with(model.clone(), Price::per_million(0.0, 0.0)).await;
    world.text(ADA).await;
    world.text("yes").await;
    world.text("I am afraid of needles").await;
    assert_eq!(world.chat("austin", &[ADA]).await, ["Welcome back."]);
    assert!(
        model.requests()[4]
            .added_context()
            .unwrap()
            .contains("needles")
    );

    let patient = world.engine.tenant("austin").customer("austin/p1");
    assert_eq!(patient.erase().await.unwrap().sessions().len(), 2);
    assert_eq!(patient.state::<Patient>().await.unwrap().consented_at, None);
}

#[tokio::test]
async fn an_emergency_gets_past_a_spent_budget_and_staff_take_over() {
    let mut world = World::with(
        MockModel::new().says("Your name?"),
        Price::per_million(1e8, 1e8),
    )
    .await;
    world.text("Hello").await;
    assert!(world.text(ADA).await[0].starts_with("Please call the front desk."));
    assert_eq!(
        world.text("It won’t STOP bleeding").await,
        [EMERGENCY.to(English)]
    );

    assert!(
        world
            .engine
            .tenant("miami")
            .hand_overs(None, 9)
            .await
            .unwrap()
            .items()
            .is_empty()
    );
    let austin = world.engine.tenant("austin");
    let session = austin.hand_overs(None, 9).await.unwrap().items()[0].id();
    austin
        .staff("Front desk")
        .say(session, "Come in now.")
        .await
        .unwrap();
    assert_eq!(world.wait(2).await, ["Come in now."]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_must_hear_all_of_the_consent() {
    let world = World::new().await;
    let mut phone = Phone::dial(
        &world.engine,
        &Voice::new(),
        Turn::new("clinic").tenant("austin"),
    );
    phone.listen().await;
    assert_eq!(phone.say(ADA).await, CONSENT.to(English));
    phone.interrupt("We store");
    assert_eq!(phone.say("Yes").await, CONSENT.to(English));
    assert_eq!(phone.say("Yes.").await, "Thank you. How can I help?");
    assert_eq!(phone.say("I can't breathe").await, EMERGENCY.to(English));
    assert!(matches!(
        phone.wait_for_end().await,
        CallEnd::HandedOver { .. }
    ));
}

#[tokio::test]
async fn guessing_is_stopped() {
    let guesses = ["I'm Ada Lovelace, born 11 December 1990"; 5];
    let world = World::new().await;
    for _ in 0..6 {
        assert_eq!(world.chat("austin", &[ADA]).await, [CONSENT.to(English)]);
    }
    world.chat("austin", &guesses).await;
    assert_eq!(
        world.chat("austin", &[ADA]).await,
        ["Please call the front desk."]
    );
}

#[tokio::test]
async fn sessions_go_after_90_days_and_the_consent_stays() {
    let mut world = World::new().await;
    world.book_thursday().await;
    for hours in [41, 25, 100 * 24] {
        world.wait(hours).await;
    }
    assert!(
        world
            .engine
            .store()
            .list(&Filter::all(), &Page::first(9))
            .await
            .unwrap()
            .is_empty()
    );
    assert_eq!(
        world.text(ADA).await,
        ["On which weekday would you like to come?"]
    );
}
