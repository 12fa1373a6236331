//! Plays an example's scenarios against the model.

use std::process::ExitCode;

use picoflow::{EngineBuilder, RegisteredFlow, Result};
use picoflow_examples::{clinic, hotel, intake, invoice, support};
use picoflow_testkit::eval::{Scenario, Suite, TrialVerdict};

use crate::EvalOptions;

/// `with_model` gives each trial's engine its provider. The exit code says whether all passed.
pub async fn run(
    mut options: EvalOptions,
    with_model: impl Fn() -> EngineBuilder + Send + Sync,
) -> Result<ExitCode> {
    options.flow.make_ascii_lowercase();
    match &*options.flow {
        "clinic" => {
            let documents = clinic::documents().await?;
            play::<clinic::Clinic>(options, || {
                clinic::add_services(with_model(), documents.clone())
            })
            .await
        }
        "hotel" => {
            play::<hotel::HotelBooking>(options, || {
                with_model().service(hotel::Reservations::default())
            })
            .await
        }
        "intake" => play::<intake::Intake>(options, with_model).await,
        "invoice" => play::<invoice::InvoiceReader>(options, with_model).await,
        _ => {
            let help_centre = support::help_centre().await?;
            let set_up = || {
                with_model()
                    .service(support::Billing::default())
                    .service(help_centre.clone())
            };
            play::<support::Support>(options, set_up).await
        }
    }
}

async fn play<F: RegisteredFlow>(
    options: EvalOptions,
    set_up: impl Fn() -> EngineBuilder + Send + Sync,
) -> Result<ExitCode> {
    let file = format!(
        "{}/scenarios/{}.json",
        env!("CARGO_MANIFEST_DIR"),
        options.flow
    );
    let mut scenarios = Scenario::load(file)?;
    scenarios.retain(|scenario| scenario.name().contains(&options.only));
    let report = Suite::new::<F>(|_| set_up())
        .scenarios(scenarios)
        .trials(options.trials)
        .concurrency(options.concurrency)
        .progress_bar()
        .run()
        .await?;
    let folder = options.reports.join(options.flow);
    report.save(&folder)?;
    println!("{report}\nThe transcripts are in {}", folder.display());
    Ok(
        match report.count(TrialVerdict::Passed) == report.trials().len() {
            true => ExitCode::SUCCESS,
            false => ExitCode::FAILURE,
        },
    )
}
