//! The checks that one impl block is enough for. Those across a flow are in the runtime.

use std::collections::{BTreeSet, HashSet};

use syn::{Error, LitStr, Result};

use super::{ParameterKind, Role, Tool};
use crate::common::Errors;

pub fn check_name(name: &LitStr) -> Result<()> {
    let text = name.value();
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    if (1..=64).contains(&text.len()) && text.chars().all(is_allowed) {
        return Ok(());
    }
    let message = format!(
        "providers refuse the tool name '{text}': use 1 to 64 of A-Z, a-z, 0-9, `_` and `-`"
    );
    Err(Error::new(name.span(), message))
}

pub(super) fn check(tool: &Tool) -> Result<()> {
    let mut seen = HashSet::new();
    for name in &tool.names {
        check_name(name)?;
        if !seen.insert(name.value()) {
            return Err(Error::new(name.span(), "this tool is listed twice"));
        }
    }
    let fail = |message: &str| Err(Error::new(tool.ident.span(), message));
    let arguments = tool.arguments().count();
    let has_whole = tool
        .arguments()
        .any(|parameter| parameter.kind == ParameterKind::Whole);
    match tool.role {
        Role::Handles | Role::Group if tool.method.is_none() => fail("a handler needs a body"),
        _ if tool.everywhere().is_some() && tool.method.is_none() => {
            fail("a tool that is offered everywhere needs a body")
        }
        Role::Group if arguments != tool.names.len() => {
            fail("a group handler takes one `Vec` for each listed tool, in the same order")
        }
        Role::Defines { .. } | Role::Handles if has_whole && arguments > 1 => {
            fail("#[args] takes all of the arguments, so it must be the only one")
        }
        _ if tool.parameters.len() > arguments + 1 => fail("a tool takes the context once"),
        _ => Ok(()),
    }
}

/// Methods under `cfg` are left out, since they may never be compiled together.
pub fn check_together(tools: &[Tool], errors: &mut Errors) {
    let mut groups = HashSet::new();
    let mut handled = HashSet::new();
    for tool in tools
        .iter()
        .filter(|tool| tool.cfgs.is_empty() && tool.method.is_some())
    {
        let names: BTreeSet<_> = tool.names.iter().map(LitStr::value).collect();
        let list = names.iter().cloned().collect::<Vec<_>>().join("', '");
        match tool.role {
            Role::Group if !groups.insert(names.clone()) => errors.add(
                &tool.ident,
                format!("another group handler already takes '{list}'"),
            ),
            // Two definitions get the flow's message, which names both owners.
            Role::Defines { .. } => drop(handled.insert(names)),
            Role::Handles if !handled.insert(names) => errors.add(
                &tool.ident,
                format!("another method here already handles '{list}'"),
            ),
            _ => {}
        }
    }
}
