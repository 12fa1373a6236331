mod cli;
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

#[test]
fn stored_sessions_survive() {
    assert_sessions_survive::<HotelBooking>("tests/snapshots/hotel.json");
    assert_sessions_survive::<Intake>("tests/snapshots/intake.json");
    assert_sessions_survive::<InvoiceReader>("tests/snapshots/invoice.json");
    assert_sessions_survive::<Support>("tests/snapshots/support.json");
}
