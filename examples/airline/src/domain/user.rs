use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Dollars, Passenger};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct User {
    name: Name,
    address: Address,
    email: String,
    dob: Date,
    pub payment_methods: BTreeMap<String, PaymentMethod>,
    saved_passengers: Vec<Passenger>,
    pub membership: Membership,
    pub reservations: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Name {
    first_name: String,
    last_name: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Address {
    address1: String,
    address2: String,
    city: String,
    country: String,
    state: String,
    zip: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Membership {
    Regular,
    Silver,
    Gold,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum PaymentMethod {
    CreditCard {
        brand: String,
        last_four: String,
        id: String,
    },
    GiftCard {
        amount: Dollars,
        id: String,
    },
    Certificate {
        amount: Dollars,
        id: String,
    },
}
