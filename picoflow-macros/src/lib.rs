//! The macros of picoflow. Depend on that crate, which re-exports them.
//!
//! Each macro parses its item into a small model, and emits constant tables and thin glue.

#![warn(missing_docs)]

mod common;
mod data;
mod derives;
mod flow;
mod form;
mod handler;
mod hooks;
mod impl_block;
mod listing;
mod middleware;
mod proof;
mod signal;
mod step_impl;
mod step_struct;
mod targets;
mod tool;
mod tool_set;

use proc_macro::TokenStream;
use syn::{Error, Item};

use step_struct::Holder;

/// Marks a step's struct, and also its `impl Step`, `impl FormStep`, `impl LogicStep` or
/// `impl DecisionStep`.
///
/// On the struct it derives `Default`, `Clone` and serde's traits, except those that a `#[derive]`
/// below it lists. A field that a stored session lacks takes its default. A `#[serde(skip)]` field
/// lasts one turn.
///
/// | Option | Meaning |
/// |---|---|
/// | `id = "Name"` | The stored name. The default is the struct's. |
/// | `aliases("Old")` | Earlier ids, which stored sessions may still hold |
/// | `input = Type` | The step can be reached only with a value of this type |
/// | `memory = "name"` | The memory namespace. The default is the id. |
/// | `use_tools("name")` | Offers tools that the flow or another step defines |
/// | `include(Set)` | Offers the tools of a [`#[tool_set]`](macro@tool_set) |
/// | `mcp_tools("name")` | Offers tools of the engine's MCP servers |
/// | `manual(Default)` | Leaves any of `Default`, `Clone`, `Serialize` and `Deserialize` to you |
///
/// `#[reduce(..)]` on a field says how the changes of parallel branches combine, in request order.
///
/// | Reducer | Effect |
/// |---|---|
/// | `sum` | Adds what each branch added to a number |
/// | `append` | Adds the items that each branch added to a list or set, and removes those that it removed |
/// | `merge` | Sets or removes the keys that each branch changed in a map. For one key, the later branch wins. |
/// | `with = path` | Calls `fn(total: &mut T, before: &T, after: &T)` for each branch that changed the field |
#[proc_macro_attribute]
pub fn step(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| match item {
        Item::Struct(item) => Ok(step_struct::expand(options.into(), item, Holder::Step)),
        Item::Impl(item) => step_impl::expand(options.into(), item),
        other => Err(Error::new_spanned(
            other,
            "#[step] goes on a struct, and on its `impl Step`",
        )),
    })
}

/// Marks a flow's unit struct, and also its `impl Flow`.
///
/// Mistakes across the flow's steps, such as a duplicate tool or an unlisted target, fail to compile.
///
/// | Option of the struct | Meaning |
/// |---|---|
/// | `steps(A, B)` | The steps. A session begins at the first, unless `initial_step` picks another. |
/// | `state(A, B)` | The [`#[state]`](macro@state) structs that its steps share |
/// | `include(Set)` | The steps and states of a [`#[step_set]`](macro@step_set) |
/// | `id = "Name"` | The stored name, which turns also give. The default is the struct's. |
/// | `aliases("Old")` | Earlier ids, which stored sessions and clients may still use |
/// | `version = 2` | The version that `restore` migrates to. The default is 1. |
///
/// # What fails to compile
///
/// These checks work across modules and crates.
///
/// - A tool name that is defined twice in a flow, also by a form or a set, that providers refuse, or that has no
///   description.
/// - Two steps with one id or alias, a step that is listed twice or that two sets bring, or a flow with no steps.
/// - `go`, `and_go`, `detour`, `start_at`, `run_step`, `branch`, `cx.state`, `cx.state_mut` or `cx.set_model` with a
///   step or state that the flow does not list.
/// - A missing or wrong input, or a proof that a model or other code could make.
/// - `cx.schedule` of a signal that nothing handles, two handlers for one in an impl, or two signals with one id.
/// - Offering or handling a tool that the flow lacks, or offering one that has no handler.
/// - An empty or repeated `#[tools]` list, or two group handlers for one set.
/// - Tools or structured output on a logic or decision step.
/// - An unknown hook, a hook with the wrong signature, or a type that lacks `#[data]`.
///
/// The macros see only the impl that they are on. A step that is named in an outside function is missing from the
/// diagram. It is checked at run time (for a route, before `on_exit`), as are services and the step of `with_state`.
/// Providers, policies and MCP tools are checked by `EngineBuilder::build`. Steps, flows and tools cannot be generic.
#[proc_macro_attribute]
pub fn flow(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| match item {
        Item::Struct(item) => flow::expand_struct(options.into(), item),
        Item::Impl(item) => flow::expand_impl(options.into(), item),
        other => Err(Error::new_spanned(
            other,
            "#[flow] goes on a unit struct, and on its `impl Flow`",
        )),
    })
}

