//! The writes that change a reservation. Each returns it as it should be stored.

use super::reservation::fare;
use super::{
    BAG_PRICE, BaggageChange, Cancellation, Database, Dollars, Fault, FlightChange,
    PassengerChange, Payment, PaymentMethod, Reservation, ReservationStatus,
};

impl Database {
    /// The refunds are only noted: they take days to arrive.
    pub(super) fn cancel(&self, cancellation: &Cancellation) -> Result<Reservation, Fault> {
        let mut reservation = self.reservation(&cancellation.reservation_id)?.clone();
        for mut refund in reservation.payment_history.clone() {
            refund.amount = -refund.amount;
            reservation.payment_history.push(refund);
        }
        reservation.status = Some(ReservationStatus::Cancelled);
        Ok(reservation)
    }

    pub(super) fn change_flights(&mut self, change: &FlightChange) -> Result<Reservation, Fault> {
        let mut reservation = self.reservation(&change.reservation_id)?.clone();
        let seats = reservation.passengers.len();
        let mut flights = Vec::new();
        for choice in &change.flights {
            let booked = reservation.flights.iter().find(|old| choice.is(old));
            flights.push(match booked {
                // A flight that is kept keeps its price.
                Some(kept) if change.cabin == reservation.cabin => kept.clone(),
                _ => self.price(choice, change.cabin, seats)?,
            });
        }
        let difference = fare(&flights, seats) - fare(&reservation.flights, seats);
        self.settle(&mut reservation, &change.payment_id, difference)?;
        reservation.flights = flights;
        let id = change.reservation_id.clone();
        self.rebooked_cabins.insert(id, change.cabin);
        Ok(reservation)
    }

    pub(super) fn change_baggage(&mut self, change: &BaggageChange) -> Result<Reservation, Fault> {
        let mut reservation = self.reservation(&change.reservation_id)?.clone();
        let already_paid = reservation.nonfree_baggages;
        let unpaid = change.nonfree_baggages.saturating_sub(already_paid);
        let price = BAG_PRICE * Dollars::from(unpaid);
        self.settle(&mut reservation, &change.payment_id, price)?;
        reservation.total_baggages = change.total_baggages;
        reservation.nonfree_baggages = change.nonfree_baggages;
        Ok(reservation)
    }

    pub(super) fn change_passengers(&self, change: &PassengerChange) -> Result<Reservation, Fault> {
        let mut reservation = self.reservation(&change.reservation_id)?.clone();
        if change.passengers.len() != reservation.passengers.len() {
            return Err(Fault::PassengerCount);
        }
        reservation.passengers = change.passengers.clone();
        Ok(reservation)
    }

    /// Charges or refunds. It saves the user, so it must be the last thing that can fail.
    fn settle(
        &mut self,
        reservation: &mut Reservation,
        payment_id: &str,
        due: Dollars,
    ) -> Result<(), Fault> {
        let mut user = self.user(&reservation.user_id)?.clone();
        match user.payment_methods.get_mut(payment_id) {
            None => return Err(Fault::NoMethodForChange),
            Some(PaymentMethod::Certificate { .. }) => return Err(Fault::CertificateForChange),
            Some(PaymentMethod::GiftCard { amount, .. }) if *amount < due => {
                return Err(Fault::LowBalanceForChange);
            }
            Some(PaymentMethod::GiftCard { amount, .. }) => *amount -= due,
            Some(PaymentMethod::CreditCard { .. }) => {}
        }
        self.users.put(&reservation.user_id, user);
        if due != 0 {
            reservation.payment_history.push(Payment {
                payment_id: payment_id.into(),
                amount: due,
            });
        }
        Ok(())
    }
}
