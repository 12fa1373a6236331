use picoflow::{Limits, TransitionKind};

use super::*;

/// Which hook is to fail, as `Step.hook`.
#[derive(Clone, Default)]
struct Broken(std::sync::Arc<parking_lot::Mutex<&'static str>>);

fn note(cx: &Cx, hook: &str) -> Result<()> {
    log(cx, hook);
    match cx.service::<Broken>() {
        Ok(broken) if *broken.0.lock() == format!("{}.{hook}", cx.step_id()) => {
            Err("broken".into())
        }
        _ => Ok(()),
    }
}

#[state]
struct Plan {
    on_return: String,
}

fn route(name: &str) -> Route {
    match name {
        "" => stay(""),
        "detour A" => detour::<A>(),
        "detour B" => detour::<B>(),
        "detour C" => detour::<C>(),
        "detour Bounce" => detour::<Bounce>(),
        "go A" => go::<A>(),
        "go C" => go::<C>(),
        "back" => back(),
        "back verified" => back().with_tool_feedback("Verified."),
        "back all" => back().drop_detours(),
        "answer" => direct("Free").and_back(),
        "ask" => direct("Who?").and(detour::<B>()),
        "drop" => stay("Dropped").drop_detours(),
        "drop go C" => go::<C>().drop_detours(),
        "say" => direct("Again"),
        "finish" => finish("Over"),
        other => panic!("no route {other}"),
    }
}

macro_rules! steps {
    ($($name:ident),*) => {$(
        chat_step!($name {
            fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
                note(cx, "enter")
            }

            fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
                note(cx, "exit")
            }

            fn on_return(&mut self, cx: &mut Cx, from: &str) -> Result<Route> {
                note(cx, &format!("return from {from}"))?;
                Ok(route(&std::mem::take(&mut cx.state_mut::<Plan>()?.on_return)))
            }
        });
    )*};
}
steps!(A, B, C);

#[step]
struct Bounce;

#[step]
impl LogicStep for Bounce {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match cx.user_message().map(Message::text) {
            Some("loop") => detour::<A>(),
            _ => back(),
        })
    }
}

flow_with!(Desk(steps(A, B, C, Bounce), state(Plan)) {
    /// Takes a route, and sets what the next `on_return` takes.
    #[tool(everywhere)]
    async fn take(&self, cx: &mut Cx, now: String, then: Option<String>) -> Result<Route> {
        cx.state_mut::<Plan>()?.on_return = then.unwrap_or_default();
        if now == "child" {
            self.run_step::<Bounce>(cx, "Go").await?;
        }
        Ok(route(&now))
    }
});

trait Script {
    fn takes(self, now: &str) -> Self;
    fn takes_then(self, now: &str, then: &str) -> Self;
}

impl Script for MockModel {
    fn takes(self, now: &str) -> Self {
        self.calls("take", json!({ "now": now }))
    }

    fn takes_then(self, now: &str, then: &str) -> Self {
        self.calls("take", json!({ "now": now, "then": then }))
    }
}

/// A is suspended, and B has answered "Code?".
async fn in_detour(model: &MockModel, log: &Log) -> Conversation {
    let mut chat = chat_with::<Desk>(model, log);
    chat.say("Order")
        .await
        .assert_at::<B>()
        .assert_suspended(&["A"]);
    assert_eq!(log.take(), ["A.enter", "B.enter"]);
    chat
}

fn to_b() -> MockModel {
    MockModel::new().takes("detour B").says("Code?")
}

