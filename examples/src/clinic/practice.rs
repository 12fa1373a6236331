//! The two clinics, and a stand-in for their practice-management system, with made-up patients.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use jiff::civil::{Date, date, time};
use jiff::{Timestamp, ZonedDateTime};
use picoflow::prelude::*;

use super::Verified;

/// One clinic. Its id is its sessions' tenant.
pub struct Branch {
    pub id: &'static str,
    pub zone: &'static str,
    /// The one that patients text and call.
    pub number: &'static str,
    pub front_desk: &'static str,
}

pub static BRANCHES: [Branch; 2] = [
    Branch {
        id: "austin",
        zone: "America/Chicago",
        number: "+15125550100",
        front_desk: "+15125550199",
    },
    Branch {
        id: "miami",
        zone: "America/New_York",
        number: "+13055550100",
        front_desk: "+13055550199",
    },
];

const PATIENTS: [(&str, &str, Date); 2] = [
    ("p1", "ada lovelace", date(1990, 12, 10)),
    ("p2", "byron lovelace", date(2005, 1, 22)),
];
const HOURS: [i8; 6] = [9, 10, 11, 13, 14, 15];

impl Branch {
    pub fn of(cx: &Cx) -> Result<&'static Self> {
        let branch = BRANCHES.iter().find(|it| Some(it.id) == cx.tenant());
        Ok(branch.ok_or("the session's tenant is none of the clinics")?)
    }

    /// What the clinic's own clocks show then.
    pub fn time(&self, time: SystemTime) -> Result<ZonedDateTime> {
        Ok(Timestamp::try_from(time)?.in_tz(self.zone)?)
    }
}

#[data]
pub struct Appointment {
    pub id: u32,
    pub patient: String,
    #[schemars(with = "String")]
    pub at: ZonedDateTime,
    pub is_confirmed: bool,
}

impl fmt::Display for Appointment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.at.strftime("%F %H:%M").fmt(f)
    }
}

/// It keeps its diary in memory, so each process has its own.
#[derive(Default)]
pub struct Practice(Mutex<Diary>);

#[derive(Default)]
struct Diary {
    appointments: BTreeMap<u32, Appointment>,
    /// By idempotency key.
    bookings: HashMap<String, Appointment>,
}

impl Practice {
    /// Both patients share it.
    pub const MOBILE: &str = "+15550001";

    /// The patient's id, for a name in lower case.
    pub fn find(&self, branch: &Branch, name: &str, born: Date) -> Option<String> {
        let (id, ..) = PATIENTS.iter().find(|it| (it.1, it.2) == (name, born))?;
        Some(format!("{}/{id}", branch.id))
    }

    pub fn mobile(&self, _patient: &Verified) -> &'static str {
        Self::MOBILE
    }

    pub fn appointments(&self, patient: &Verified) -> Vec<Appointment> {
        let mut all = self.all();
        all.retain(|it| it.patient == patient.patient());
        all
    }

    pub fn all(&self) -> Vec<Appointment> {
        self.diary().appointments.values().cloned().collect()
    }

    pub fn free_times(&self, branch: &Branch, day: &ZonedDateTime) -> Result<Vec<ZonedDateTime>> {
        let at = |hour| day.with().time(time(hour, 0, 0, 0)).build();
        let mut times = HOURS.map(at).into_iter().collect::<Result<Vec<_>, _>>()?;
        times.retain(|time| self.diary().is_free(branch, time));
        Ok(times)
    }

    /// Books once for each key. The error says why it could not.
    pub fn book(
        &self,
        idempotency_key: &str,
        branch: &Branch,
        patient: &Verified,
        at: &ZonedDateTime,
        replaces: Option<u32>,
    ) -> Result<Appointment, String> {
        let mut diary = self.diary();
        if let Some(booked) = diary.bookings.get(idempotency_key) {
            return Ok(booked.clone());
        }
        if replaces.is_some_and(|id| !diary.is_own(patient, id)) {
            return Err("the patient has no appointment with that number. For a new one, leave `replaces` out".into());
        }
        if !diary.is_free(branch, at) {
            return Err("that time is taken".into());
        }
        let appointment = Appointment {
            id: replaces.unwrap_or(diary.bookings.len() as u32 + 1),
            patient: patient.patient().into(),
            at: at.clone(),
            is_confirmed: false,
        };
        diary
            .bookings
            .insert(idempotency_key.into(), appointment.clone());
        diary
            .appointments
            .insert(appointment.id, appointment.clone());
        Ok(appointment)
    }

    pub fn cancel(&self, patient: &Verified, id: u32) {
        let mut diary = self.diary();
        if diary.is_own(patient, id) {
            diary.appointments.remove(&id);
        }
    }

    /// `false` if it has been moved or cancelled.
    pub fn confirm(&self, appointment: &Appointment) -> bool {
        let mut diary = self.diary();
        let booked = diary.appointments.get_mut(&appointment.id);
        let booked = booked.filter(|it| it.at == appointment.at);
        booked.map(|it| it.is_confirmed = true).is_some()
    }

    fn diary(&self) -> MutexGuard<'_, Diary> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Diary {
    fn is_own(&self, patient: &Verified, id: u32) -> bool {
        self.appointments
            .get(&id)
            .is_some_and(|it| it.patient == patient.patient())
    }

    fn is_free(&self, branch: &Branch, time: &ZonedDateTime) -> bool {
        let mut appointments = self.appointments.values();
        !appointments.any(|it| it.patient.starts_with(branch.id) && it.at == *time)
    }
}
