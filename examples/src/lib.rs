//! Example flows to copy from. Each step has a file of its own.

pub mod hotel;
pub mod intake;
pub mod invoice;
pub mod stand_in;
pub mod support;

use picoflow::EngineBuilder;

/// Adds every example flow, with the services that they use. They need a provider named
/// `openai`, or a redirect from that name.
pub fn add_examples(builder: EngineBuilder) -> EngineBuilder {
    builder
        .discover_flows()
        .service(hotel::Reservations::default())
        .service(support::Billing::default())
}

fn today() -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC
        .to_datetime(jiff::Timestamp::now())
        .date()
}
