//! The six calls that change the database.

use std::fmt;

use jiff::civil::Date;
use picoflow::data;
use serde::{Deserialize, Serialize};

use super::{Cabin, Insurance, Passenger, Payment, Reservation, Segment, TripType};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "name", content = "arguments")]
pub enum Write {
    #[serde(rename = "book_reservation")]
    Book(Booking),
    #[serde(rename = "cancel_reservation")]
    Cancel(Cancellation),
    #[serde(rename = "update_reservation_flights")]
    Flights(FlightChange),
    #[serde(rename = "update_reservation_baggages")]
    Baggage(BaggageChange),
    #[serde(rename = "update_reservation_passengers")]
    Passengers(PassengerChange),
    #[serde(rename = "send_certificate")]
    Certificate(Certificate),
}

impl Write {
    pub const TOOLS: [&str; 6] = [
        "book_reservation",
        "cancel_reservation",
        "update_reservation_flights",
        "update_reservation_baggages",
        "update_reservation_passengers",
        "send_certificate",
    ];
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Book(trip) => write!(f, "book {} to {}", trip.origin, trip.destination),
            Self::Cancel(cancellation) => write!(f, "cancel {}", cancellation.reservation_id),
            Self::Flights(change) => write!(f, "change flights of {}", change.reservation_id),
            Self::Baggage(change) => write!(f, "change bags of {}", change.reservation_id),
            Self::Passengers(change) => write!(f, "change passengers of {}", change.reservation_id),
            Self::Certificate(sent) => write!(f, "send a certificate of ${}", sent.amount),
        }
    }
}

#[derive(Debug)]
pub enum Receipt {
    Reservation(Box<Reservation>),
    Certificate { id: String, sent: Certificate },
}

impl Receipt {
    /// What the model is told.
    pub fn to_text(&self) -> serde_json::Result<String> {
        match self {
            Self::Reservation(reservation) => serde_json::to_string(reservation),
            Self::Certificate { id, sent } => Ok(format!(
                "Certificate {id} added to user {} with amount {}.",
                sent.user_id, sent.amount
            )),
        }
    }
}

// Models copy whole segments from a reservation, and the benchmark accepts that.
#[data]
#[derive(PartialEq)]
#[schemars(extend("additionalProperties" = true))]
pub struct FlightChoice {
    pub flight_number: String,
    /// The day of departure, as YYYY-MM-DD.
    #[schemars(with = "String")]
    pub date: Date,
}

impl FlightChoice {
    pub fn is(&self, segment: &Segment) -> bool {
        self.flight_number == segment.flight_number && self.date == segment.date
    }
}

#[data]
#[derive(PartialEq)]
pub struct Booking {
    pub user_id: String,
    /// An airport's three-letter code.
    pub origin: String,
    /// An airport's three-letter code.
    pub destination: String,
    pub flight_type: TripType,
    pub cabin: Cabin,
    /// Every flight of the trip, in order.
    pub flights: Vec<FlightChoice>,
    pub passengers: Vec<Passenger>,
    /// The amounts must add up to the total price.
    pub payment_methods: Vec<Payment>,
    /// All checked bags, free or not.
    pub total_baggages: u8,
    /// The checked bags beyond the free allowance.
    pub nonfree_baggages: u8,
    pub insurance: Insurance,
}

#[data]
#[derive(PartialEq)]
pub struct Cancellation {
    pub reservation_id: String,
}

#[data]
#[derive(PartialEq)]
pub struct FlightChange {
    pub reservation_id: String,
    pub cabin: Cabin,
    /// Every flight of the new trip, in order, including those that do not change.
    pub flights: Vec<FlightChoice>,
    /// The payment method that pays or receives the difference.
    pub payment_id: String,
}

#[data]
#[derive(PartialEq)]
pub struct BaggageChange {
    pub reservation_id: String,
    /// All checked bags after the change, free or not.
    pub total_baggages: u8,
    /// The checked bags beyond the free allowance, after the change.
    pub nonfree_baggages: u8,
    /// The payment method that pays for extra bags.
    pub payment_id: String,
}

#[data]
#[derive(PartialEq)]
pub struct PassengerChange {
    pub reservation_id: String,
    /// Every passenger, including those that do not change.
    pub passengers: Vec<Passenger>,
}

#[data]
#[derive(PartialEq)]
pub struct Certificate {
    pub user_id: String,
    /// In dollars.
    pub amount: u32,
}
