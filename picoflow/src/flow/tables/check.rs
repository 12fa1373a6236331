//! The checks across a flow's steps. They run during constant evaluation, so a failure is a compile
//! error. A hash table keeps them linear: comparing all pairs is too slow for a large flow.

use super::const_panic::fail;
use super::{Edge, FlowDef, ImplInfo, MethodRole, Name, StepDef, Target};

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

#[derive(Clone, Copy)]
struct Owner {
    kind: &'static str,
    name: &'static str,
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u64,
    owner: Owner,
    has_handler: bool,
}

/// Keeps equal names of different kinds apart in the one table.
#[derive(Clone, Copy)]
enum Space {
    Type,
    StepId,
    Tool,
}

struct Table<const SIZE: usize> {
    flow: &'static str,
    entries: [Option<Entry>; SIZE],
}

/// A size at which the table is at most half full.
pub const fn table_size(flow: &FlowDef) -> usize {
    let mut names = 1 + flow.body.methods.len();
    each!(step in flow.info.steps => {
        names += 2 + step.info.aliases.len() + step.body.methods.len();
        each!(set in step.includes => { names += 1 + set.body.methods.len() });
    });
    2 * names
}

#[track_caller]
pub const fn check_flow<const SIZE: usize>(flow: &FlowDef) {
    let mut table = Table::<SIZE> {
        flow: flow.info.id,
        entries: [None; SIZE],
    };
    let flow_owner = Owner {
        kind: "flow",
        name: flow.info.id,
    };
    if flow.info.steps.is_empty() {
        fail(&[
            "Flow '",
            flow.info.id,
            "' has no steps. List them with #[flow(steps(..))]",
        ]);
    }
    each!(step in flow.info.steps => { table.add_step(step) });
    table.add_tools(&flow.body, flow_owner);

    table.check_names(&flow.body, flow_owner);
    each!(step in flow.info.steps => {
        table.check_names(&step.body, owner_of(step));
        each!(set in step.includes => { table.check_names(&set.body, Owner { kind: "tool set", name: set.name }) });
        table.check_exposed(step);
    });
}

const fn owner_of(step: &StepDef) -> Owner {
    Owner {
        kind: "step",
        name: step.info.type_name,
    }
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
        has_handler: bool,
    ) -> Option<Owner> {
        let hash = hash.rotate_left(space as u32);
        match self.entries[self.position(hash)].replace(Entry {
            hash,
            owner,
            has_handler,
        }) {
            Some(earlier) => Some(earlier.owner),
            None => None,
        }
    }

    #[track_caller]
    const fn add_step(&mut self, step: &StepDef) {
        let owner = owner_of(step);
        if self
            .insert(Space::Type, step.info.key, owner, false)
            .is_some()
        {
            fail(&[
                "Step '",
                owner.name,
                "' is listed twice in flow '",
                self.flow,
                "'",
            ]);
        }
        self.add_step_id(step.info.id, owner);
        each!(alias in step.info.aliases => { self.add_step_id(*alias, owner) });
        self.add_tools(&step.body, owner);
        each!(set in step.includes => {
            let owner = Owner { kind: "tool set", name: set.name };
            if self.insert(Space::Type, set.key, owner, false).is_none() {
                self.add_tools(&set.body, owner);
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn add_step_id(&mut self, id: Name, owner: Owner) {
        if let Some(first) = self.insert(Space::StepId, id.hash, owner, false) {
            fail(&[
                "Duplicate step id '", id.text, "' in flow '", self.flow, "': steps '", first.name, "' and '", owner.name,
                "' both have it as id or alias. Give one another with #[step(id = \"..\")]",
            ]);
        }
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn add_tools(&mut self, body: &ImplInfo, owner: Owner) {
        each!(method in body.methods => {
            if let (MethodRole::Defines { .. }, [tool]) = (&method.role, method.tools)
                && let Some(first) = self.insert(Space::Tool, tool.hash, owner, method.handler.is_some())
            {
                fail(&[
                    "Duplicate tool '", tool.text, "' registered in flow '", self.flow, "': ", first.kind, " '", first.name,
                    "' and ", owner.kind, " '", owner.name, "' both define it. Rename one, or write #[tool(handles = \"",
                    tool.text, "\")] on one",
                ]);
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn check_names(&self, body: &ImplInfo, owner: Owner) {
        each!(method in body.methods => {
            each!(tool in method.tools => { self.tool(*tool, owner); });
            self.check_targets(method.targets, owner);
        });
        self.check_targets(body.targets, owner);
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn check_targets(&self, targets: &[Target], owner: Owner) {
        each!(target in targets => {
            if self.get(Space::Type, target.key).is_none() {
                fail(&[
                    "Flow '", self.flow, "' does not list step '", target.id, "', which ", owner.kind, " '", owner.name,
                    if matches!(target.edge, Edge::Use) { "' uses" } else { "' goes to or runs" },
                    ". Add it to #[flow(steps(..))]",
                ]);
            }
        });
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn tool(&self, tool: Name, user: Owner) -> Entry {
        match self.get(Space::Tool, tool.hash) {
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
        let mut handled = self.tool(tool, owner_of(step)).has_handler || handles(&step.body, tool);
        each!(set in step.includes => { handled = handled || handles(&set.body, tool) });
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
