//! One store for SQLite and PostgreSQL. Each is a [`Driver`], which runs statements and says where
//! its SQL differs.

mod agenda;
mod counts;
mod customers;
mod driver;
mod listing;
pub(super) mod migrations;
mod rewrite;
mod row;
mod rows;
mod sessions;
mod statement;
mod store;
mod totals;

pub(super) use driver::{Driver, Durability, Write, Written};
#[cfg(all(test, feature = "sqlite"))]
pub(super) use listing::list;
pub(super) use row::{Cell, Row};
pub(super) use rows::{OR_REPLACE, stored_key};
pub(super) use sessions::insert_probe;
pub(super) use statement::{Statement, Value};
pub(super) use totals::shares;
