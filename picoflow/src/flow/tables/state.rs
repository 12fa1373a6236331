//! A step's struct, with its type erased.

use std::any::{Any, TypeId};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Name, StepVisitor, ToolSetDef};
use crate::error::BoxError;
use crate::flow::input::{StoredInput, TakesInput};
use crate::json;

/// A struct with [`#[step]`](macro@crate::step) or [`#[state]`](macro@crate::state), which implement this.
/// Its fields are durable state.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step",
    note = "put `#[step]` on the struct"
)]
pub trait StepState:
    Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static
{
    #[doc(hidden)]
    const INFO: &'static StateInfo;
    /// Apart from `INFO`, since a set's tools may route to the step that includes it.
    #[doc(hidden)]
    const INCLUDES: &'static [&'static ToolSetDef];
    #[doc(hidden)]
    fn visit_input(_: &mut impl StepVisitor) {}
}

pub struct StateInfo {
    pub id: Name,
    pub aliases: &'static [Name],
    pub key: u64,
    pub type_name: &'static str,
    pub memory: Option<&'static str>,
    pub use_tools: &'static [Name],
    pub mcp_tools: &'static [&'static str],
    pub fields: &'static [Field],
    pub is_step: bool,
    pub is_customers: bool,
    pub input: Option<InputInfo>,
}

impl StateInfo {
    /// The tools that the step exposes, and that something else defines.
    pub(crate) fn borrowed_tools(&self) -> impl Iterator<Item = &'static str> {
        let of_flow = self.use_tools.iter().map(|tool| tool.text);
        of_flow.chain(self.mcp_tools.iter().copied())
    }
}

pub struct InputInfo {
    pub(crate) type_name: &'static str,
    pub(crate) check: fn(&str) -> Result<(), BoxError>,
}

impl InputInfo {
    pub const fn of<S: TakesInput>(type_name: &'static str) -> Self {
        Self {
            type_name,
            check: |json| json::from_stored::<StoredInput<S>>(json).map(drop),
        }
    }
}

type Reducer = fn(total: &mut dyn Any, before: &dyn Any, after: &dyn Any) -> serde_json::Result<()>;

/// One field, as the join of parallel branches handles it.
pub struct Field {
    pub name: &'static str,
    pub swap: fn(&mut dyn Any, &mut dyn Any),
    pub reducer: Option<Reducer>,
}

/// A state, and the JSON pointers of the fields that its type passed over.
pub(crate) type Decoded = (Arc<dyn DynState>, Vec<String>);

#[derive(Clone, Copy)]
pub struct StateType {
    pub(crate) id: TypeId,
    pub(crate) new: fn() -> Arc<dyn DynState>,
    pub(crate) decode: fn(&str) -> Result<Decoded, BoxError>,
}

impl StateType {
    pub const fn of<S: StepState>() -> Self {
        Self {
            id: TypeId::of::<S>(),
            new: || Arc::new(S::default()),
            decode: |json| {
                let (state, unknown) = json::as_stored(|| json::with_unknown::<S>(json))?;
                Ok((Arc::new(state), unknown))
            },
        }
    }
}

pub trait DynState: Any + Send + Sync {
    fn duplicate(&self) -> Arc<dyn DynState>;

    /// JSON that is known to decode again. Without that check, a NaN would strand the session.
    fn encode(&self) -> Result<Box<RawValue>, BoxError>;
}

impl<S: StepState> DynState for S {
    fn duplicate(&self) -> Arc<dyn DynState> {
        Arc::new(self.clone())
    }

    fn encode(&self) -> Result<Box<RawValue>, BoxError> {
        let encoded = serde_json::value::to_raw_value(self)?;
        json::from_stored::<S>(encoded.get())?;
        Ok(encoded)
    }
}

const MATCHED_BY_TYPE: &str = "a step's table is only given that step's state";

pub fn downcast<S: Any>(state: &dyn Any) -> &S {
    state.downcast_ref().expect(MATCHED_BY_TYPE)
}

pub fn downcast_mut<S: Any>(state: &mut dyn Any) -> &mut S {
    state.downcast_mut().expect(MATCHED_BY_TYPE)
}

/// A state that nothing else holds yet, as `duplicate` returns it.
pub(crate) fn unique(state: &mut Arc<dyn DynState>) -> &mut dyn Any {
    Arc::get_mut(state).expect("a fresh copy has one owner")
}
