//! The assistant of a dental chain with two clinics, on the web, by text and on the phone. It verifies patients, takes their
//! consent, books in each clinic's time zone, reminds them, answers from its documents, and fetches staff in an emergency.

mod consent;
mod desk;
mod practice;
mod remind;
mod verify;
mod wording;

use std::time::Duration;

use picoflow::EngineBuilder;
use picoflow::customers::Notes;
use picoflow::knowledge::{AnswerQuestion, Answering, Knowledge, Library};
use picoflow::middleware::{Budget, Cap, Redact};
use picoflow::prelude::*;

pub use consent::{Consent, Patient};
pub use desk::Desk;
pub use practice::{Appointment, BRANCHES, Branch, Practice};
pub use remind::Remind;
pub use verify::{Greet, Verified, Verify};
pub use wording::{CONSENT, EMERGENCY, FEE, Language, Visit};

const DAY: Duration = Duration::from_hours(24);
/// As the consent says.
pub const KEPT_FOR: Duration = DAY.saturating_mul(90);

#[flow(
    id = "clinic",
    steps(Greet, Verify, Consent, Desk, Remind, HandOver),
    state(Visit, Patient, Notes),
    include(Answering)
)]
pub struct Clinic;

#[flow]
impl Flow for Clinic {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna").or(Model::new("openai", "gpt-6.2-sol"))
    }

    fn configure(&self, config: &mut FlowConfig) {
        // These caps stop only model calls, so an emergency still gets through.
        let budget = Budget::new()
            .per_customer(Cap::Tokens(300_000), DAY)
            .per_tenant(Cap::Dollars(50.0), DAY)
            .refusal(wording::BUSY);
        config
            .middleware(Redact::new().card_numbers())
            .middleware(budget)
            .answers(
                &["yes", "yes please", "sí", "si"],
                &["no", "no thanks", "no gracias"],
            )
            .end_after_idle(Duration::from_mins(30));
    }

    /// Neither the language of the exact wording nor a plain emergency is left to a model.
    fn on_message(&self, cx: &mut Cx, message: &Message) -> Result<Option<Route>> {
        if let Some(language) = Language::of(message.text()) {
            cx.state_mut::<Visit>()?.language = language;
        }
        let is_emergency = wording::is_emergency(message.text());
        Ok(is_emergency.then(|| direct(EMERGENCY.say(cx)).and(detour::<HandOver>())))
    }

    /// The patient has severe pain, bleeding or swelling, or an injury.
    #[tool(everywhere)]
    fn report_emergency(&self, cx: &Cx) -> Route {
        direct(EMERGENCY.say(cx)).and(detour::<HandOver>())
    }

    /// The patient asks a question about the clinic, such as its prices, parking or insurance.
    #[tool(everywhere)]
    fn ask_question(&self) -> Route {
        detour::<AnswerQuestion>()
    }

    /// The patient wants to talk to a person.
    #[tool(everywhere)]
    fn fetch_person(&self, cx: &Cx) -> Route {
        direct(wording::FETCHING.say(cx)).and(detour::<HandOver>())
    }
}

/// Each clinic's documents, which only its own patients are answered from.
pub async fn documents() -> Result<Knowledge> {
    let library = Library::new();
    for Branch { id, .. } in &BRANCHES {
        let folder = format!("{}/clinic-documents/{id}", env!("CARGO_MANIFEST_DIR"));
        library.tenant(*id).load_folder(folder).await?;
    }
    Ok(Knowledge::new(library).when_unknown(|cx| wording::UNKNOWN.say(cx).into()))
}

/// Adds what the flow needs besides a model and a store.
pub fn add_services(builder: EngineBuilder, documents: Knowledge) -> EngineBuilder {
    builder
        .service(documents)
        .service(Practice::default())
        .keep_for(KEPT_FOR)
}
