mod input;

use picoflow::middleware::{Call, Input, PendingReply};
use picoflow::{EngineBuilder, Error};

use super::*;

/// Logs each method, and signs what passes.
struct Signer(&'static str);

impl Middleware for Signer {
    async fn on_input(&self, cx: &mut Cx, message: Message) -> Result<Input> {
        log(cx, format_args!("{} input", self.0));
        Ok(Input::Pass(
            message.map_text(|text| format!("{text} {}", self.0)),
        ))
    }

    async fn on_request(&self, cx: &mut Cx, request: &mut ModelRequest) -> Result<()> {
        log(cx, format_args!("{} request", self.0));
        request.add_context(self.0);
        Ok(())
    }

    async fn on_usage(&self, cx: &mut Cx, _: &Model, _: Usage) -> Result<()> {
        log(cx, format_args!("{} usage", self.0));
        Ok(())
    }

    async fn on_call(&self, cx: &mut Cx, call: ToolCall) -> Result<Call> {
        log(cx, format_args!("{} call", self.0));
        let signed = call.arguments().replace("\"}", &format!(" {}\"}}", self.0));
        Ok(Call::Pass(call.with_arguments(signed)))
    }

    async fn on_result(&self, cx: &mut Cx, _: &ToolCall, result: String) -> Result<String> {
        log(cx, format_args!("{} result", self.0));
        Ok(format!("{result} {}", self.0))
    }

    async fn on_reply(&self, cx: &mut Cx, reply: &mut PendingReply) -> Result<()> {
        log(cx, format_args!("{} reply", self.0));
        reply.set_text(format!("{} {}", reply.text(), self.0));
        Ok(())
    }
}

/// Acts on words in the message or the call. It holds one more word to ban.
#[derive(Clone, Default)]
struct Doorman(std::sync::Arc<parking_lot::Mutex<&'static str>>);

impl Doorman {
    fn bans(&self, text: &str) -> bool {
        let word = *self.0.lock();
        text.contains("vile") || !word.is_empty() && text.contains(word)
    }
}

impl Middleware for Doorman {
    async fn on_input(&self, _cx: &mut Cx, message: Message) -> Result<Input> {
        match message.text() {
            "break" => Err("the doorman is down".into()),
            "panic" => panic!("the doorman fell"),
            text if self.bans(text) => Ok(Input::Refuse("Not that".into())),
            _ => Ok(Input::Pass(message)),
        }
    }

    async fn on_call(&self, _cx: &mut Cx, call: ToolCall) -> Result<Call> {
        Ok(match self.bans(call.arguments()) {
            true => Call::Refuse("Not allowed".into()),
            false => Call::Pass(call),
        })
    }
}

chat_step!(Front {
    fn on_start(&mut self, cx: &mut Cx) -> Result<Start> {
        log(cx, "start");
        Ok(Start::Enter)
    }

    fn on_request(&self, cx: &Cx, _: &mut ModelRequest) -> Result<()> {
        log(cx, "own request");
        Ok(())
    }

    fn on_llm_blocked(&mut self, _cx: &mut Cx, _: &Refusal) -> Result<Option<Route>> {
        Ok(direct("Not that").into())
    }

    /// Echo.
    #[tool(approval = text.starts_with("pay"))]
    async fn echo(&self, cx: &mut Cx, text: String) -> Result<Route> {
        log(cx, format_args!("echo {text}"));
        Ok(match &*text {
            "aside" => detour::<Side>(),
            "child" => stay(self.run_step::<Side>(cx, "vile").await?),
            "help" => stay(self.run_step::<Side>(cx, "Help").await?),
            "sort" => go::<Sort>(),
            _ => stay(text),
        })
    }
});

chat_step!(Side);

#[questions]
struct Mood {
    /// Angry?
    angry: Probability,
}

#[step]
struct Sort;

#[step]
impl DecisionStep for Sort {
    type Answers = Mood;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Sort"
    }

    fn on_request(&self, _cx: &Cx, request: &mut ModelRequest) -> Result<()> {
        request.add_context("A regular");
        Ok(())
    }

    fn on_decision(&mut self, _cx: &mut Cx, _: Mood) -> Result<Route> {
        Ok(direct("Sorted"))
    }
}

flow_of!(House: Front, Side, Sort {
    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        log(cx, format_args!("initial {:?}", cx.user_message().map(Message::text)));
        Ok(start_at::<Front>())
    }
});

