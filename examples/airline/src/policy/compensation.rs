use picoflow::data;

use super::{Customer, Denial, Rule};
use crate::domain::{Cabin, Certificate, Database, FlightStatus, Insurance, Membership, Write};

#[data]
pub struct Compensation {
    /// The reservation that the customer complains about.
    pub reservation_id: String,
    pub complaint: Complaint,
    /// In dollars.
    pub amount: u32,
}

#[data]
#[derive(Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Complaint {
    CancelledFlight,
    DelayedFlight,
}

impl Complaint {
    fn is_shown_by(self, status: FlightStatus) -> bool {
        match self {
            Self::CancelledFlight => matches!(status, FlightStatus::Cancelled),
            Self::DelayedFlight => matches!(status, FlightStatus::Delayed),
        }
    }

    fn dollars_a_passenger(self) -> usize {
        match self {
            Self::CancelledFlight => 100,
            Self::DelayedFlight => 50,
        }
    }
}

pub(super) fn compensate(
    db: &Database,
    customer: &Customer,
    request: Compensation,
) -> Result<Write, Denial> {
    let complaint = request.complaint;
    let reservation = customer.reservation(db, &request.reservation_id)?;
    let is_member = db.user(customer.user_id())?.membership != Membership::Regular;
    let is_insured = reservation.insurance == Insurance::Yes;
    let is_business = reservation.cabin == Cabin::Business;
    Rule::CompensationEligibility.require(is_member || is_insured || is_business)?;

    // A change may have replaced the flight that the complaint is about.
    let original = db.original(&request.reservation_id).unwrap_or(&reservation);
    let is_true = db
        .statuses(original)
        .any(|status| complaint.is_shown_by(status));
    Rule::CompensationFacts.require(is_true)?;

    if complaint == Complaint::DelayedFlight {
        let is_changed = reservation.flights != original.flights;
        Rule::CompensationOrder.require(is_changed || reservation.status.is_some())?;
    }
    let due = complaint.dollars_a_passenger() * reservation.passengers.len();
    Rule::CompensationAmount.require(request.amount as usize == due)?;

    Ok(Write::Certificate(Certificate {
        user_id: reservation.user_id,
        amount: request.amount,
    }))
}
