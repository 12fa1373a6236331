use picoflow::proof;
use serde::Deserialize;

use super::{CancelRequest, Compensation, Customer, Denial, cancellation, compensation, trip};
use crate::domain::{
    BaggageChange, Booking, Database, Fault, FlightChange, PassengerChange, Receipt, Write,
};

/// A write, with what the policy must know about it.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "name", content = "arguments")]
pub enum Request {
    #[serde(rename = "book_reservation")]
    Book(Booking),
    #[serde(rename = "cancel_reservation")]
    Cancel(CancelRequest),
    #[serde(rename = "update_reservation_flights")]
    Flights(FlightChange),
    #[serde(rename = "update_reservation_baggages")]
    Baggage(BaggageChange),
    #[serde(rename = "update_reservation_passengers")]
    Passengers(PassengerChange),
    #[serde(rename = "send_certificate")]
    Compensate(Compensation),
}

/// A write that keeps every rule, and that the database would take.
#[proof]
pub struct Permit {
    write: Write,
}

impl Permit {
    pub fn check(db: &Database, customer: &Customer, request: Request) -> Result<Self, Denial> {
        let write = match request {
            Request::Book(booking) => trip::book(db, customer, booking)?,
            Request::Cancel(request) => cancellation::cancel(db, customer, request)?,
            Request::Flights(change) => trip::change_flights(db, customer, change)?,
            Request::Baggage(change) => trip::change_baggage(db, customer, change)?,
            Request::Passengers(change) => trip::change_passengers(db, customer, change)?,
            Request::Compensate(request) => compensation::compensate(db, customer, request)?,
        };
        // A rehearsal, so that nobody is asked to confirm what would fail.
        db.clone().apply(&write)?;
        Ok(Self { write })
    }

    pub fn carry_out(self, db: &mut Database) -> Result<Receipt, Fault> {
        db.apply(&self.write)
    }
}
