//! Each rule, with a request that breaks it and one that just keeps it.

use picoflow_airline::domain::{Database, Fault};
use picoflow_airline::policy::{Customer, Denial, Permit, Rule};
use picoflow_testkit::json;
use serde_json::Value;

use crate::fixture::*;

/// A customer at the desk. What is allowed is carried out.
struct Desk {
    db: Database,
    customer: Customer,
}

type Answer = Result<(), Denial>;

fn desk(user_id: &str) -> Desk {
    let db = database();
    let customer = Customer::identify(&db, user_id).unwrap();
    Desk { db, customer }
}

fn breaks(rule: Rule) -> Answer {
    Err(rule.into())
}

impl Desk {
    fn ask(&mut self, tool: &str, arguments: Value) -> Answer {
        let request = serde_json::from_value(json!({ "name": tool, "arguments": arguments }));
        let permit = Permit::check(&self.db, &self.customer, request.unwrap())?;
        permit.carry_out(&mut self.db).unwrap();
        Ok(())
    }

    fn book(&mut self, changes: Value) -> Answer {
        self.ask("book_reservation", booking(changes))
    }

    fn cancel(&mut self, id: &str, reason: &str) -> Answer {
        self.ask(
            "cancel_reservation",
            json!({ "reservation_id": id, "reason": reason }),
        )
    }

    fn fly(&mut self, id: &str, cabin: &str, numbers: &[&str]) -> Answer {
        self.ask(
            "update_reservation_flights",
            flight_change(id, cabin, numbers, "card"),
        )
    }

    fn bags(&mut self, id: &str, total: u8, paid: u8) -> Answer {
        self.ask(
            "update_reservation_baggages",
            bag_change(id, total, paid, "card"),
        )
    }

    fn complain(&mut self, id: &str, complaint: &str, amount: u32) -> Answer {
        let arguments = json!({ "reservation_id": id, "complaint": complaint, "amount": amount });
        self.ask("send_certificate", arguments)
    }
}

#[test]
fn a_customer_acts_only_on_their_own_records() {
    let mut sol = desk("sol");
    assert_eq!(sol.book(json!({})), breaks(Rule::OwnRecords));
    assert_eq!(sol.cancel("BUSINESS", "other"), breaks(Rule::OwnRecords));
    assert_eq!(sol.bags("PLAIN", 2, 0), breaks(Rule::OwnRecords));
    assert_eq!(
        sol.complain("COVERED", "cancelled_flight", 200),
        breaks(Rule::OwnRecords)
    );
}

#[test]
fn a_booking_has_one_to_five_passengers_and_keeps_their_number() {
    let mut ida = desk("ida");
    let party = |size| {
        let paid = payments(&[("card", 100 * size as i64)]);
        json!({ "passengers": passengers(size), "payment_methods": paid })
    };
    assert_eq!(ida.book(party(0)), breaks(Rule::PassengerLimit));
    assert_eq!(ida.book(party(6)), breaks(Rule::PassengerLimit));
    assert_eq!(ida.book(party(5)), Ok(()));

    let change = |size| json!({ "reservation_id": "PLAIN", "passengers": passengers(size) });
    assert_eq!(
        ida.ask("update_reservation_passengers", change(1)),
        breaks(Rule::PassengerCount)
    );
    assert_eq!(ida.ask("update_reservation_passengers", change(2)), Ok(()));
}

#[test]
fn payment_methods_are_limited() {
    let split = |ids: &[&str]| {
        let shares: Vec<_> = ids.iter().map(|id| (*id, 100 / ids.len() as i64)).collect();
        desk("ida").book(json!({ "payment_methods": payments(&shares) }))
    };
    assert_eq!(split(&["voucher", "voucher2"]), breaks(Rule::PaymentMix));
    assert_eq!(split(&["card", "card2"]), breaks(Rule::PaymentMix));
    assert_eq!(
        split(&["gift", "gift2", "gift3", "gift4"]),
        breaks(Rule::PaymentMix)
    );
    assert_eq!(
        split(&["voucher", "card", "gift", "gift2", "gift3"]),
        Ok(())
    );
    assert_eq!(
        split(&["gift"]),
        Err(Fault::LowBalanceForBooking("gift".into()).into())
    );

    let change = flight_change("PLAIN", "economy", &["PF5"], "voucher");
    assert_eq!(
        desk("ida").ask("update_reservation_flights", change),
        breaks(Rule::ChangePayment)
    );
}

