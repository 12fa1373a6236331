//! `run_steps`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use picoflow::prelude::*;
use picoflow::{CancelToken, ErrorCode, Limits, Usage};
use picoflow_testkit::{Conversation, MockModel, Outcome};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::time::{Instant, sleep};

use crate::support::*;

/// What the test has the owner run.
struct Plan(Arc<dyn Fn() -> Parallel + Send + Sync>);

#[step(memory = "shared")]
struct Owner {
    label: String,
}

#[step]
impl LogicStep for Owner {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        self.label = "owner".into();
        let results = self.run_steps(cx, cx.service::<Plan>()?.0()).await?;
        let line = |result: &picoflow::BranchResult| match result.text() {
            Ok(text) => format!("{}={text}", result.key()),
            Err(error) => format!("{}!{}", result.key(), error.code()),
        };
        Ok(direct(
            results.iter().map(line).collect::<Vec<_>>().join(" "),
        ))
    }
}

#[step]
#[derive(Debug, PartialEq)]
struct Worker {
    delay: u64,
    #[reduce(sum)]
    total: u32,
    #[reduce(append)]
    keys: Vec<String>,
    #[reduce(merge)]
    lengths: BTreeMap<String, usize>,
    #[reduce(with = longest)]
    longest: String,
    left: Option<String>,
    right: Option<String>,
}

fn longest(total: &mut String, _before: &String, after: &String) {
    if after.len() > total.len() {
        total.clone_from(after);
    }
}

#[step]
impl LogicStep for Worker {
    fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, "on_exit");
        Ok(())
    }

    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        sleep(Duration::from_millis(self.delay)).await;
        let key = cx.branch_key().ok_or("not a branch")?.to_owned();
        self.total += 1;
        self.keys.push(key.clone());
        self.lengths.insert(key.clone(), key.len());
        self.longest.clone_from(&key);
        cx.state_mut::<Bystander>()?.was_touched = true;
        cx.warn(&key);
        match key.split('-').next() {
            Some("left") => self.left = Some(key),
            Some("right") => self.right = Some(key),
            Some("fail") => return Err(key.into()),
            Some("nest") => {
                let inner = ["x", "y"].map(branch::<Bystander>);
                self.run_steps(cx, Parallel::all_or_nothing().branches(inner))
                    .await?;
                return Ok(direct(cx.state::<Bystander>()?.runs.to_string()));
            }
            _ => {}
        }
        Ok(direct(self.total.to_string()))
    }
}

#[step]
struct Bystander {
    was_touched: bool,
    #[reduce(sum)]
    runs: u32,
}

#[step]
impl LogicStep for Bystander {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        self.runs += 1;
        Ok(direct(&cx.state::<Owner>()?.label))
    }
}

chat_step!(Ask(memory = "shared"));
flow_of!(Team: Owner, Worker, Bystander, Ask);

fn team(model: MockModel, plan: impl Fn() -> Parallel + Send + Sync + 'static) -> Conversation {
    let plan = Arc::new(plan);
    Conversation::new::<Team>(model).engine(move |builder| builder.service(Plan(plan.clone())))
}

fn workers(policy: fn() -> Parallel, keys: &'static [&'static str]) -> Conversation {
    team(MockModel::new(), move || {
        policy().branches(keys.iter().copied().map(branch::<Worker>))
    })
}

fn echo() -> MockModel {
    MockModel::new().rule(|request| Some(ModelResponse::new(lines(request.messages()).join("/"))))
}

#[tokio::test]
async fn reducers_add_each_change_to_the_value_at_the_fork_once() {
    let mut chat = workers(Parallel::all_or_nothing, &["a", "ccc", "bb"]);
    chat.open().await.assert_reply("a=1 ccc=1 bb=1");
    let worker = chat
        .open()
        .await
        .assert_reply("a=4 ccc=4 bb=4")
        .state::<Worker>();
    assert_eq!((worker.total, &*worker.longest), (6, "ccc"));
    assert_eq!(worker.keys, ["a", "ccc", "bb", "a", "ccc", "bb"]);
    assert_eq!(
        worker.lengths,
        BTreeMap::from([("a".into(), 1), ("bb".into(), 2), ("ccc".into(), 3)])
    );
}

