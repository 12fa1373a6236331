//! Example flows to copy from. Each step has a file of its own.

#[cfg(feature = "network")]
pub mod clinic;
pub mod hotel;
pub mod intake;
pub mod invoice;
pub mod stand_in;
#[cfg(feature = "knowledge")]
pub mod support;

use picoflow::{EngineBuilder, Result};

/// Adds every example flow but the clinic's, which has an engine of its own, with the services that they use.
/// They need a provider named `openai`, or a redirect from that name.
pub async fn add_examples(builder: EngineBuilder) -> Result<EngineBuilder> {
    let builder = builder
        .flow::<hotel::HotelBooking>()
        .flow::<intake::Intake>()
        .flow::<invoice::InvoiceReader>()
        .service(hotel::Reservations::default());
    #[cfg(feature = "knowledge")]
    let builder = builder
        .flow::<support::Support>()
        .service(support::Billing::default())
        .service(support::help_centre().await?);
    Ok(builder)
}

fn today() -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC
        .to_datetime(jiff::Timestamp::now())
        .date()
}