struct Visitor {
    engine: Engine,
    session: Option<SessionId>,
    log: Log,
}

impl Visitor {
    fn new(
        model: &MockModel,
        engine: fn(EngineBuilder) -> EngineBuilder,
        configure: impl FnOnce(&mut FlowConfig),
    ) -> Self {
        let log = Log::default();
        let builder = in_memory()
            .provider("mock", model.clone())
            .service(log.clone())
            .journal(picoflow::journal::Level::Trace);
        let engine = engine(builder.flow_with::<House>(configure))
            .build()
            .unwrap();
        Self {
            engine,
            session: None,
            log,
        }
    }

    fn behind(model: &MockModel, middleware: impl Middleware) -> Self {
        Self::new(
            model,
            |builder| builder,
            |config| _ = config.middleware(middleware),
        )
    }

    async fn send(
        &mut self,
        complete: impl FnOnce(Turn) -> Turn,
    ) -> Result<picoflow::Reply, Error> {
        let result = self
            .engine
            .run(complete(Turn::new("House").session(self.session)))
            .await;
        self.session = result
            .as_ref()
            .map_or_else(Error::session, |reply| Some(reply.session()))
            .or(self.session);
        result
    }

    async fn say(&mut self, text: &str) -> String {
        self.send(|turn| turn.message(text))
            .await
            .unwrap()
            .text()
            .into()
    }

    async fn transcript(&self) -> Vec<String> {
        lines(
            &self
                .engine
                .journal(self.session.unwrap())
                .transcript()
                .entries()
                .await
                .unwrap(),
        )
    }

    async fn everything(&self) -> String {
        let entries = self
            .engine
            .journal(self.session.unwrap())
            .entries()
            .await
            .unwrap();
        format!(
            "{entries:?}{}",
            stored(&self.engine, self.session.unwrap())
                .await
                .to_json()
                .unwrap()
        )
    }
}

fn echoing(text: &str) -> MockModel {
    MockModel::new().calls("echo", json!({ "text": text }))
}

#[tokio::test]
async fn the_order_is_engine_flow_step_going_in_and_the_reverse_coming_out() {
    let model = echoing("x").says("Done");
    let mut visitor = Visitor::new(
        &model,
        |builder| builder.middleware(Signer("E")),
        |config| {
            config
                .middleware(Signer("F"))
                .step::<Front>()
                .middleware(Signer("S"));
        },
    );
    assert_eq!(visitor.say("Hi").await, "Done S F E");
    let pass = "own request, E request, F request, S request, S usage, F usage, E usage";
    let expected = format!(
        "E input, F input, initial Some(\"Hi E F\"), start, S input, {pass}, E call, F call, S call, echo x E F S, \
         S result, F result, E result, {pass}, S reply, F reply, E reply"
    );
    assert_eq!(
        visitor.log.take().join(", ").replace("Front.", ""),
        expected
    );
    let last = model.requests().pop().unwrap();
    assert_eq!(lines(last.history())[0], "user: Hi E F S");
    assert_eq!(lines(last.history())[2], "tool: x E F S S F E");
    assert_eq!(last.added_context(), Some("E\n\nF\n\nS"));
    assert_eq!(
        visitor.transcript().await,
        ["user: Hi E F", "assistant: Done S F E"]
    );
    let session = stored(&visitor.engine, visitor.session.unwrap()).await;
    assert_eq!(
        session.messages_in("Front").last().unwrap().text(),
        "Done S F E"
    );
}

