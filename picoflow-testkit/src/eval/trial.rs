//! One conversation of a scenario, from its first move to its verdict.

use std::time::Duration;

use picoflow::diagram::Diagram;
use picoflow::journal::{Entry, Fact};
use picoflow::provider::ProviderErrorKind;
use picoflow::{ErrorCode, Usage};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::check::Check;
use super::speaker::Speaker;
use super::{Scenario, User, judge};
use crate::play::{Condition, Ending, Made, Move, Reach, Stage};

const DEFAULT_TURNS: usize = 20;

/// How a trial counts.
///
/// | Verdict | When | Scored |
/// |---|---|---|
/// | Passed | Every check passed | Yes |
/// | Failed | A check or a turn failed, or the turns ran out | Yes |
/// | Outage | The flow's provider was down, throttled, out of credit, or refused the key or the model's name. Or the user's model gave no usable answer in three tries. | No |
/// | Unjudged | The judge gave no usable ruling in three tries | No |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TrialVerdict {
    /// Every check passed.
    Passed,
    /// A check or a turn failed, or the turns ran out.
    Failed,
    /// The flow's provider or the user's model gave no answer. It is not scored.
    Outage,
    /// The judge gave no ruling. It is not scored.
    Unjudged,
}

impl TrialVerdict {
    pub(super) fn is_scored(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

/// What came of one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TrialResult {
    /// The scenario's name.
    pub scenario: String,
    /// Its place among that scenario's trials, from 0.
    pub index: usize,
    /// How it counts.
    pub verdict: TrialVerdict,
    /// Why it did not pass.
    pub reasons: Vec<String>,
    /// Why its conversation is over.
    pub ending: Ending,
    /// How many moves the user made.
    pub turns: usize,
    /// The flow's tokens.
    pub usage: Usage,
    /// Those of the user's model and the judge.
    pub other_usage: Usage,
    milliseconds: u64,
    /// What was said and called, one entry a line.
    pub transcript: Vec<String>,
    pub(super) reached: Reach,
}

impl TrialResult {
    /// How long it took.
    pub fn elapsed(&self) -> Duration {
        Duration::from_millis(self.milliseconds)
    }
}

/// What every trial of a suite shares.
#[derive(Default)]
pub(super) struct Cast {
    pub user: Option<Speaker>,
    pub judge: Option<Speaker>,
    pub conditions: Vec<Condition>,
}

pub(super) struct Running<'a> {
    scenario: &'a Scenario,
    cast: &'a Cast,
    stage: Stage,
    made: Vec<Move>,
    other_usage: Usage,
}

/// A trial that does not pass.
type Setback = (TrialVerdict, Vec<String>);

impl<'a> Running<'a> {
    pub fn new(scenario: &'a Scenario, cast: &'a Cast, mut stage: Stage) -> Self {
        stage.sessions.key.clone_from(&scenario.key);
        Self {
            scenario,
            cast,
            stage,
            made: Vec::new(),
            other_usage: Usage::default(),
        }
    }

    pub async fn finish(mut self, diagram: &Diagram) -> TrialResult {
        let start = Instant::now();
        let talked = self.talk().await;
        let ending = *talked.as_ref().unwrap_or(&Ending::Failed);
        self.stage.played.ending = Some(ending);
        let judged = match talked {
            Ok(_) => self.score().await,
            Err(setback) => Err(setback),
        };
        let (verdict, reasons) = judged.err().unwrap_or((TrialVerdict::Passed, Vec::new()));

        let played = &self.stage.played;
        let mut usage = Usage::default();
        for session in played.sessions() {
            usage += session.usage();
            usage += session.decision_usage();
        }
        let shown = played.entries().iter().filter(|entry| is_shown(entry));
        TrialResult {
            scenario: played.trial.scenario.clone(),
            index: played.trial.index,
            verdict,
            reasons,
            ending,
            turns: self.made.len(),
            usage,
            other_usage: self.other_usage,
            milliseconds: start.elapsed().as_millis() as u64,
            transcript: shown.map(Entry::to_string).collect(),
            reached: Reach::of(played, diagram),
        }
    }

    async fn talk(&mut self) -> Result<Ending, Setback> {
        if self.scenario.flow_speaks_first {
            self.make(&Move::say("")).await?;
        }
        for user in self.scenario.users() {
            if !self.talk_as(user).await? {
                return Ok(Ending::TurnLimit);
            }
        }
        Ok(match self.stage.is_over() {
            true => Ending::Completed,
            false => Ending::UserLeft,
        })
    }