#[tokio::test]
async fn only_changed_fields_of_a_branchs_own_step_are_published() {
    let plan = || {
        Parallel::all_or_nothing()
            .branches(["left", "right"].map(|key| branch(key).input(delayed(1))))
    };
    let outcome = team(MockModel::new(), plan).open().await;
    let worker = outcome.state::<Worker>();
    assert_eq!(
        (
            worker.left.as_deref(),
            worker.right.as_deref(),
            worker.delay
        ),
        (Some("left"), Some("right"), 0)
    );
    assert!(!outcome.state::<Bystander>().was_touched);
}

fn delayed(milliseconds: u64) -> impl FnOnce(&mut Worker) + Send {
    move |worker| worker.delay = milliseconds
}

#[tokio::test]
async fn two_writers_of_a_field_without_a_reducer_publish_nothing() {
    let outcome = workers(Parallel::keep_successes, &["left-1", "left-2"])
        .open()
        .await;
    outcome.assert_error(
        ErrorCode::BranchConflict,
        "'left-1' and 'left-2' both changed `left` of step 'Worker'",
    );
    assert_eq!(outcome.state::<Worker>(), Worker::default());
}

#[tokio::test]
async fn keys_are_unique_and_branches_have_a_limit() {
    workers(Parallel::keep_successes, &["a", "a"])
        .open()
        .await
        .assert_error(ErrorCode::BranchConflict, "the key 'a'");
    let limit = |builder: picoflow::EngineBuilder| builder.limits(Limits::default().branches(1));
    let outcome = workers(Parallel::keep_successes, &["a", "b"])
        .engine(limit)
        .open()
        .await;
    outcome.assert_error(ErrorCode::LimitExceeded, "Limits::branches");
}

#[tokio::test]
async fn the_caller_picks_what_a_failure_does() {
    let kept = workers(Parallel::keep_successes, &["a", "fail", "b"])
        .open()
        .await;
    assert_eq!(
        kept.assert_reply("a=1 fail!HOOK_FAILED b=1")
            .state::<Worker>()
            .keys,
        ["a", "b"]
    );

    let dropped = workers(Parallel::all_or_nothing, &["a", "fail-1", "fail-2"])
        .open()
        .await;
    assert_eq!(
        dropped
            .assert_error(ErrorCode::HookFailed, "fail-1")
            .state::<Worker>(),
        Worker::default()
    );
}

#[tokio::test]
async fn tokens_count_although_nothing_is_published() {
    let plan = || {
        Parallel::all_or_nothing()
            .branch(branch::<Ask>("ask"))
            .branch(branch::<Worker>("fail"))
    };
    let outcome = team(echo(), plan).say("Hi").await;
    assert_eq!(
        outcome
            .assert_error(ErrorCode::HookFailed, "fail")
            .session()
            .usage(),
        Usage::new(1, 1)
    );
}

#[tokio::test]
async fn each_branch_has_a_private_copy_of_the_history() {
    let plan = || {
        Parallel::all_or_nothing().branches(["a", "b"].map(|key| branch::<Ask>(key).message(key)))
    };
    let outcome = team(echo(), plan).say("Hi").await;
    assert_eq!(
        outcome
            .assert_reply("a=user: Hi/user: a b=user: Hi/user: b")
            .session()
            .messages_in("shared")
            .len(),
        2
    );
}

#[tokio::test]
async fn different_steps_run_together_and_branches_nest() {
    let plan = || {
        Parallel::all_or_nothing()
            .branch(branch::<Worker>("nest"))
            .branch(branch::<Bystander>("by"))
    };
    let outcome = team(MockModel::new(), plan).open().await;
    let levels = [
        (1, "Owner"),
        (2, "Worker"),
        (3, "Bystander"),
        (3, "Bystander"),
        (2, "Bystander"),
    ];
    assert_eq!(
        sequence(outcome.assert_reply("nest=2 by=owner").session()),
        levels
    );
    assert_eq!(
        outcome.state::<Bystander>().runs,
        1,
        "an inner join publishes only to its own branch"
    );
}

