mod cli;
mod clinic;
mod evaluation;
mod exploration;
mod hotel;
mod intake;
mod invoice;
mod support;
mod version_1;

use picoflow_examples::{
    hotel::HotelBooking, intake::Intake, invoice::InvoiceReader, support::Support,
};
use picoflow_testkit::assert_sessions_survive;

/// Fresh billing, and the help centre. That loads on a thread of its own, since a builder cannot wait.
fn with_support_services(builder: picoflow::EngineBuilder) -> picoflow::EngineBuilder {
    use picoflow_examples::support::{Billing, help_centre};
    static HELP_CENTRE: std::sync::LazyLock<picoflow::knowledge::Knowledge> =
        std::sync::LazyLock::new(|| {
            let runtime = || {
                tokio::runtime::Builder::new_current_thread()
                    .build()
                    .unwrap()
            };
            std::thread::spawn(move || runtime().block_on(help_centre()).unwrap())
                .join()
                .unwrap()
        });
    builder
        .service(Billing::default())
        .service(HELP_CENTRE.clone())
}

#[test]
fn stored_sessions_survive() {
    assert_sessions_survive::<picoflow_examples::clinic::Clinic>("tests/snapshots/clinic.json");
    assert_sessions_survive::<HotelBooking>("tests/snapshots/hotel.json");
    assert_sessions_survive::<Intake>("tests/snapshots/intake.json");
    assert_sessions_survive::<InvoiceReader>("tests/snapshots/invoice.json");
    assert_sessions_survive::<Support>("tests/snapshots/support.json");
}