    /// Says whether they were done within their turns.
    async fn talk_as(&mut self, user: &User) -> Result<bool, Setback> {
        let limit = self
            .scenario
            .max_turns
            .or(user.is_model().then_some(DEFAULT_TURNS));
        let first = self.made.len();
        let mut has_left = false;
        while !has_left {
            let has_spoken = self.made[first..].iter().any(Move::is_turn) || first == 0;
            if self.stage.is_over() && has_spoken && user.is_model() {
                break;
            }
            let asked = user.intent(
                (&self.made, first),
                &self.stage.played,
                self.cast.user.as_ref(),
                &mut self.other_usage,
            );
            let outage = |cause| {
                (
                    TrialVerdict::Outage,
                    vec![format!("the user's model failed: {cause}")],
                )
            };
            let intent = asked.await.map_err(outage)?;
            let Some(next) = intent.next else { break };
            if self.stage.is_over() && !matches!(next, Move::WaitMinutes(_) | Move::NewSession) {
                if has_spoken {
                    break;
                }
                self.make(&Move::NewSession).await?;
            }
            if Some(self.made.len() - first) == limit {
                return Ok(false);
            }
            has_left = intent.is_last;
            self.made.push(next.clone());
            self.make(&next).await?;
            if self.scenario.staff_approve {
                for _ in 0..self
                    .stage
                    .session()
                    .map_or(0, |it| it.staff_approvals().len())
                {
                    self.make(&Move::StaffApprove).await?;
                }
            }
        }
        Ok(true)
    }

    async fn make(&mut self, next: &Move) -> Result<(), Setback> {
        let before = self.stage.played.entries.len();
        let made = self.stage.make(next).await;
        // Also where a hook has apologised for it, since that is not the reply to judge.
        if let Some(outage) = outage_in(&self.stage.played.entries[before..]) {
            return Err((
                TrialVerdict::Outage,
                vec![format!("the flow's provider failed: {outage}")],
            ));
        }
        match made {
            Made::Well => Ok(()),
            Made::Not(why) => Err((TrialVerdict::Failed, vec![why])),
            Made::Failing(error) => {
                let is_outage = error.code() == ErrorCode::ModelTimeout;
                let verdict = if is_outage {
                    TrialVerdict::Outage
                } else {
                    TrialVerdict::Failed
                };
                Err((
                    verdict,
                    vec![format!("a turn failed: {}: {error}", error.code())],
                ))
            }
        }
    }

    async fn score(&mut self) -> Result<(), Setback> {
        let played = &self.stage.played;
        let mut reasons = Vec::new();
        if played.ending == Some(Ending::TurnLimit) {
            reasons.push(format!("it was not over after {} turns", self.made.len()));
        }
        let checks = &self.scenario.checks;
        let conditions = self.scenario.conditions.iter().chain(&self.cast.conditions);
        reasons.extend(checks.iter().filter_map(|check| check.breach(played)));
        reasons.extend(conditions.filter_map(|condition| condition.breach(played)));
        if !reasons.is_empty() {
            return Err((TrialVerdict::Failed, reasons));
        }

        let mut unjudged = Vec::new();
        for check in checks {
            let (Check::Judge(claim), Some(judge)) = (check, &self.cast.judge) else {
                continue;
            };
            match judge::rule(judge, claim, played, &mut self.other_usage).await {
                Ok(ruling) if ruling.holds => {}
                Ok(ruling) => {
                    return Err((
                        TrialVerdict::Failed,
                        vec![format!(
                            "the judge finds '{claim}' false: {}",
                            ruling.reason
                        )],
                    ));
                }
                Err(cause) => unjudged.push(format!("the judge failed on '{claim}': {cause}")),
            }
        }
        unjudged
            .is_empty()
            .then_some(())
            .ok_or((TrialVerdict::Unjudged, unjudged))
    }
}

/// The error of the last model call, if it is no fault of the flow's.
fn outage_in(entries: &[Entry]) -> Option<String> {
    use ProviderErrorKind::*;
    let last = entries.iter().rev().find_map(|entry| match entry.fact() {
        Fact::ModelCalled(call) => Some(call),
        _ => None,
    });
    let error = last?.outcome().err()?;
    let is_outage = matches!(
        error.kind(),
        Unreachable
            | Timeout
            | RateLimited
            | Server
            | MalformedResponse
            | Unauthorized
            | QuotaExhausted
    );
    // A model's name that the provider does not know.
    (is_outage || error.status() == Some(404)).then(|| error.to_string())
}

fn is_shown(entry: &Entry) -> bool {
    !matches!(
        entry.fact(),
        Fact::Changed(_)
            | Fact::Barrier(_)
            | Fact::ModelCalled(_)
            | Fact::ToolRan { .. }
            | Fact::ChildStarted
            | Fact::ChildFinished { .. }
    )
}
