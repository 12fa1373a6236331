use std::collections::BTreeMap;

use jiff::civil::{Date, Time};
use picoflow::data;
use serde::{Deserialize, Serialize};

use super::Dollars;

#[data]
#[derive(Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Cabin {
    BasicEconomy,
    Economy,
    Business,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct ByCabin<T> {
    basic_economy: T,
    economy: T,
    business: T,
}

impl<T: Copy> ByCabin<T> {
    pub fn of(&self, cabin: Cabin) -> T {
        match cabin {
            Cabin::BasicEconomy => self.basic_economy,
            Cabin::Economy => self.economy,
            Cabin::Business => self.business,
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Flight {
    #[serde(flatten)]
    pub schedule: Schedule,
    pub dates: BTreeMap<Date, FlightStatus>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Schedule {
    pub flight_number: String,
    pub origin: String,
    pub destination: String,
    pub scheduled_departure_time_est: ScheduledTime,
    pub scheduled_arrival_time_est: ScheduledTime,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum FlightStatus {
    Available {
        available_seats: ByCabin<usize>,
        prices: ByCabin<Dollars>,
    },
    #[serde(rename = "on time")]
    OnTime,
    Delayed,
    Flying,
    Landed,
    Cancelled,
}

/// Written as `03:00:00`, or as `03:00:00+1` on the day after departure.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct ScheduledTime {
    pub time: Time,
    pub is_next_day: bool,
}

impl TryFrom<String> for ScheduledTime {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let next_day = text.strip_suffix("+1");
        Ok(Self {
            time: next_day.unwrap_or(&text).parse()?,
            is_next_day: next_day.is_some(),
        })
    }
}

impl From<ScheduledTime> for String {
    fn from(scheduled: ScheduledTime) -> Self {
        let suffix = if scheduled.is_next_day { "+1" } else { "" };
        format!("{}{suffix}", scheduled.time)
    }
}
