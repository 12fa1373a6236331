use jiff::civil::Date;
use picoflow::data;
use serde::Serialize;

use super::{Database, FlightStatus, Schedule};

#[data]
pub struct Search {
    /// An airport's three-letter code.
    pub origin: String,
    /// An airport's three-letter code.
    pub destination: String,
    /// The day of departure, as YYYY-MM-DD.
    #[schemars(with = "String")]
    pub date: Date,
}

/// A flight that is on sale.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Offer<'a> {
    #[serde(flatten)]
    pub schedule: &'a Schedule,
    #[serde(flatten)]
    status: FlightStatus,
    /// Only for the legs of a connection, where it may differ from the day that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<Date>,
}

impl Database {
    pub fn direct_flights(&self, search: &Search) -> Vec<Offer<'_>> {
        self.departures(&search.origin, search.date)
            .filter(|offer| offer.schedule.destination == search.destination)
            .map(|offer| Offer {
                date: None,
                ..offer
            })
            .collect()
    }

    /// The second leg leaves on the day that the first arrives, and not before it.
    pub fn one_stop_flights(&self, search: &Search) -> Vec<[Offer<'_>; 2]> {
        let mut connections = Vec::new();
        for first in self.departures(&search.origin, search.date) {
            let arrival = first.schedule.scheduled_arrival_time_est;
            let days = jiff::Span::new().days(i8::from(arrival.is_next_day));
            let onward = self
                .departures(
                    &first.schedule.destination,
                    search.date.saturating_add(days),
                )
                .filter(|second| second.schedule.destination == search.destination)
                .filter(|second| second.schedule.scheduled_departure_time_est.time >= arrival.time);
            connections.extend(onward.map(|second| [first, second]));
        }
        connections
    }

    fn departures<'a>(&'a self, origin: &str, date: Date) -> impl Iterator<Item = Offer<'a>> {
        let flights = self.flights.values();
        flights
            .filter(move |flight| flight.schedule.origin == origin)
            .filter_map(move |flight| {
                let status = *flight.dates.get(&date)?;
                matches!(status, FlightStatus::Available { .. }).then_some(Offer {
                    schedule: &flight.schedule,
                    status,
                    date: Some(date),
                })
            })
    }
}
