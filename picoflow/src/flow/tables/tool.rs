//! `#[tool]` and `#[tools]` methods, with their types erased.

use std::any::Any;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Name, SignalFuture, Target};
use crate::error::{HookError, Result};
use crate::flow::cx::Cx;
use crate::flow::route::{Route, stay};
use crate::json;

pub type ToolFuture<'a> = BoxFuture<'a, Result<Route>>;

/// Starts a handler, or says in words for the model why the arguments do not convert.
pub(crate) type Handler =
    for<'a> fn(&'a mut dyn Any, &'a mut Cx, Calls<'_>) -> Result<ToolFuture<'a>, String>;

/// As [`Handler`]. With no route, the call goes ahead.
pub(crate) type Check =
    for<'a> fn(&'a mut dyn Any, &'a mut Cx, Calls<'_>) -> Result<SignalFuture<'a>, String>;

pub(crate) type NeedsApproval = fn(Calls<'_>) -> Result<bool, String>;

/// Words the question about a call.
pub(crate) type Ask = fn(&Cx, Calls<'_>) -> Result<String>;

/// When a call waits for staff, and for how long at most.
#[derive(Clone, Copy)]
pub struct StaffRule {
    pub applies: NeedsApproval,
    pub expires: Option<Duration>,
}

pub struct Method {
    pub role: MethodRole,
    /// One name, or a group's.
    pub tools: &'static [Name],
    /// The schema of the arguments that the method takes, for each of `tools`.
    pub schemas: &'static [fn() -> Value],
    /// A definition may have no body.
    pub handler: Option<Handler>,
    pub targets: &'static [Target],
}

impl Method {
    pub(crate) fn is_definition(&self) -> bool {
        matches!(self.role, MethodRole::Defines { .. })
    }
}

pub enum MethodRole {
    Defines {
        description: &'static str,
        check: Option<Check>,
        needs_approval: Option<NeedsApproval>,
        ask: Option<Ask>,
        staff: Option<StaffRule>,
        is_everywhere: bool,
    },
    Handles,
    Group,
}

/// Arguments that passed their schema, each with its tool's name.
#[derive(Clone, Copy)]
pub struct Calls<'a>(pub(crate) &'a [(&'a str, Value)]);

impl Calls<'_> {
    pub fn one<T: DeserializeOwned>(self) -> Result<T, String> {
        json::from_value(self.first())
    }

    pub fn named<T: DeserializeOwned>(self, name: &str) -> Result<T, String> {
        json::from_value_located(&self.first()[name])
            .map_err(|misfit| json::explain_field(name, &misfit))
    }

    fn first(&self) -> &Value {
        self.0
            .first()
            .map_or(&Value::Null, |(_, arguments)| arguments)
    }

    pub fn all<T: DeserializeOwned>(self, tool: &str) -> Result<Vec<T>, String> {
        self.0
            .iter()
            .filter(|(name, _)| *name == tool)
            .map(|(_, arguments)| json::from_value(arguments))
            .collect()
    }
}

/// Turns whatever a tool returns into a route. Inherent methods win over those of [`PlainData`],
/// so `Result` and `Route` are told apart by type, under any alias.
pub struct Returned<T>(pub T);

impl<T, E: Into<HookError>> Returned<Result<T, E>> {
    pub fn success(self) -> Result<T> {
        self.0.map_err(Into::into)
    }
}

impl Returned<Route> {
    pub fn route(self) -> Result<Route> {
        Ok(self.0)
    }
}

impl Returned<()> {
    pub fn route(self) -> Result<Route> {
        Ok(stay(""))
    }
}

pub trait PlainData<T> {
    fn success(self) -> Result<T>;

    fn route(self) -> Result<Route>
    where
        T: ToolOutput;
}

impl<T> PlainData<T> for Returned<T> {
    fn success(self) -> Result<T> {
        Ok(self.0)
    }

    fn route(self) -> Result<Route>
    where
        T: ToolOutput,
    {
        Ok(stay(json::to_text(&self.0, "The tool's result")?))
    }
}

#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return a `Route`, data that has `#[data]` or `Serialize`, or a `Result` of either"
)]
pub trait ToolOutput: Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Serialize> ToolOutput for T {}
