//! Searches each example for faults. `EXPLORE_RUNS` makes the search longer.

mod hotel;
mod support;

use picoflow::{Attachment, Engine, Message};
use picoflow_examples::intake::{Intake, Register};
use picoflow_examples::invoice::InvoiceReader;
use picoflow_testkit::explore::Explorer;
use picoflow_testkit::{Ending, Move};

async fn assert_sound_and_covered(explorer: Explorer) {
    let runs = std::env::var("EXPLORE_RUNS").map_or(50, |runs| runs.parse().unwrap());
    let exploration = explorer.runs(runs).assert_no_fault().await;
    println!("{exploration}");
    assert_eq!(exploration.unreached().count(), 0, "{exploration}");
}

#[tokio::test(start_paused = true)]
async fn intake() {
    let explorer =
        Explorer::new::<Intake>(Engine::builder).invariant("it ends with a patient", |played| {
            Ok(played.ending() != Some(Ending::Completed)
                || played.session()?.state::<Register>()?.patient.is_some())
        });
    assert_sound_and_covered(explorer).await;
}

#[tokio::test(start_paused = true)]
async fn invoice() {
    let file =
        || Message::user("").with_attachment(Attachment::new("text/plain", b"Total: 1".as_slice()));
    let explorer = Explorer::new::<InvoiceReader>(Engine::builder)
        .event("a file", move |_| Some(Move::Send(file())));
    assert_sound_and_covered(explorer).await;
}
