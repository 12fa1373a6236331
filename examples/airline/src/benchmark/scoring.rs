//! A task as a scenario: the database must end right, and its outputs must be said.

use picoflow::Result;
use picoflow::journal::Fact;
use picoflow_testkit::eval::{Played, Scenario, User};

use super::Benchmark;
use crate::domain::Db;

pub(super) fn scenario_name(task: u32) -> String {
    format!("task {task}")
}

impl Benchmark {
    /// With a model as the user.
    pub fn live_scenario(&self, id: u32) -> Result<Scenario> {
        let task = self
            .tasks
            .get(&id)
            .ok_or(format!("there is no task {id}"))?;
        Ok(self.scenario(id, User::with_goal(&task.instruction)))
    }

    pub(super) fn scenario(&self, id: u32, user: User) -> Scenario {
        let task = &self.tasks[&id];
        let mut expected = self.database.clone();
        for write in task.writes() {
            // A write that is rejected changes nothing, in a solution as in a conversation.
            expected.apply(write).ok();
        }
        let is_right = move |played: &Played| {
            let db = played.service::<Db>()?.lock();
            match db.differences(&expected).join(", ") {
                ids if ids.is_empty() => Ok(true),
                ids => Err(format!("it differs in {ids}").into()),
            }
        };
        let mut scenario =
            Scenario::new(scenario_name(id), user).check("the database is right", is_right);
        for output in task.outputs.clone() {
            let name = format!("{output} was said");
            scenario = scenario.check(name, move |played| Ok(was_said(played, &output)));
        }
        scenario
    }
}

/// Unlike `Scenario::says`, it finds 1000 in "$1,000", and not in the JSON of an approval.
fn was_said(played: &Played, output: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(',', "");
    played.entries().iter().any(|entry| match entry.fact() {
        Fact::Replied {
            approval: Some(_), ..
        } => false,
        Fact::Replied { text, .. } | Fact::Remarked { text, .. } => {
            plain(text).contains(&plain(output))
        }
        _ => false,
    })
}