/// Makes a method of a `#[step]`, `#[flow]` or `#[tool_set]` impl a tool.
///
/// The doc comment describes the tool, and the parameters are its schema. A parameter takes a doc
/// comment and `#[serde]` or `#[schemars]` attributes. One `#[args]` parameter takes all arguments
/// as a struct. A `&Cx` or `&mut Cx` parameter is not an argument.
///
/// The method is `fn` or `async fn`. It returns a `Route`, data for the model, or a `Result` of
/// either. With no body it only defines the tool, and each step that offers it needs a handler.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "other"` | The tool's name. The default is the method's. |
/// | `handles = "tool"` | Offers and handles a tool that is defined elsewhere |
/// | `everywhere` | In a flow: every chat and form step offers it, except as a child or once the session is completed |
/// | `check = method` | A method of the same impl, with the same parameters, sees each call before anyone is asked to approve it, and again before it runs. It returns an `Option<Route>`, or a `Result` of one. A route is followed in place of the call. |
/// | `approval` | Each call waits for a person |
/// | `approval = cents > 5000` | A call waits for a person if the expression over its arguments is true |
/// | `ask = format!("Pay {cents} cents?")` | The question of that approval: text, from an expression over its arguments and `cx` |
/// | `staff_approval`, `staff_approval = cents > 5000` | The same for staff, while the conversation goes on. The customer cannot give it. |
/// | `expires = DAY` | How long a call waits for staff at most: a constant `Duration` |
///
/// Before the arguments are checked, mistakes with one meaning are repaired first: a number, flag, list or object in a
/// string, null for an optional field, and arguments that are encoded twice or run together. A reply that is a call
/// written as text, or that ends in one on a line of its own, is run as that call, or else asked for again.
#[proc_macro_attribute]
pub fn tool(_options: TokenStream, item: TokenStream) -> TokenStream {
    common::misplaced("tool", item)
}

/// Makes a method the handler of all calls of one response: `#[tools("a", "b")]`.
///
/// It runs, in place of the tools' own handlers, when the response calls exactly the listed tools,
/// in any order and number. It has one `Vec` parameter for each, whose items are structs of that
/// tool's arguments. Its route's feedback is the result of every call.
#[proc_macro_attribute]
pub fn tools(_options: TokenStream, item: TokenStream) -> TokenStream {
    common::misplaced("tools", item)
}

/// Marks the impl of a unit struct as tools that several steps `include`.
///
/// A step overrides one of its handlers with `#[tool(handles = "..")]`.
#[proc_macro_attribute]
pub fn tool_set(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| match item {
        Item::Impl(item) if item.trait_.is_none() => tool_set::expand(options.into(), item),
        other => Err(Error::new_spanned(
            other,
            "#[tool_set] goes on the `impl` block of a unit struct",
        )),
    })
}

/// Lets a struct or enum be a tool's argument or result, structured output, or part of a step's state.
///
/// It derives `Clone`, `Debug`, serde's traits and `JsonSchema`, except those that a `#[derive]`
/// below it lists. Your crate needs no dependency on serde or schemars. An enum without fields can
/// also answer a question.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| data::expand_data(options.into(), item))
}

/// Marks the struct of a decision step's answers. Each field's doc comment is its question.
///
/// A field is a `Score`, a `Probability`, or a [`#[data]`](macro@data) enum without fields.
#[proc_macro_attribute]
pub fn questions(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| data::expand_questions(options.into(), item))
}

