//! The writes that make something new: a reservation or a certificate.

use super::reservation::fare;
use super::{
    BAG_PRICE, Booking, Cabin, Certificate, Database, Dollars, Fault, FlightChoice, FlightStatus,
    INSURANCE_PRICE, Insurance, NOW, Payment, PaymentMethod, Receipt, Reservation, Segment, User,
};

// New ids count up from the benchmark's own, which later calls of a recording name.
const FIRST_RESERVATION: &str = "HATHAT";
const FIRST_CERTIFICATE: u32 = 3_221_322;

impl Database {
    pub(super) fn book(&mut self, booking: &Booking) -> Result<Reservation, Fault> {
        let mut user = self.user(&booking.user_id)?.clone();
        let seats = booking.passengers.len();
        let choices = booking.flights.iter();
        let flights = choices
            .map(|choice| self.price(choice, booking.cabin, seats))
            .collect::<Result<Vec<_>, _>>()?;

        let mut price = fare(&flights, seats) + BAG_PRICE * Dollars::from(booking.nonfree_baggages);
        if booking.insurance == Insurance::Yes {
            price += INSURANCE_PRICE * seats as Dollars;
        }
        let mut paid = 0;
        for payment in &booking.payment_methods {
            pay(&mut user, payment)?;
            paid += payment.amount;
        }
        if paid != price {
            return Err(Fault::WrongTotal { price, paid });
        }

        let reservation_id = self.new_reservation_id();
        user.reservations.push(reservation_id.clone());
        self.users.put(&booking.user_id, user);
        Ok(Reservation {
            reservation_id,
            user_id: booking.user_id.clone(),
            origin: booking.origin.clone(),
            destination: booking.destination.clone(),
            flight_type: booking.flight_type,
            cabin: booking.cabin,
            flights,
            passengers: booking.passengers.clone(),
            payment_history: booking.payment_methods.clone(),
            created_at: NOW,
            total_baggages: booking.total_baggages,
            nonfree_baggages: booking.nonfree_baggages,
            insurance: booking.insurance,
            status: None,
        })
    }

    /// The flight at today's price. As in the benchmark, a sale takes no seats away.
    pub(super) fn price(
        &self,
        choice: &FlightChoice,
        cabin: Cabin,
        seats: usize,
    ) -> Result<Segment, Fault> {
        let number = &choice.flight_number;
        let flight = self.flight(number)?;
        let Some(FlightStatus::Available {
            available_seats,
            prices,
        }) = flight.dates.get(&choice.date)
        else {
            return Err(Fault::NotAvailable(number.clone(), choice.date));
        };
        if available_seats.of(cabin) < seats {
            return Err(Fault::NoSeats(number.clone()));
        }
        Ok(Segment {
            origin: flight.schedule.origin.clone(),
            destination: flight.schedule.destination.clone(),
            flight_number: number.clone(),
            date: choice.date,
            price: prices.of(cabin),
        })
    }

    pub(super) fn send_certificate(&mut self, sent: &Certificate) -> Result<Receipt, Fault> {
        let mut user = self.user(&sent.user_id)?.clone();
        let id = (FIRST_CERTIFICATE..)
            .map(|number| format!("certificate_{number}"))
            .find(|id| !user.payment_methods.contains_key(id))
            .expect("a user has fewer certificates than there are numbers");
        let certificate = PaymentMethod::Certificate {
            amount: sent.amount.into(),
            id: id.clone(),
        };
        user.payment_methods.insert(id.clone(), certificate);
        self.users.put(&sent.user_id, user);
        let sent = sent.clone();
        Ok(Receipt::Certificate { id, sent })
    }

    fn new_reservation_id(&self) -> String {
        let mut id = FIRST_RESERVATION.to_owned();
        while self.reservations.get(&id).is_some() {
            id = next_in_alphabet(&id);
        }
        id
    }
}

/// `AY` gives `AZ`, which gives `BA`.
fn next_in_alphabet(id: &str) -> String {
    let mut stem = id.trim_end_matches('Z').to_owned();
    let carried = "A".repeat(id.len() - stem.len());
    let raised = stem.pop().map_or('A', |last| char::from(last as u8 + 1));
    format!("{stem}{raised}{carried}")
}

fn pay(user: &mut User, payment: &Payment) -> Result<(), Fault> {
    let id = &payment.payment_id;
    match user.payment_methods.get_mut(id) {
        None => return Err(Fault::NoMethodForBooking(id.clone())),
        Some(
            PaymentMethod::GiftCard { amount, .. } | PaymentMethod::Certificate { amount, .. },
        ) if *amount < payment.amount => {
            return Err(Fault::LowBalanceForBooking(id.clone()));
        }
        Some(PaymentMethod::GiftCard { amount, .. }) => *amount -= payment.amount,
        // What is left of a certificate is lost.
        Some(PaymentMethod::Certificate { .. }) => drop(user.payment_methods.remove(id)),
        Some(PaymentMethod::CreditCard { .. }) => {}
    }
    Ok(())
}