#[test]
fn the_bag_allowance_follows_membership_and_cabin() {
    let fares = [("basic_economy", 60), ("economy", 100), ("business", 300)];
    for (user, allowances) in [("ida", [0, 1, 2]), ("sol", [1, 2, 3]), ("gus", [2, 3, 3])] {
        for ((cabin, fare), free) in fares.into_iter().zip(allowances) {
            let answers = [0, 1, 2].map(|paid| {
                desk(user).book(json!({
                    "user_id": user,
                    "cabin": cabin,
                    "total_baggages": free + 1,
                    "nonfree_baggages": paid,
                    "payment_methods": payments(&[("card", fare + 50 * paid)]),
                }))
            });
            let expected = [
                breaks(Rule::BagAllowance),
                Ok(()),
                breaks(Rule::BagAllowance),
            ];
            assert_eq!(answers, expected, "{user} in {cabin}");
        }
    }
}

#[test]
fn bags_are_only_added_and_count_in_the_new_cabin() {
    let mut ida = desk("ida");
    assert_eq!(ida.bags("PLAIN", 0, 0), breaks(Rule::BagRemoval));
    assert_eq!(ida.bags("PLAIN", 2, 1), breaks(Rule::BagAllowance));
    assert_eq!(ida.bags("BASIC", 2, 0), breaks(Rule::BagAllowance));
    assert_eq!(ida.fly("BASIC", "economy", &["PF1"]), Ok(()));
    assert_eq!(ida.bags("BASIC", 2, 0), Ok(()));
}

#[test]
fn flights_must_make_the_trip() {
    let mut ida = desk("ida");
    for numbers in [
        &[][..],
        &["PF3"],
        &["PF1", "PF3"],
        &["PF1", "PF2"],
        &["PF1", "PF5"],
    ] {
        assert_eq!(
            ida.fly("PLAIN", "economy", numbers),
            breaks(Rule::Itinerary)
        );
    }
    assert_eq!(ida.fly("PLAIN", "economy", &["PF5"]), Ok(()));
    assert_eq!(
        ida.fly("BASIC", "economy", &["PF5"]),
        breaks(Rule::BasicEconomy)
    );

    assert_eq!(
        ida.book(json!({ "flight_type": "round_trip" })),
        breaks(Rule::Itinerary)
    );
    let both_ways = json!({
        "flight_type": "round_trip",
        "flights": legs(&["PF1", "PF2"]),
        "payment_methods": payments(&[("card", 200)]),
    });
    assert_eq!(ida.book(both_ways), Ok(()));
}

#[test]
fn a_cancellation_needs_grounds() {
    let cases = [
        ("DAY_OLD", "change_of_plan", Ok(())),
        ("OLDER", "change_of_plan", breaks(Rule::CancellationGrounds)),
        ("GROUNDED", "airline_cancelled", Ok(())),
        (
            "PLAIN",
            "airline_cancelled",
            breaks(Rule::CancellationGrounds),
        ),
        ("BUSINESS", "other", Ok(())),
        ("INSURED", "health", Ok(())),
        ("INSURED", "weather", Ok(())),
        (
            "INSURED",
            "change_of_plan",
            breaks(Rule::CancellationGrounds),
        ),
        ("PLAIN", "health", breaks(Rule::CancellationGrounds)),
        ("FLOWN", "other", breaks(Rule::AlreadyFlown)),
    ];
    for (id, reason, expected) in cases {
        assert_eq!(
            desk("ida").cancel(id, reason),
            expected,
            "{id} for {reason}"
        );
    }
    let mut ida = desk("ida");
    ida.cancel("BUSINESS", "other").unwrap();
    assert_eq!(
        ida.cancel("BUSINESS", "other"),
        breaks(Rule::AlreadyCancelled)
    );
    assert_eq!(ida.bags("BUSINESS", 2, 0), breaks(Rule::AlreadyCancelled));
}

#[test]
fn compensation_needs_standing_facts_and_the_right_amount() {
    let cases = [
        (
            "ida",
            "GROUNDED",
            200,
            breaks(Rule::CompensationEligibility),
        ),
        ("ida", "INSURED", 200, breaks(Rule::CompensationFacts)),
        ("ida", "COVERED", 100, breaks(Rule::CompensationAmount)),
        ("ida", "COVERED", 200, Ok(())),
        ("ida", "UPFRONT", 200, Ok(())),
        ("sol", "SOLS", 200, Ok(())),
    ];
    for (user, id, amount, expected) in cases {
        assert_eq!(
            desk(user).complain(id, "cancelled_flight", amount),
            expected,
            "{id}"
        );
    }
    let mut gus = desk("gus");
    assert_eq!(
        gus.complain("LATE", "delayed_flight", 100),
        breaks(Rule::CompensationOrder)
    );
    gus.fly("LATE", "economy", &["PF5"]).unwrap();
    assert_eq!(
        gus.complain("LATE", "delayed_flight", 200),
        breaks(Rule::CompensationAmount)
    );
    assert_eq!(gus.complain("LATE", "delayed_flight", 100), Ok(()));
}
