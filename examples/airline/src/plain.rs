//! The benchmark's own agent: one step, with the policy as its prompt and all 14 tools.

use picoflow::prelude::*;

use crate::domain::{
    BaggageChange, Booking, Cancellation, Certificate, Db, FlightChange, PassengerChange, Write,
};
use crate::lookups::{Lookups, reject, show_or_reject};

/// The service that holds the policy, in the airline's words.
#[derive(Clone, Debug)]
pub struct PolicyText(pub std::sync::Arc<str>);

#[flow(id = "airline-plain", steps(Agent))]
pub struct Plain;

#[flow]
impl Flow for Plain {
    fn model(&self) -> Model {
        Model::new("openai", "gpt-6-luna")
    }
}

#[step(include(Lookups))]
pub struct Agent;

#[step]
impl Step for Agent {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        Ok(cx.service::<PolicyText>()?.0.to_string())
    }

    /// Get a user's profile, with their payment methods and the ids of their reservations.
    #[tool]
    fn get_user_details(&self, cx: &Cx, user_id: String) -> Result<Route> {
        show_or_reject(cx.service::<Db>()?.lock().user(&user_id))
    }

    /// Get a reservation.
    #[tool]
    fn get_reservation_details(&self, cx: &Cx, reservation_id: String) -> Result<Route> {
        show_or_reject(cx.service::<Db>()?.lock().reservation(&reservation_id))
    }

    /// Book a trip.
    #[tool]
    fn book_reservation(&self, cx: &Cx, #[args] booking: Booking) -> Result<Route> {
        apply(cx, Write::Book(booking))
    }

    /// Cancel a whole reservation.
    #[tool]
    fn cancel_reservation(&self, cx: &Cx, #[args] cancellation: Cancellation) -> Result<Route> {
        apply(cx, Write::Cancel(cancellation))
    }

    /// Change the flights or the cabin of a reservation.
    #[tool]
    fn update_reservation_flights(&self, cx: &Cx, #[args] change: FlightChange) -> Result<Route> {
        apply(cx, Write::Flights(change))
    }

    /// Change the checked bags of a reservation.
    #[tool]
    fn update_reservation_baggages(&self, cx: &Cx, #[args] change: BaggageChange) -> Result<Route> {
        apply(cx, Write::Baggage(change))
    }

    /// Change the passengers of a reservation.
    #[tool]
    fn update_reservation_passengers(
        &self,
        cx: &Cx,
        #[args] change: PassengerChange,
    ) -> Result<Route> {
        apply(cx, Write::Passengers(change))
    }

    /// Give a user a travel certificate.
    #[tool]
    fn send_certificate(&self, cx: &Cx, #[args] certificate: Certificate) -> Result<Route> {
        apply(cx, Write::Certificate(certificate))
    }
}

fn apply(cx: &Cx, write: Write) -> Result<Route> {
    Ok(match cx.service::<Db>()?.lock().apply(&write) {
        Ok(receipt) => stay(receipt.to_text()?),
        Err(fault) => reject(fault),
    })
}