#[tokio::test]
async fn requests_of_children_decisions_and_summaries_pass_and_a_childs_reply_does_not() {
    let model = MockModel::new()
        .says("One")
        .says("Two")
        .says("Summary")
        .calls("echo", json!({ "text": "help" }))
        .says("Helped");
    let model = model
        .calls("echo", json!({ "text": "sort" }))
        .outputs(json!({ "angry": 0 }));
    struct Marker;
    impl Middleware for Marker {
        async fn on_request(&self, _cx: &mut Cx, request: &mut ModelRequest) -> Result<()> {
            *request = request
                .clone()
                .with_prompt(format!("Marked. {}", request.prompt()));
            Ok(())
        }

        async fn on_reply(&self, cx: &mut Cx, reply: &mut PendingReply) -> Result<()> {
            log(cx, format_args!("reply {}", reply.text()));
            Ok(())
        }
    }
    let mut visitor = Visitor::new(
        &model,
        |builder| builder.middleware(Marker),
        |config| {
            config.compaction(
                "Front",
                Compaction::summary(Model::new("mock", "small"), 4, 1),
            );
        },
    );
    for message in ["1", "2", "3"] {
        visitor.say(message).await;
    }
    model.assert_used_up();
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request.prompt().starts_with("Marked. "))
    );
    assert_contains(model.requests().last().unwrap(), "A regular");
    assert!(!visitor.log.take().concat().contains("reply Helped"));
}

#[tokio::test]
async fn a_refused_call_does_not_run_even_once_it_is_approved() {
    let doorman = Doorman::default();
    let model = echoing("vile")
        .calls("echo", json!({ "text": "pay" }))
        .says("Sorry");
    let mut visitor = Visitor::behind(&model, doorman.clone());
    let approval = visitor
        .send(|turn| turn.message("Hi"))
        .await
        .unwrap()
        .approval()
        .unwrap()
        .id();
    *doorman.0.lock() = "pay";
    visitor.send(|turn| turn.approve(approval)).await.unwrap();
    assert_eq!(
        last_request(&model)
            .iter()
            .filter(|line| *line == "tool: Not allowed")
            .count(),
        2
    );
    assert!(!visitor.log.take().concat().contains("echo"));
}

#[tokio::test]
async fn a_person_approves_the_changed_call_and_exactly_that_runs() {
    let calls = ["pay one", "pay two"].map(|text| ("echo", json!({ "text": text })));
    let mut visitor = Visitor::behind(
        &MockModel::new().calls_together(calls).says("Paid"),
        Signer("F"),
    );
    let mut reply = visitor.send(|turn| turn.message("Hi")).await.unwrap();
    for expected in ["pay one F", "pay two F"] {
        assert_eq!(
            reply.text(),
            format!("Echo (text: {expected}). Shall I go ahead? F")
        );
        let approval = reply.approval().unwrap().id();
        reply = visitor.send(|turn| turn.approve(approval)).await.unwrap();
        assert!(
            visitor
                .log
                .take()
                .contains(&format!("Front.echo {expected}"))
        );
    }
}

#[tokio::test]
async fn text_is_held_only_where_a_middleware_has_on_reply() {
    async fn pieces(middleware: impl Middleware) -> Vec<String> {
        let model = MockModel::new()
            .latency(std::time::Duration::from_millis(1))
            .streams(["Raw ", "text"]);
        let mut events = Visitor::behind(&model, middleware)
            .engine
            .stream(Turn::new("House").message("Hi"));
        let mut pieces = Vec::new();
        while let Some(event) = events.next_event().await.unwrap() {
            match event {
                Event::Text(text) => pieces.push(text),
                Event::Discard => pieces.push("discard".into()),
                _ => {}
            }
        }
        pieces
    }
    tokio::time::pause();
    assert_eq!(pieces(Doorman::default()).await, ["Raw ", "text"]);
    assert_eq!(
        pieces(std::sync::Arc::new(Doorman::default())).await,
        ["Raw ", "text"]
    );
    assert_eq!(pieces(Signer("F")).await, ["Raw text F"]);
    assert_eq!(
        pieces(std::sync::Arc::new(Signer("F"))).await,
        ["Raw text F"]
    );
}

#[tokio::test]
async fn a_model_call_from_on_request_does_not_come_back_to_it() {
    struct Rephraser;
    impl Middleware for Rephraser {
        async fn on_request(&self, cx: &mut Cx, request: &mut ModelRequest) -> Result<()> {
            let ask =
                ModelRequest::new(Model::new("mock", "small")).with_messages(["Hint?".into()]);
            request.add_context(cx.call_model(ask, CallPolicy::new()).await?.text());
            Ok(())
        }
    }
    let model = MockModel::new().says("Be brief").says("Hi");
    assert_eq!(Visitor::behind(&model, Rephraser).say("Hello").await, "Hi");
    assert_eq!(model.requests()[1].added_context(), Some("Be brief"));
}
