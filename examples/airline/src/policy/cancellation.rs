use jiff::SignedDuration;
use picoflow::data;

use super::{Customer, Denial, Rule};
use crate::domain::{Cabin, Cancellation, Database, FlightStatus, Insurance, NOW, Write};

const GRACE: SignedDuration = SignedDuration::from_hours(24);

#[data]
pub struct CancelRequest {
    pub reservation_id: String,
    /// The reason that the customer gave. Ask, and do not guess.
    pub reason: Reason,
}

#[data]
#[derive(Copy, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ChangeOfPlan,
    AirlineCancelled,
    Health,
    Weather,
    Other,
}

pub(super) fn cancel(
    db: &Database,
    customer: &Customer,
    request: CancelRequest,
) -> Result<Write, Denial> {
    let reservation = customer.open_reservation(db, &request.reservation_id)?;
    let has_left = |status| matches!(status, FlightStatus::Flying | FlightStatus::Landed);
    Rule::AlreadyFlown.require(!db.statuses(&reservation).any(has_left))?;

    let is_recent = NOW.duration_since(reservation.created_at) <= GRACE;
    // The database says this, whatever reason was given.
    let airline_cancelled = db
        .statuses(&reservation)
        .any(|status| matches!(status, FlightStatus::Cancelled));
    let is_business = reservation.cabin == Cabin::Business;
    let is_covered = reservation.insurance == Insurance::Yes
        && matches!(request.reason, Reason::Health | Reason::Weather);
    Rule::CancellationGrounds
        .require(is_recent || airline_cancelled || is_business || is_covered)?;

    let reservation_id = request.reservation_id;
    Ok(Write::Cancel(Cancellation { reservation_id }))
}
