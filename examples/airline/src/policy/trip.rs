//! The rules for booking a trip, and for changing one.

use super::{Customer, Denial, Rule};
use crate::domain::{
    BaggageChange, Booking, Cabin, Database, FlightChange, FlightChoice, Membership,
    PassengerChange, Payment, PaymentMethod, TripType, User, Write,
};

pub(super) fn book(db: &Database, customer: &Customer, booking: Booking) -> Result<Write, Denial> {
    Rule::OwnRecords.require(booking.user_id == customer.user_id())?;
    let user = db.user(customer.user_id())?;
    let passengers = booking.passengers.len();
    Rule::PassengerLimit.require((1..=5).contains(&passengers))?;
    check_payment_mix(user, &booking.payment_methods)?;

    let free = free_bags(user.membership, booking.cabin) * passengers;
    let extra = usize::from(booking.total_baggages).saturating_sub(free);
    Rule::BagAllowance.require(usize::from(booking.nonfree_baggages) == extra)?;

    let trip = Trip {
        origin: &booking.origin,
        destination: &booking.destination,
        kind: booking.flight_type,
    };
    trip.check(db, &booking.flights)?;
    Ok(Write::Book(booking))
}

pub(super) fn change_flights(
    db: &Database,
    customer: &Customer,
    change: FlightChange,
) -> Result<Write, Denial> {
    let reservation = customer.open_reservation(db, &change.reservation_id)?;
    let mut pairs = change.flights.iter().zip(&reservation.flights);
    let keeps_flights =
        change.flights.len() == reservation.flights.len() && pairs.all(|(new, old)| new.is(old));
    if !keeps_flights {
        Rule::BasicEconomy.require(reservation.cabin != Cabin::BasicEconomy)?;
        let trip = Trip {
            origin: &reservation.origin,
            destination: &reservation.destination,
            kind: reservation.flight_type,
        };
        trip.check(db, &change.flights)?;
    }
    check_change_payment(db.user(customer.user_id())?, &change.payment_id)?;
    Ok(Write::Flights(change))
}

pub(super) fn change_baggage(
    db: &Database,
    customer: &Customer,
    change: BaggageChange,
) -> Result<Write, Denial> {
    let reservation = customer.open_reservation(db, &change.reservation_id)?;
    Rule::BagRemoval.require(change.total_baggages >= reservation.total_baggages)?;

    let user = db.user(customer.user_id())?;
    let free = free_bags(user.membership, reservation.cabin) * reservation.passengers.len();
    let extra = usize::from(change.total_baggages).saturating_sub(free);
    // After an upgrade, a bag that was paid for may still count as paid.
    let most = extra.max(reservation.nonfree_baggages.into());
    Rule::BagAllowance.require((extra..=most).contains(&change.nonfree_baggages.into()))?;

    check_change_payment(user, &change.payment_id)?;
    Ok(Write::Baggage(change))
}

pub(super) fn change_passengers(
    db: &Database,
    customer: &Customer,
    change: PassengerChange,
) -> Result<Write, Denial> {
    let reservation = customer.open_reservation(db, &change.reservation_id)?;
    Rule::PassengerCount.require(change.passengers.len() == reservation.passengers.len())?;
    Ok(Write::Passengers(change))
}

/// For one passenger.
fn free_bags(membership: Membership, cabin: Cabin) -> usize {
    let [basic_economy, economy, business] = match membership {
        Membership::Regular => [0, 1, 2],
        Membership::Silver => [1, 2, 3],
        Membership::Gold => [2, 3, 3],
    };
    match cabin {
        Cabin::BasicEconomy => basic_economy,
        Cabin::Economy => economy,
        Cabin::Business => business,
    }
}

fn check_payment_mix(user: &User, payments: &[Payment]) -> Result<(), Denial> {
    let mut certificates = 0;
    let mut credit_cards = 0;
    let mut gift_cards = 0;
    for payment in payments {
        match user.payment_methods.get(&payment.payment_id) {
            Some(PaymentMethod::Certificate { .. }) => certificates += 1,
            Some(PaymentMethod::CreditCard { .. }) => credit_cards += 1,
            Some(PaymentMethod::GiftCard { .. }) => gift_cards += 1,
            // The database rejects it, by name.
            None => {}
        }
    }
    Rule::PaymentMix.require(certificates <= 1 && credit_cards <= 1 && gift_cards <= 3)
}

fn check_change_payment(user: &User, payment_id: &str) -> Result<(), Denial> {
    Rule::ChangePayment.require(matches!(
        user.payment_methods.get(payment_id),
        Some(PaymentMethod::CreditCard { .. } | PaymentMethod::GiftCard { .. })
    ))
}

struct Trip<'a> {
    origin: &'a str,
    destination: &'a str,
    kind: TripType,
}

impl Trip<'_> {
    fn check(&self, db: &Database, flights: &[FlightChoice]) -> Result<(), Denial> {
        let mut airport = self.origin;
        let mut has_arrived = false;
        for choice in flights {
            let schedule = &db.flight(&choice.flight_number)?.schedule;
            Rule::Itinerary.require(schedule.origin == airport)?;
            airport = &schedule.destination;
            has_arrived |= airport == self.destination;
        }
        let end = match self.kind {
            TripType::OneWay => self.destination,
            TripType::RoundTrip => self.origin,
        };
        Rule::Itinerary.require(has_arrived && airport == end)
    }
}
