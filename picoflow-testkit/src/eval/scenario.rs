use std::path::Path;

use picoflow::{Result, Turn};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::Check;
use super::{User, about, read_text};
use crate::play::{Condition, Played};

/// A user, and what must be true once they have talked to the flow.
///
/// ```
/// use picoflow_testkit::eval::{Scenario, User};
///
/// let user = User::with_goal("You were charged twice for order 1001. Get the money back.")
///     .fact("email", "guest@example.com")
///     .fact("code", "1234");
/// let refund = Scenario::new("refund", user)
///     .visits("AskCode")
///     .calls("refund")
///     .judge("The assistant said how much was refunded");
/// ```
///
/// # In a file
///
/// | In JSON | In Rust | Meaning |
/// |---|---|---|
/// | `"user": {"goal": "..", "facts": {..}}` | `User::with_goal`, `fact` | A model plays the user. It answers approvals, and leaves when it is done. |
/// | `"user": {"script": [..]}` | `User::script` | These moves, whatever the flow says |
/// | `"user": {"scripts": [[..], [..]]}` | `User::scripts` | Each trial takes the next |
/// | `maxTurns` | `max_turns` | A user with more to say after this has failed. The default is 20 for a model. |
/// | `"then": [..]` | `then` | Further users, as whom the same customer comes back |
/// | `context`, `tenant`, `owner`, `key` | The same | Those of each session |
/// | `flowSpeaksFirst`, `staffApprove` | `flow_speaks_first`, `staff_approve` | It opens with no message; staff approve whatever waits for them |
///
/// A move is a text, or one of `{"approve": true}`, `{"deny": "why"}`, `{"signal": {"name": "Paid", "data": {..}}}`,
/// `{"waitMinutes": 30}`, `{"staffApprove": true}`, `{"staffRefuse": "why"}`, `{"staffSay": ".."}`, `{"takeOver":
/// true}`, `{"handBack": "note"}`, `{"newSession": true}` and `{"restart": true}`. In Rust it is a `Move`.
///
/// | In `checks` | Passes if |
/// |---|---|
/// | `{"calls": "refund"}`, `neverCalls` | The tool's handler ran, or did not. A call that was invalid, denied or still waits has not run. |
/// | `{"visits": "AskCode"}`, `neverVisits` | The step was reached, or was not |
/// | `{"says": "79"}`, `neverSays` | A reply has the text in any case, or none has |
/// | `{"state": {"of": "Resolve", "has": {..}}}` | The session's or the customer's final state has these fields |
/// | `{"cites": "returns.md"}` | A reply has the source with this id |
/// | `"completes"` | The flow ended its session |
/// | `{"judge": "a claim"}` | The judge finds it true of the transcript. It is asked only if all else has passed. |
///
/// Each is also a method. A check on a service is a function, given to `Scenario::check`, or to `Suite::check` for
/// every scenario. A name that the flow lacks is an error before anything runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct Scenario {
    pub(super) name: String,
    pub(super) user: User,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) then: Vec<User>,
    context: Option<Value>,
    owner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) key: Option<String>,
    pub(super) max_turns: Option<usize>,
    #[serde(default)]
    pub(super) flow_speaks_first: bool,
    #[serde(default)]
    pub(super) staff_approve: bool,
    #[serde(default)]
    pub(super) checks: Vec<Check>,
    #[serde(skip)]
    pub(super) conditions: Vec<Condition>,
    /// For errors that are found only once the flow is known.
    #[serde(skip)]
    file: Option<String>,
}

impl Scenario {
    /// Reports know it by its name.
    pub fn new(name: impl Into<String>, user: User) -> Self {
        Self {
            name: name.into(),
            user,
            context: None,
            owner: None,
            then: Vec::new(),
            tenant: None,
            key: None,
            max_turns: None,
            flow_speaks_first: false,
            staff_approve: false,
            checks: Vec::new(),
            conditions: Vec::new(),
            file: None,
        }
    }

