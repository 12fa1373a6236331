//! What generated code and the testkit use. It is not public API, and can change in any release.

mod bounds;
pub mod playing;
pub mod testing;
pub mod working;

pub use bounds::*;
pub use {inventory, schemars, serde, serde_json};

pub use crate::flow::input::{Storable, StoredInput};
pub use crate::flow::questions::AnswerKind;
pub use crate::flow::tables::check::{check_flow, table_size};
pub use crate::flow::tables::prompt_file::PromptFile;
pub use crate::flow::tables::*;
pub use crate::json::{as_stored, require_stored};
pub use crate::schema::{Parameter, schema_of, schema_of_parameters};

pub mod replay {
    pub use crate::replay::*;
}

pub mod reducers {
    pub use crate::flow::reducers::{append, merge, probe, sum};
}
