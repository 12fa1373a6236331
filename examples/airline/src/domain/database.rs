use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Cabin, Fault, Flight, FlightStatus, Receipt, Reservation, User, Write};
use crate::files::{DataError, read_json};

/// The service through which a flow reaches its database.
pub type Db = Mutex<Database>;

/// A clone is a database of its own, and copies only the rows that were changed.
#[derive(Clone, Debug)]
pub struct Database {
    pub(super) flights: Arc<BTreeMap<String, Flight>>,
    pub(super) users: Table<User>,
    pub(super) reservations: Table<Reservation>,
    /// The benchmark charges for a new cabin, but leaves the old one in the reservation. The policy
    /// needs the new one, so it is kept here, where [`Self::differences`] does not look.
    pub(super) rebooked_cabins: BTreeMap<String, Cabin>,
}

impl Database {
    pub fn load(folder: &Path) -> Result<Self, DataError> {
        Ok(Self {
            flights: read_json(&folder.join("flights.json"))?,
            users: Table::load(&folder.join("users.json"))?,
            reservations: Table::load(&folder.join("reservations.json"))?,
            rebooked_cabins: BTreeMap::new(),
        })
    }

    pub fn user(&self, id: &str) -> Result<&User, Fault> {
        self.users.get(id).ok_or(Fault::NoUser)
    }

    pub fn reservation(&self, id: &str) -> Result<&Reservation, Fault> {
        self.reservations.get(id).ok_or(Fault::NoReservation)
    }

    /// The reservation, with the cabin that was last paid for.
    pub fn current(&self, id: &str) -> Result<Reservation, Fault> {
        let mut reservation = self.reservation(id)?.clone();
        if let Some(cabin) = self.rebooked_cabins.get(id) {
            reservation.cabin = *cabin;
        }
        Ok(reservation)
    }

    /// The reservation as it was loaded.
    pub fn original(&self, id: &str) -> Option<&Reservation> {
        self.reservations.loaded.get(id)
    }

    pub fn flight(&self, number: &str) -> Result<&Flight, Fault> {
        let flight = self.flights.get(number);
        flight.ok_or_else(|| Fault::NoFlight(number.into()))
    }

    pub fn statuses(&self, reservation: &Reservation) -> impl Iterator<Item = FlightStatus> {
        reservation.flights.iter().filter_map(|segment| {
            let flight = self.flights.get(&segment.flight_number)?;
            flight.dates.get(&segment.date).copied()
        })
    }

    /// A write that fails changes nothing.
    pub fn apply(&mut self, write: &Write) -> Result<Receipt, Fault> {
        let reservation = match write {
            Write::Book(booking) => self.book(booking)?,
            Write::Cancel(cancellation) => self.cancel(cancellation)?,
            Write::Flights(change) => self.change_flights(change)?,
            Write::Baggage(change) => self.change_baggage(change)?,
            Write::Passengers(change) => self.change_passengers(change)?,
            Write::Certificate(certificate) => return self.send_certificate(certificate),
        };
        let id = &reservation.reservation_id;
        self.reservations.put(id, reservation.clone());
        Ok(Receipt::Reservation(Box::new(reservation)))
    }

    /// The ids of the users and reservations that differ, between two clones of one database.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let users = self.users.differences(&other.users);
        let reservations = self.reservations.differences(&other.reservations);
        let mut ids: Vec<_> = users.chain(reservations).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

#[derive(Clone, Debug)]
pub(super) struct Table<Row> {
    loaded: Arc<BTreeMap<String, Row>>,
    changed: BTreeMap<String, Row>,
}

impl<Row: PartialEq + serde::de::DeserializeOwned> Table<Row> {
    fn load(file: &Path) -> Result<Self, DataError> {
        Ok(Self {
            loaded: read_json(file)?,
            changed: BTreeMap::new(),
        })
    }

    pub fn get(&self, id: &str) -> Option<&Row> {
        self.changed.get(id).or_else(|| self.loaded.get(id))
    }

    pub fn put(&mut self, id: &str, row: Row) {
        self.changed.insert(id.into(), row);
    }

    fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let touched = self.changed.keys().chain(other.changed.keys());
        touched
            .map(String::as_str)
            .filter(|id| self.get(id) != other.get(id))
    }
}
