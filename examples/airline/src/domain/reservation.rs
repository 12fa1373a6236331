use jiff::civil::{Date, DateTime};
use picoflow::data;
use serde::{Deserialize, Serialize};

use super::{Cabin, Dollars};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Reservation {
    pub reservation_id: String,
    pub user_id: String,
    pub origin: String,
    pub destination: String,
    pub flight_type: TripType,
    /// As first booked. See [`Database::current`](super::Database::current).
    pub cabin: Cabin,
    pub flights: Vec<Segment>,
    pub passengers: Vec<Passenger>,
    pub payment_history: Vec<Payment>,
    pub created_at: DateTime,
    pub total_baggages: u8,
    pub nonfree_baggages: u8,
    pub insurance: Insurance,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ReservationStatus>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReservationStatus {
    Cancelled,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Segment {
    pub origin: String,
    pub destination: String,
    pub flight_number: String,
    pub date: Date,
    /// For one passenger.
    pub price: Dollars,
}

#[data]
#[derive(Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum TripType {
    OneWay,
    RoundTrip,
}

#[data]
#[derive(Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Insurance {
    Yes,
    No,
}

#[data]
#[derive(PartialEq)]
pub struct Passenger {
    pub first_name: String,
    pub last_name: String,
    /// The date of birth, as YYYY-MM-DD.
    #[schemars(with = "String")]
    pub dob: Date,
}

#[data]
#[derive(PartialEq)]
pub struct Payment {
    /// The id of a payment method in the user's profile.
    pub payment_id: String,
    /// In dollars.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub amount: Dollars,
}

pub(super) fn fare(segments: &[Segment], passengers: usize) -> Dollars {
    let each: Dollars = segments.iter().map(|segment| segment.price).sum();
    each * passengers as Dollars
}
