//! The checks across a flow's steps. They run during constant evaluation, so a failure is a compile
//! error. A hash table keeps them linear: comparing all pairs is too slow for a large flow.

use super::const_panic::fail;
use super::{Edge, FlowDef, FormInfo, ImplInfo, MethodRole, Name, SignalInfo, StepDef, Target};
use crate::hook::Hook;

/// `for` is not available in a `const fn`.
macro_rules! each {
    ($item:ident in $items:expr => $body:block) => {{
        let mut rest: &[_] = $items;
        while let [$item, tail @ ..] = rest {
            rest = tail;
            $body
        }
    }};
}

/// Visits the flow's own listing, and then each set's.
macro_rules! each_listing {
    ($listing:ident, $lister:ident in $flow:expr => $body:block) => {{
        let info = $flow.info;
        let mut index = 0;
        while index <= info.sets.len() {
            let ($listing, $lister) = match index {
                0 => (&info.listing, Owner::new("flow", info.id, info.key)),
                _ => (
                    &info.sets[index - 1].listing,
                    Owner::new("step set", info.sets[index - 1].name, index as u64),
                ),
            };
            index += 1;
            $body
        }
    }};
}

#[derive(Clone, Copy)]
struct Owner {
    kind: &'static str,
    name: &'static str,
    key: u64,
}

impl Owner {
    const fn new(kind: &'static str, name: &'static str, key: u64) -> Self {
        Self { kind, name, key }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u64,
    owner: Owner,
    handler: Handler,
}

/// Which steps may use the body of a tool's definition.
#[derive(Clone, Copy)]
enum Handler {
    Absent,
    Anyone,
    /// Its step has an input, which another step would get around.
    Guarded,
    /// It is a form's tool.
    Form,
}

/// Keeps equal names of different kinds apart in the one table.
#[derive(Clone, Copy)]
enum Space {
    Type,
    StepId,
    Tool,
    SignalType,
    SignalId,
}

struct Table<const SIZE: usize> {
    flow: &'static str,
    entries: [Option<Entry>; SIZE],
}

/// A size at which the table is at most half full.
pub const fn table_size(flow: &FlowDef) -> usize {
    let mut names = 1 + names_in(&flow.body);
    each_listing!(listing, _lister in flow => {
        each!(state in listing.states => { names += 2 + state.info.aliases.len() });
        each!(step in listing.steps => {
            names += 3 + step.info.aliases.len() + names_in(&step.body);
            each!(set in step.includes => { names += 1 + names_in(&set.body) });
        });
    });
    2 * names
}

const fn names_in(body: &ImplInfo) -> usize {
    let mut names = body.methods.len();
    each!(handler in body.handlers => { names += 2 + handler.signal.aliases.len() });
    names
}

#[track_caller]
pub const fn check_flow<const SIZE: usize>(flow: &FlowDef) {
    let mut table = Table::<SIZE> {
        flow: flow.info.id,
        entries: [None; SIZE],
    };
    let flow_owner = Owner::new("flow", flow.info.id, flow.info.key);
    check_first_step(flow);
    each_listing!(listing, lister in flow => {
        each!(step in listing.steps => { table.add_step(step, lister) });
        each!(state in listing.states => { table.add_state(state, lister) });
    });
    table.add_tools(&flow.body, flow_owner, Handler::Anyone);
    table.check_names(&flow.body, flow_owner);
    each_listing!(listing, _lister in flow => {
        each!(step in listing.steps => {
            table.check_names(&step.body, owner_of(step));
            each!(set in step.includes => { table.check_names(&set.body, Owner::new("tool set", set.name, set.key)) });
            table.check_exposed(step);
        });
    });
}

#[track_caller]
#[rustfmt::skip]
const fn check_first_step(flow: &FlowDef) {
    each_listing!(listing, _lister in flow => {
        if let [first, ..] = listing.steps {
            if first.info.input.is_some() && !flow.body.hooks.has(Hook::InitialStep) {
                fail(&[
                    "Flow '", flow.info.id, "' would begin at step '", first.info.type_name,
                    "' without its input. List another step first, or return start_with(..) from `initial_step`",
                ]);
            }
            return;
        }
    });
    fail(&["Flow '", flow.info.id, "' has no steps. List them with #[flow(steps(..))]"]);
}

const fn owner_of(step: &StepDef) -> Owner {
    let kind = if step.info.is_step { "step" } else { "state" };
    Owner::new(kind, step.info.type_name, step.info.key)
}

impl<const SIZE: usize> Table<SIZE> {
    const fn position(&self, hash: u64) -> usize {
        let mut position = (hash % SIZE as u64) as usize;
        while let Some(entry) = &self.entries[position]
            && entry.hash != hash
        {
            position = (position + 1) % SIZE;
        }
        position
    }

