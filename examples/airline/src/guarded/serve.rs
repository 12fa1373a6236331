use picoflow::prelude::*;

use crate::domain::{
    BaggageChange, Booking, Database, Db, Dollars, FlightChange, PassengerChange, Receipt,
    Reservation,
};
use crate::lookups::{Lookups, reject, show_or_reject};
use crate::plain::PolicyText;
use crate::policy::{CancelRequest, Compensation, Customer, Denial, Permit, Request};

#[step(input = Customer, memory = "chat", include(Lookups))]
pub struct Serve;

#[step]
impl Step for Serve {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        let policy = cx.service::<PolicyText>()?;
        let customer = cx.input::<Self>()?;
        Ok(format!(
            "{}\n\nThe customer's user id is {}. A tool that changes anything checks this policy, \
             and asks the customer to confirm. Tell them the price before you call it.",
            policy.0,
            customer.user_id()
        ))
    }

    /// Get the customer's profile, with their payment methods and the ids of their reservations.
    #[tool]
    fn get_profile(&self, cx: &Cx) -> Result<Route> {
        let customer = cx.input::<Self>()?;
        show_or_reject(cx.service::<Db>()?.lock().user(customer.user_id()))
    }

    /// Get one of the customer's reservations.
    #[tool]
    fn get_reservation_details(&self, cx: &Cx, reservation_id: String) -> Result<Route> {
        let customer = cx.input::<Self>()?;
        show_or_reject(customer.reservation(&cx.service::<Db>()?.lock(), &reservation_id))
    }

    /// Say what a change of flights or cabin would cost in dollars. A refund is negative.
    #[tool]
    fn quote_flight_change(&self, cx: &Cx, #[args] change: FlightChange) -> Result<Route> {
        let customer = cx.input::<Self>()?;
        let rehearsal = cx.service::<Db>()?.lock().clone();
        show_or_reject(quote(rehearsal, &customer, change))
    }

    /// Book a trip.
    #[tool(approval)]
    fn book_reservation(&self, cx: &Cx, #[args] booking: Booking) -> Result<Route> {
        write(cx, Request::Book(booking))
    }

    /// Cancel a whole reservation.
    #[tool(approval)]
    fn cancel_reservation(&self, cx: &Cx, #[args] request: CancelRequest) -> Result<Route> {
        write(cx, Request::Cancel(request))
    }

    /// Change the flights or the cabin of a reservation.
    #[tool(approval)]
    fn update_reservation_flights(&self, cx: &Cx, #[args] change: FlightChange) -> Result<Route> {
        write(cx, Request::Flights(change))
    }

    /// Add checked bags to a reservation.
    #[tool(approval)]
    fn update_reservation_baggages(&self, cx: &Cx, #[args] change: BaggageChange) -> Result<Route> {
        write(cx, Request::Baggage(change))
    }

    /// Change the passengers of a reservation.
    #[tool(approval)]
    fn update_reservation_passengers(
        &self,
        cx: &Cx,
        #[args] change: PassengerChange,
    ) -> Result<Route> {
        write(cx, Request::Passengers(change))
    }

    /// Give a certificate to a customer who complains, and asks for compensation.
    #[tool(approval)]
    fn send_certificate(&self, cx: &Cx, #[args] request: Compensation) -> Result<Route> {
        write(cx, Request::Compensate(request))
    }
}

fn write(cx: &Cx, request: Request) -> Result<Route> {
    let customer = cx.input::<Serve>()?;
    let db = cx.service::<Db>()?;
    // One lock for the check and the write, so that nothing comes between them.
    let mut db = db.lock();
    let permit = match Permit::check(&db, &customer, request) {
        Ok(permit) => permit,
        Err(denial) => return Ok(reject(denial)),
    };
    let mut receipt = permit.carry_out(&mut db)?;
    if let Receipt::Reservation(stored) = &mut receipt {
        **stored = db.current(&stored.reservation_id)?;
    }
    Ok(stay(receipt.to_text()?))
}

fn quote(mut db: Database, customer: &Customer, change: FlightChange) -> Result<Dollars, Denial> {
    let id = change.reservation_id.clone();
    let before = paid(db.reservation(&id)?);
    Permit::check(&db, customer, Request::Flights(change))?.carry_out(&mut db)?;
    Ok(paid(db.reservation(&id)?) - before)
}

fn paid(reservation: &Reservation) -> Dollars {
    let payments = reservation.payment_history.iter();
    payments.map(|payment| payment.amount).sum()
}
