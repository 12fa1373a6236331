use picoflow::proof;

use super::{Denial, Rule};
use crate::domain::{Database, Fault, Reservation};

/// A user who is in the database. The policy asks for an id, and for no secret.
#[proof]
pub struct Customer {
    user_id: String,
}

impl Customer {
    pub fn identify(db: &Database, user_id: &str) -> Result<Self, Fault> {
        db.user(user_id)?;
        let user_id = user_id.into();
        Ok(Self { user_id })
    }

    pub fn user_id(&self) -> &str {
        &self.user_id
    }

    pub fn reservation(&self, db: &Database, id: &str) -> Result<Reservation, Denial> {
        let reservation = db.current(id)?;
        Rule::OwnRecords.require(reservation.user_id == self.user_id)?;
        Ok(reservation)
    }

    pub(super) fn open_reservation(&self, db: &Database, id: &str) -> Result<Reservation, Denial> {
        let reservation = self.reservation(db, id)?;
        Rule::AlreadyCancelled.require(reservation.status.is_none())?;
        Ok(reservation)
    }
}