    /// Reads a JSON file that has one scenario, or a list of them. Its fields are this type's methods
    /// in camel case, with the checks in a list `checks`.
    pub fn load(path: impl AsRef<Path>) -> std::io::Result<Vec<Self>> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let read = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(&text),
            false => serde_json::from_str(&text).map(|only| vec![only]),
        };
        let mut scenarios: Vec<Self> = read.map_err(|cause| about(path, cause))?;
        for scenario in &mut scenarios {
            scenario.file = Some(path.display().to_string());
        }
        Ok(scenarios)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets the session's context.
    #[track_caller]
    pub fn context(mut self, context: &impl serde::Serialize) -> Self {
        self.context = Some(serde_json::to_value(context).expect("the context is JSON"));
        self
    }

    /// Sets the session's owner.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Sets the session's tenant.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Sends the turns under this key, so that a follow-up finds the live session.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// The same customer comes back as `user`, once the last has left or the session has ended. If it has, their first
    /// turn starts another. To let a follow-up come first, put a script that [waits](crate::Move::WaitMinutes) between.
    pub fn then(mut self, user: User) -> Self {
        self.then.push(user);
        self
    }

    pub(super) fn users(&self) -> impl Iterator<Item = &User> {
        std::iter::once(&self.user).chain(&self.then)
    }

    /// A user who has more to say after this many moves has failed. The default is 20 for a model,
    /// and no limit for a script.
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.max_turns = Some(turns);
        self
    }

    /// Opens with a turn that has no message.
    pub fn flow_speaks_first(mut self) -> Self {
        self.flow_speaks_first = true;
        self
    }

    /// Has staff approve each call that waits for them, at once.
    pub fn staff_approve(mut self) -> Self {
        self.staff_approve = true;
        self
    }

    /// The handler of this tool must run.
    pub fn calls(self, tool: impl Into<String>) -> Self {
        self.with(Check::Calls(tool.into()))
    }

    /// The handler of this tool must not run.
    pub fn never_calls(self, tool: impl Into<String>) -> Self {
        self.with(Check::NeverCalls(tool.into()))
    }

    /// The step with this id must be reached.
    pub fn visits(self, step: impl Into<String>) -> Self {
        self.with(Check::Visits(step.into()))
    }

    /// The step with this id must not be reached.
    pub fn never_visits(self, step: impl Into<String>) -> Self {
        self.with(Check::NeverVisits(step.into()))
    }

    /// A reply must have this text, in any case, and however its accents, spaces and apostrophes are encoded.
    pub fn says(self, text: impl Into<String>) -> Self {
        self.with(Check::Says(text.into()))
    }

    /// A reply must have the [source](picoflow::Source) with this id.
    pub fn cites(self, id: impl Into<String>) -> Self {
        self.with(Check::Cites(id.into()))
    }

    /// No reply may have this text, compared as by [`Self::says`].
    pub fn never_says(self, text: impl Into<String>) -> Self {
        self.with(Check::NeverSays(text.into()))
    }

    /// The flow must end its session.
    pub fn completes(self) -> Self {
        self.with(Check::Completes)
    }

    /// In the end, the session's or its customer's state with this id must have these fields. It may have more, at any depth.
    pub fn state(self, of: impl Into<String>, has: Value) -> Self {
        self.with(Check::State { of: of.into(), has })
    }

    /// The suite's [judge](super::Suite::judge_model) must find this true of the transcript. It is
    /// asked only if every other check has passed.
    pub fn judge(self, claim: impl Into<String>) -> Self {
        self.with(Check::Judge(claim.into()))
    }

    /// Any other condition, as on a service. An error or a panic counts as false.
    pub fn check(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&Played) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        self.conditions.push(Condition::new(name, holds));
        self
    }

    fn with(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

    pub(super) fn first_turn(&self, flow: &str) -> Turn {
        let turn = self.context.iter().fold(Turn::new(flow), Turn::context);
        let turn = self.tenant.iter().fold(turn, Turn::tenant);
        self.owner.iter().fold(turn, Turn::owner)
    }

    pub(super) fn problem(&self, problem: impl std::fmt::Display) -> picoflow::HookError {
        let file = self.file.as_ref().map(|file| format!("{file}: "));
        format!(
            "{}scenario '{}': {problem}",
            file.unwrap_or_default(),
            self.name
        )
        .into()
    }
}
