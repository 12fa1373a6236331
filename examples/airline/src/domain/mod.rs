//! The airline's records, and what its systems do with them. They enforce little of the policy.

mod booking;
mod changes;
mod database;
mod fault;
mod flight;
mod reservation;
mod search;
mod user;
mod write;

use jiff::civil::{DateTime, datetime};

pub use database::{Database, Db};
pub use fault::Fault;
pub use flight::{ByCabin, Cabin, Flight, FlightStatus, Schedule, ScheduledTime};
pub use reservation::{
    Insurance, Passenger, Payment, Reservation, ReservationStatus, Segment, TripType,
};
pub use search::{Offer, Search};
pub use user::{Membership, PaymentMethod, User};
pub use write::{
    BaggageChange, Booking, Cancellation, Certificate, FlightChange, FlightChoice, PassengerChange,
    Receipt, Write,
};

/// Negative for a refund.
pub type Dollars = i64;

/// The benchmark's clock stands still.
pub const NOW: DateTime = datetime(2024, 5, 15, 15, 0, 0, 0);

const BAG_PRICE: Dollars = 50;
const INSURANCE_PRICE: Dollars = 30;