#[tokio::test]
async fn a_detour_sees_the_message_moves_within_and_tells_how_it_ended() {
    let (model, log) = (
        to_b()
            .takes("go C")
            .says("Sure?")
            .takes("back verified")
            .says("Which?"),
        Log::default(),
    );
    let mut chat = in_detour(&model, &log).await;
    assert_eq!(lines(model.requests()[1].messages()), ["user: Order"]);
    let within = chat.say("1234").await;
    within.assert_suspended(&["A"]);

    let done = chat.say("Yes, two boxes").await;
    done.assert_at::<A>()
        .assert_suspended(&[])
        .assert_reply("Which?");
    assert_eq!(
        log.take(),
        ["B.exit", "C.enter", "C.exit", "A.return from C"]
    );
    assert_eq!(
        last_request(&model)[2..],
        [
            "tool: The detour has ended, in step 'C' with take. Verified.",
            "user: Yes, two boxes"
        ]
    );
    let is_back = |event: &Event| {
        matches!(
            event,
            Event::Transition {
                kind: TransitionKind::Back,
                ..
            }
        )
    };
    assert!(done.events().iter().any(is_back));
}

#[tokio::test]
async fn after_a_reply_the_resumed_step_gets_the_question_and_the_answer_once() {
    let model = MockModel::new().takes("detour B").takes("answer");
    let same_turn = chat::<Desk>(&model).say("Cost?").await;
    let memory = memory_of(same_turn.assert_reply("Free").assert_at::<A>(), "A");
    assert_eq!([&memory[0], &memory[3]], ["user: Cost?", "assistant: Free"]);
    assert_eq!(memory.len(), 4);

    let model = to_b().takes("answer");
    let later = in_detour(&model, &Log::default()).await.say("Cost?").await;
    assert_eq!(
        memory_of(&later, "A")[3..],
        ["user: Cost?", "assistant: Free"]
    );
    assert_eq!(memory_of(&later, "B").last().unwrap(), "assistant: Free");
}

#[tokio::test]
async fn after_a_reply_the_move_of_on_return_is_followed_and_the_reply_stands() {
    for (then, at, completed) in [
        ("go C", "C", false),
        ("say", "A", false),
        ("finish", "A", true),
        ("detour C", "C", false),
    ] {
        let model = to_b().takes_then("answer", then);
        let outcome = in_detour(&model, &Log::default()).await.say("Cost?").await;
        assert_eq!(
            outcome.assert_reply("Free").session().current_step(),
            at,
            "{then}"
        );
        assert_eq!(outcome.reply().completed(), completed, "{then}");
        assert_eq!(
            memory_of(&outcome, at).last().unwrap(),
            "assistant: Free",
            "{then}"
        );
    }
}

#[tokio::test]
async fn on_return_can_reply_move_or_go_further_back() {
    let model = to_b().takes_then("back", "say");
    in_detour(&model, &Log::default())
        .await
        .say("1")
        .await
        .assert_reply("Again")
        .assert_at::<A>();

    let model = to_b().takes_then("back", "go C").says("In C");
    in_detour(&model, &Log::default())
        .await
        .say("1234")
        .await
        .assert_path(&["A", "C"]);
    assert_eq!(last_request(&model), ["user: Start"]);

    let (model, log) = (
        to_b()
            .takes("detour C")
            .takes_then("back", "back")
            .says("Home"),
        Log::default(),
    );
    in_detour(&model, &log)
        .await
        .say("1")
        .await
        .assert_path(&["C", "B", "A"])
        .assert_reply("Home");
    assert_eq!(
        log.take(),
        [
            "C.enter",
            "C.exit",
            "B.return from C",
            "B.exit",
            "A.return from B"
        ]
    );
}

#[tokio::test]
async fn a_reply_can_begin_a_detour() {
    let model = MockModel::new().takes("ask");
    let asked = chat::<Desk>(&model).say("Order").await;
    assert_eq!(
        memory_of(asked.assert_at::<B>().assert_suspended(&["A"]), "B"),
        ["assistant: Who?"]
    );
}

#[tokio::test]
async fn a_detour_with_no_model_comes_straight_back_and_the_message_stands_once() {
    let model = MockModel::new().takes("detour Bounce").says("Hello");
    let outcome = chat::<Desk>(&model).say("Hi").await;
    outcome.assert_path(&["Bounce", "A"]);
    assert_eq!(
        last_request(&model)
            .iter()
            .filter(|line| *line == "user: Hi")
            .count(),
        1
    );
}