/// Marks durable state that belongs to no step. List it in the `state(..)` of a flow or a step set, and
/// reach it with `cx.state::<T>()` and `cx.state_mut::<T>()`.
///
/// It is stored as a [`#[step]`](macro@step) struct is, and takes that one's `id`, `aliases` and `manual`.
///
/// With `#[state(customer)]` it is stored with the session's customer, so that all of their sessions have it. If two
/// change it at once, they merge field by field. Both may change one field only if that has a `#[reduce(..)]`.
#[proc_macro_attribute]
pub fn state(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand_struct("state", item, |item| {
        Ok(step_struct::expand(options.into(), item, Holder::State))
    })
}

/// Marks a unit struct as a group of `steps(..)` and `state(..)`, which a flow in any crate can `include`.
///
/// A flow gets each step once, and a state from any number of its sets.
#[proc_macro_attribute]
pub fn step_set(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand_struct("step_set", item, |item| {
        listing::expand_set(options.into(), item)
    })
}

/// Marks a struct that only your code can make, to show that a customer was verified or has agreed.
///
/// It can be stored, and be a step's input. It has no schema, so it cannot be a tool's argument, a
/// form's field or a model's output. No field may be `pub`: keep it in a module with the code that
/// checks. It derives `Clone` and `Debug`.
///
/// | Option | Meaning |
/// |---|---|
/// | `id = "Name"` | The name that it is stored under. The default is the struct's. |
/// | `aliases("Old")` | Earlier ids, which stored sessions may still hold |
#[proc_macro_attribute]
pub fn proof(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand_struct("proof", item, |item| proof::expand(options.into(), item))
}

/// Marks the struct that a `FormStep` fills. It is [`#[data]`](macro@data) too.
///
/// A field's doc comment describes it to the model, and `#[schemars]` attributes constrain it. One that
/// is an `Option` or has `#[serde(default)]` is optional.
///
/// For `Order` it also writes the struct `OrderDraft`, in which each field is an `Option`, and the enum
/// `OrderField`, with a variant for each field. The model's tool is `update_order`, unless
/// `#[form(tool = "name")]` names another.
#[proc_macro_attribute]
pub fn form(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand_struct("form", item, |item| form::expand(options.into(), item))
}

/// Marks a struct or enum that can reach a session from outside, or from a timer.
///
/// It derives `Clone`, `Debug` and serde's traits, except those that a `#[derive]` below it lists.
///
/// | Option | Meaning |
/// |---|---|
/// | `id = "Name"` | The name that it is stored and sent under. The default is the type's. |
/// | `aliases("Old")` | Earlier ids, which stored sessions and senders may still use |
#[proc_macro_attribute]
pub fn signal(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| signal::expand(options.into(), item))
}

/// Makes a method of a `#[step]`, `#[flow]` or `#[tool_set]` impl the handler of the
/// [`#[signal]`](macro@signal) that is its parameter. It can take a `&Cx` or `&mut Cx` too.
///
/// The method is `fn` or `async fn`. It returns a `Route`, an `Option` of one, nothing, or a `Result`
/// of any of these. With no route, the session goes on as if nothing had come.
///
/// With no handler, a signal waits. When a step with one becomes current, it is handled in that same turn, after
/// `on_crossing` and before the step's first pass, and a handler's reply is then the turn's. If the turn has a reply
/// already, the handler runs once that is saved, and its own goes to the outbox.
///
/// Signals and timers are handled in the order of their times. So a payment that came before its hold ran out wins,
/// also if both waited through an outage. A user's turn first lets all that is due run. Before a timer fires in a
/// detour, a suspended step handles its earlier signals. If it returns a route, that ends the detour.
///
/// A signal starts no session. Its strings are redacted, and it passes no other middleware. It does not finish a user's
/// interrupted request: the client's repeat does. If it changes the current step or ends the session, that request is
/// abandoned, and its message goes with the user's next.
///
/// A handler has `Limits::tool_timeout`.
#[proc_macro_attribute]
pub fn on_signal(_options: TokenStream, item: TokenStream) -> TokenStream {
    common::misplaced("on_signal", item)
}

/// Lets each method of an `impl Middleware` be a plain `fn`, as a step's hooks can.
#[proc_macro_attribute]
pub fn middleware(options: TokenStream, item: TokenStream) -> TokenStream {
    common::expand(item, |item| match item {
        Item::Impl(item) if options.is_empty() => Ok(middleware::expand(item)),
        other => Err(Error::new_spanned(
            other,
            "#[middleware] goes on an `impl Middleware`, and takes no options",
        )),
    })
}