#[tokio::test(start_paused = true)]
async fn a_hundred_branches_take_the_time_of_one_unless_bounded() {
    for (bound, milliseconds) in [(100, 50), (10, 500)] {
        let plan = move || {
            Parallel::all_or_nothing()
                .branches((0..100).map(|n| branch::<Ask>(n.to_string())))
                .at_most(bound)
        };
        let model = echo().latency(Duration::from_millis(50));
        let started = Instant::now();
        team(model.clone(), plan).say("Hi").await;
        assert_eq!(
            (started.elapsed().as_millis(), model.requests().len()),
            (milliseconds, 100)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_exits_each_branch_and_publishes_nothing() {
    let plan = || {
        Parallel::keep_successes()
            .branch(branch("quick").input(delayed(1)))
            .branch(branch("slow").input(delayed(9000)))
    };
    let log = Log::default();
    let token = CancelToken::new();
    let mut chat = team(MockModel::new(), plan).engine(log.adder());
    let cancel = async {
        sleep(Duration::from_secs(1)).await;
        token.cancel();
    };
    let (outcome, ()) = tokio::join!(chat.send(|turn| turn.cancel_on(token.clone())), cancel);
    assert_eq!(
        outcome
            .assert_error(ErrorCode::Cancelled, "")
            .state::<Worker>(),
        Worker::default()
    );
    assert_eq!(log.take(), ["Worker.on_exit"; 2]);
}

/// All that a turn leaves behind, but for times and ids.
fn result_with(
    branches: Vec<(&'static str, u64)>,
    policy: fn() -> Parallel,
    bound: usize,
) -> String {
    let plan = move || {
        let branch = |(index, (kind, delay)): (usize, &(_, u64))| {
            branch(format!("{kind}-{index}")).input(delayed(*delay))
        };
        policy()
            .branches(branches.iter().enumerate().map(branch))
            .at_most(bound)
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let outcome: Outcome = runtime.block_on(async { team(MockModel::new(), plan).open().await });
    let transcript = outcome.to_string();
    if let Some(code) = [ErrorCode::HookFailed, ErrorCode::BranchConflict]
        .into_iter()
        .find(|code| transcript.contains(&format!("error: {code}")))
    {
        outcome.assert_error(code, "");
    }
    let session = outcome.session();
    format!(
        "{transcript} {:?} {:?} {:?}",
        outcome.state::<Worker>(),
        sequence(session),
        texts(session.warnings())
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_outcome_never_depends_on_the_order_of_finishing(
        branches in prop::collection::vec((prop::sample::select(&["a", "bbbbbb", "left", "right", "fail", "nest"][..]), 0..50u64), 1..7),
        keeps_successes: bool,
        bound in 1..8usize,
    ) {
        let policy = if keeps_successes { Parallel::keep_successes } else { Parallel::all_or_nothing };
        let in_order = branches.iter().map(|(kind, _)| (*kind, 0)).collect();
        prop_assert_eq!(result_with(branches, policy, bound), result_with(in_order, policy, 1));
    }
}

#[tokio::test]
async fn a_sum_that_does_not_fit_is_a_conflict() {
    #[step]
    struct Seats {
        #[reduce(sum)]
        taken: u8,
    }

    #[step]
    impl LogicStep for Seats {
        fn run(&mut self, _cx: &mut Cx) -> Result<Route> {
            self.taken += 200;
            Ok(direct("Taken"))
        }
    }

    flow_of!(Hall: Owner, Seats);
    let plan = || Parallel::all_or_nothing().branches(["a", "b"].map(branch::<Seats>));
    let mut chat = Conversation::new::<Hall>(MockModel::new())
        .engine(move |engine| engine.service(Plan(Arc::new(plan))));
    chat.say("Go").await.assert_error(
        ErrorCode::BranchConflict,
        "merged into `taken`: the sum does not fit `u8`",
    );
}
