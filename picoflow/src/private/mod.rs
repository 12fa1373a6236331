//! What generated code and the testkit use. It is not public API, and can change in any release.

pub mod testing;

pub use {inventory, schemars, serde, serde_json};

pub use crate::authoring::questions::AnswerKind;
pub use crate::authoring::tables::check::{check_flow, table_size};
pub use crate::authoring::tables::*;
pub use crate::schema::schema_of;

pub mod reducers {
    pub use crate::authoring::reducers::{append, merge, sum};
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's argument",
    note = "put `#[picoflow::data]` on the type, or derive `Deserialize` and `JsonSchema`"
)]
pub trait Argument: serde::de::DeserializeOwned + schemars::JsonSchema + Send {}

#[diagnostic::do_not_recommend]
impl<T: serde::de::DeserializeOwned + schemars::JsonSchema + Send> Argument for T {}

pub fn argument_schema<T: Argument>() -> serde_json::Value {
    schema_of::<T>()
}

#[diagnostic::on_unimplemented(message = "a group handler takes a `Vec` of each tool's arguments, not `{Self}`")]
pub trait GroupParameter {
    type Arguments;
}

impl<T> GroupParameter for Vec<T> {
    type Arguments = T;
}