#[tokio::test]
async fn a_detour_to_the_current_or_a_suspended_step_is_feedback() {
    for (route, feedback) in [
        ("detour B", "what you are doing now"),
        ("detour A", "already under way"),
    ] {
        let (model, log) = (to_b().takes(route).says("Code, please"), Log::default());
        in_detour(&model, &log)
            .await
            .say("Hm")
            .await
            .assert_stayed(feedback)
            .assert_suspended(&["A"]);
        assert_eq!(log.take(), [""; 0]);
    }
    let model = MockModel::new().takes("detour Bounce");
    chat::<Desk>(&model)
        .say("loop")
        .await
        .assert_error(ErrorCode::InvalidRoute, "current or suspended already");
}

#[tokio::test]
async fn dropped_steps_get_their_on_exit_innermost_first() {
    let cases: [(_, _, &[&str]); 4] = [
        ("drop", "C", &["B.exit", "A.exit"]),
        ("drop go C", "C", &["B.exit", "A.exit"]),
        ("go A", "A", &["C.exit", "B.exit", "A.exit", "A.enter"]),
        ("back all", "A", &["C.exit", "B.exit", "A.return from C"]),
    ];
    for (route, at, hooks) in cases {
        let (model, log) = (
            to_b().takes("detour C").takes(route).says("Ok"),
            Log::default(),
        );
        let outcome = in_detour(&model, &log).await.say("Stop").await;
        assert_eq!(outcome.assert_suspended(&[]).session().current_step(), at);
        assert_eq!(log.take()[1..], *hooks, "{route}");
    }
}

#[tokio::test]
async fn back_with_no_detour_from_a_child_or_past_the_limit_leaves_the_session_usable() {
    let model = MockModel::new()
        .takes("back")
        .takes("child")
        .takes("detour B")
        .takes("detour C")
        .takes("back")
        .says("Fine");
    let mut chat =
        chat::<Desk>(&model).engine(|builder| builder.limits(Limits::default().detours(1)));
    chat.say("1")
        .await
        .assert_error(ErrorCode::InvalidRoute, "no step is suspended")
        .assert_at::<A>();
    chat.say("2")
        .await
        .assert_error(ErrorCode::InvalidRoute, "Cannot go back from a child");
    chat.say("3")
        .await
        .assert_error(ErrorCode::LimitExceeded, "Limits::detours")
        .assert_at::<B>()
        .assert_suspended(&["A"]);
    chat.say("4").await.assert_reply("Fine").assert_at::<A>();
}

#[tokio::test]
async fn a_move_that_fails_leaves_the_stack_as_it_was() {
    let cases: [(_, _, _, &[&str]); 5] = [
        ("detour C", "", "C.enter", &[]),
        ("back", "", "B.exit", &[]),
        ("back", "", "A.return from B", &["B.enter"]),
        ("answer", "go C", "C.enter", &["B.enter"]),
        ("drop go C", "", "A.exit", &["B.enter"]),
    ];
    for (now, then, hook, owed) in cases {
        let (model, log) = (
            to_b().takes_then(now, then).says("Still here"),
            Log::default(),
        );
        let broken = Broken::default();
        let service = broken.clone();
        let mut chat =
            chat_with::<Desk>(&model, &log).engine(move |builder| builder.service(service.clone()));
        chat.say("Order").await;
        *broken.0.lock() = hook;
        let failed = chat.say("Go").await;
        failed
            .assert_error(ErrorCode::HookFailed, "broken")
            .assert_at::<B>()
            .assert_suspended(&["A"]);
        assert!(!memory_of(&failed, "A").concat().contains("Free"));
        *broken.0.lock() = "";
        log.take();
        chat.say("Hello?")
            .await
            .assert_reply("Still here")
            .assert_suspended(&["A"]);
        assert_eq!(log.take(), owed, "{hook}");
    }
}