    const fn get(&self, space: Space, hash: u64) -> Option<Entry> {
        self.entries[self.position(hash.rotate_left(space as u32))]
    }

    /// Returns the earlier owner, if there is one.
    const fn insert(
        &mut self,
        space: Space,
        hash: u64,
        owner: Owner,
        handler: Handler,
    ) -> Option<Owner> {
        let hash = hash.rotate_left(space as u32);
        match self.entries[self.position(hash)].replace(Entry {
            hash,
            owner,
            handler,
        }) {
            Some(earlier) => Some(earlier.owner),
            None => None,
        }
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn add_step(&mut self, step: &StepDef, lister: Owner) {
        let owner = owner_of(step);
        match self.insert(Space::Type, step.info.key, lister, Handler::Absent) {
            Some(first) if first.key == lister.key => {
                fail(&["Step '", owner.name, "' is listed twice in ", lister.kind, " '", lister.name, "'"])
            }
            Some(first) => fail(&[
                "Step '", owner.name, "' comes into flow '", self.flow, "' twice: ", first.kind, " '", first.name, "' and ",
                lister.kind, " '", lister.name, "' both list it. Leave it in one of them: each may still go to it",
            ]),
            None => self.add_ids(step),
        }
        self.add_tools(&step.body, owner, if step.info.input.is_some() { Handler::Guarded } else { Handler::Anyone });
        if let Some((form, _)) = step.form {
            self.add_form(form);
        }
        each!(set in step.includes => {
            let owner = Owner::new("tool set", set.name, set.key);
            if self.insert(Space::Type, set.key, owner, Handler::Absent).is_none() {
                self.add_tools(&set.body, owner, Handler::Anyone);
            }
        });
    }

    /// State is there to be shared, so several sets may list it.
    #[track_caller]
    const fn add_state(&mut self, state: &StepDef, lister: Owner) {
        if self
            .insert(Space::Type, state.info.key, lister, Handler::Absent)
            .is_none()
        {
            self.add_ids(state);
        }
    }

    #[track_caller]
    const fn add_ids(&mut self, step: &StepDef) {
        self.add_id(step.info.id, owner_of(step));
        each!(alias in step.info.aliases => { self.add_id(*alias, owner_of(step)) });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn add_id(&mut self, id: Name, owner: Owner) {
        if let Some(first) = self.insert(Space::StepId, id.hash, owner, Handler::Absent) {
            fail(&[
                "Duplicate step id '", id.text, "' in flow '", self.flow, "': '", first.name, "' and '", owner.name,
                "' both have it as id or alias. Give one another with #[", owner.kind, "(id = \"..\")]",
            ]);
        }
    }

    /// Several steps may fill one form.
    #[track_caller]
    #[rustfmt::skip]
    const fn add_form(&mut self, form: &FormInfo) {
        let owner = Owner::new("form", form.type_name, form.key);
        if let Some(first) = self.get(Space::Tool, form.tool.hash) && first.owner.key != form.key {
            self.duplicate(form.tool, first.owner, owner, true);
        }
        self.insert(Space::Tool, form.tool.hash, owner, Handler::Form);
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn add_tools(&mut self, body: &ImplInfo, owner: Owner, handler: Handler) {
        self.add_handlers(body, owner);
        each!(method in body.methods => {
            if let (MethodRole::Defines { .. }, [tool]) = (&method.role, method.tools) {
                if let Some(first) = self.get(Space::Tool, tool.hash) {
                    self.duplicate(*tool, first.owner, owner, matches!(first.handler, Handler::Form));
                }
                self.insert(Space::Tool, tool.hash, owner, if method.handler.is_some() { handler } else { Handler::Absent });
            }
        });
    }

    /// Several steps may handle one signal.
    #[track_caller]
    #[rustfmt::skip]
    const fn add_handlers(&mut self, body: &ImplInfo, owner: Owner) {
        each!(handler in body.handlers => {
            let signal = handler.signal;
            match self.insert(Space::SignalType, signal.key, owner, Handler::Anyone) {
                Some(first) if first.key == owner.key => fail(&[
                    "Signal '", signal.type_name, "' has two #[on_signal] methods in ", owner.kind, " '", owner.name, "'. Keep one",
                ]),
                Some(_) => {}
                None => {
                    self.add_signal_id(signal.id, signal);
                    each!(alias in signal.aliases => { self.add_signal_id(*alias, signal) });
                }
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn add_signal_id(&mut self, id: Name, signal: &SignalInfo) {
        let owner = Owner::new("signal", signal.type_name, signal.key);
        if let Some(first) = self.insert(Space::SignalId, id.hash, owner, Handler::Absent) {
            fail(&[
                "Duplicate signal id '", id.text, "' in flow '", self.flow, "': '", first.name, "' and '", owner.name,
                "' both have it as id or alias. Give one another with #[signal(id = \"..\")]",
            ]);
        }
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn duplicate(&self, tool: Name, first: Owner, second: Owner, has_form: bool) -> ! {
        let fix = match has_form {
            true => ["#[form(tool = \"", "..", "\")] on the form"],
            false => ["#[tool(handles = \"", tool.text, "\")] on one"],
        };
        fail(&[
            "Duplicate tool '", tool.text, "' registered in flow '", self.flow, "': ", first.kind, " '", first.name,
            "' and ", second.kind, " '", second.name, "' both define it. Rename one, or write ", fix[0], fix[1], fix[2],
        ])
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn check_names(&self, body: &ImplInfo, owner: Owner) {
        each!(method in body.methods => {
            each!(tool in method.tools => { self.tool(*tool, owner); });
            self.check_targets(method.targets, owner);
        });
        self.check_targets(body.targets, owner);
        each!(signal in body.scheduled => {
            if self.get(Space::SignalType, signal.key).is_none() {
                fail(&[
                    "Nothing in flow '", self.flow, "' handles signal '", signal.type_name, "', which ", owner.kind, " '", owner.name,
                    "' schedules. Add an #[on_signal] method for it to a step or to the flow",
                ]);
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn check_targets(&self, targets: &[Target], owner: Owner) {
        each!(target in targets => {
            if self.get(Space::Type, target.info.key).is_none() {
                let (kind, list) = if target.info.is_step { ("step", "steps") } else { ("state", "state") };
                fail(&[
                    "Flow '", self.flow, "' does not list ", kind, " '", target.info.id.text, "', which ", owner.kind, " '", owner.name,
                    match target.edge { Edge::Use => "' uses", Edge::Detour => "' takes a detour to",
                        Edge::FollowUp => "' follows up with", _ => "' goes to or runs" },
                    ". Add it to #[flow(", list, "(..))]", if target.info.is_step { "" } else { ", or include the step set that has it" },
                ]);
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn tool(&self, tool: Name, user: Owner) -> Entry {
        match self.get(Space::Tool, tool.hash) {
            Some(Entry { handler: Handler::Form, owner, .. }) => fail(&[
                "Tool '", tool.text, "' fills form '", owner.name, "', so ", user.kind, " '", user.name,
                "' cannot offer or handle it. Go to the form's step, and judge its values in `check_field`",
            ]),
            Some(entry) => entry,
            None => fail(&[
                "Flow '", self.flow, "' has no tool '", tool.text, "', which ", user.kind, " '", user.name,
                "' names. Define it with #[tool] in the flow or in one of its steps",
            ]),
        }
    }

    #[track_caller]
    const fn check_exposed(&self, step: &StepDef) {
        each!(tool in step.info.use_tools => { self.check_handled(*tool, step) });
        self.check_groups(&step.body, step);
        each!(set in step.includes => { self.check_groups(&set.body, step) });
    }

    /// A group takes only a response that calls all of its tools, so each still needs a handler.
    #[track_caller]
    const fn check_groups(&self, body: &ImplInfo, step: &StepDef) {
        each!(method in body.methods => {
            if let MethodRole::Group = method.role {
                each!(tool in method.tools => { self.check_handled(*tool, step) });
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn check_handled(&self, tool: Name, step: &StepDef) {
        let definition = self.tool(tool, owner_of(step));
        let mut handled = matches!(definition.handler, Handler::Anyone) || handles(&step.body, tool);
        each!(set in step.includes => { handled = handled || handles(&set.body, tool) });
        if !handled && matches!(definition.handler, Handler::Guarded) {
            fail(&[
                "Step '", step.info.type_name, "' of flow '", self.flow, "' exposes tool '", tool.text, "', which would run step '",
                definition.owner.name, "' without its input. Go to that step, or move the tool to a #[tool_set]",
            ]);
        }
        if !handled {
            fail(&[
                "Step '", step.info.type_name, "' of flow '", self.flow, "' exposes tool '", tool.text,
                "', which has no handler. Give its definition a body, or add a #[tool(handles = \"", tool.text,
                "\")] method to the step",
            ]);
        }
    }
}

const fn handles(body: &ImplInfo, tool: Name) -> bool {
    each!(method in body.methods => {
        if let [only] = method.tools && only.hash == tool.hash && method.handler.is_some() {
            return true;
        }
    });
    false
}
