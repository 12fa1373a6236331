//! The airline domain of Sierra's τ-bench, as two flows. See `docs/airline.md`.

pub mod benchmark;
pub mod domain;
pub mod files;
pub mod guarded;
mod lookups;
pub mod plain;
pub mod policy;