chat_step!(Renamed(aliases("A")));
chat_step!(Returner(id = "B") {
    /// Done.
    #[tool]
    fn done(&self) -> Route {
        back()
    }
});
flow_with!(AfterRename(id = "Desk", steps(Renamed, Returner)));
flow_with!(WithoutA(id = "Desk", steps(Returner)));
flow_with!(Mended(id = "Desk", steps(Returner)) {
    fn restore(&self, session: &mut StoredSession) -> Result<Restore> {
        if session.suspended_steps().any(|step| step == "A") {
            session.drop_detours();
        }
        Ok(Restore::Resume)
    }
});

#[tokio::test]
async fn the_stack_survives_a_rename_and_a_lost_step_is_named() {
    let log = Log::default();
    let stored_session = document(&chat::<Desk>(&to_b()).say("Order").await);
    let model = MockModel::new()
        .calls("done", json!({}))
        .says("Back")
        .says("Fine");
    let (engine, turn) = deploy::<AfterRename>(stored_session.clone(), &model, &log).await;
    let reply = engine.run(turn.message("1234")).await.unwrap();
    assert_eq!(
        stored(&engine, reply.session()).await.current_step(),
        "Renamed"
    );
    assert_eq!(last_request(&model)[0], "user: Order");

    let (engine, turn) = deploy::<WithoutA>(stored_session.clone(), &model, &log).await;
    assert_contains(
        engine.run(turn).await.unwrap_err(),
        "step 'A', which flow 'Desk' lacks",
    );
    let (engine, turn) = deploy::<Mended>(stored_session, &model, &log).await;
    assert_eq!(engine.run(turn.message("Hi")).await.unwrap().text(), "Fine");
}

#[tokio::test]
async fn the_stack_survives_a_summary_of_a_shared_memory() {
    let model = to_b().says("And?").says("And?").takes("back").says("Back");
    let summariser = MockModel::new().rule(|_| Some(ModelResponse::new("They want to order")));
    let engine = in_memory()
        .provider("mock", model.clone())
        .provider("small", summariser);
    let engine = engine.flow_with::<Desk>(|config| {
        config.step::<B>().memory("A");
        config.compaction("A", Compaction::summary(Model::new("small", "small"), 4, 2));
    });
    let engine = engine.build().unwrap();
    let mut session = None;
    for message in ["Order", "One", "Two", "Three"] {
        session = Some(
            engine
                .run(Turn::new("Desk").session(session).message(message))
                .await
                .unwrap()
                .session(),
        );
    }
    assert_eq!(
        model.requests()[1].messages().len(),
        3,
        "the shared message is not repeated"
    );
    assert_eq!(stored(&engine, session.unwrap()).await.current_step(), "A");
    assert_contains(&last_request(&model)[0], "They want to order");
}

#[tokio::test]
async fn a_message_that_comes_back_to_its_own_memory_is_not_repeated() {
    let model = MockModel::new()
        .takes("detour B")
        .takes("detour C")
        .says("Code?")
        .takes_then("back", "back")
        .says("Done");
    let share = |config: &mut FlowConfig| {
        config.step::<A>().memory("shared");
        config.step::<C>().memory("shared");
    };
    let engine = in_memory()
        .provider("mock", model.clone())
        .service(Log::default())
        .flow_with::<Desk>(share)
        .build()
        .unwrap();
    let first = engine.run(Turn::new("Desk").message("Order")).await;
    let turn = Turn::new("Desk").session(first.unwrap().session());
    assert_eq!(
        engine.run(turn.message("1234")).await.unwrap().text(),
        "Done"
    );
    let seen = last_request(&model);
    let copies = seen.iter().filter(|line| line.contains("1234")).count();
    assert_eq!(copies, 1, "{seen:?}");
}

#[tokio::test]
async fn a_step_test_can_begin_in_a_detour() {
    let mut test = StepTest::new(Returner).suspended::<C>();
    test.call("done", json!({}))
        .await
        .assert_at::<C>()
        .assert_suspended(&[]);
}
