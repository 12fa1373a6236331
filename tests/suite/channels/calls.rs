//! What every call gets.

use picoflow::ToolCall;
use picoflow::provider::{Provider, ProviderError, TextSink};
use picoflow::voice::{CallEnd, Heard, Voice};
use picoflow_testkit::{Phone, json};
use tokio::time::{Instant, sleep};

use super::*;

struct Line {
    engine: Engine,
    phone: Phone,
    voice: Voice,
    log: Log,
}

fn greets() -> MockModel {
    MockModel::new().says("Hello.")
}

async fn dial(builder: EngineBuilder) -> Line {
    let (log, voice) = (Log::default(), Voice::new());
    let engine = builder.service(log.clone()).build().unwrap();
    let flow = engine.flows().next().unwrap();
    let mut phone = Phone::dial(&engine, &voice, Turn::new(flow).reachable_at(ADA));
    assert_eq!(phone.listen().await, "Hello.");
    Line {
        engine,
        phone,
        voice,
        log,
    }
}

#[tokio::test(start_paused = true)]
async fn words_are_spoken_as_they_are_written_without_markdown() {
    let chunks = [
        "We op",
        "en at ",
        "**ni",
        "ne**. See [our",
        " map](https://a.org). ",
        "Bye",
    ];
    let Line { mut phone, .. } = dial(tables(
        &greets().streams(chunks).latency(Duration::from_millis(500)),
    ))
    .await;
    phone.send(Heard::Speech("When?".into()));
    let start = Instant::now();
    let mut pieces = Vec::new();
    for _ in 0..5 {
        pieces.push((phone.next_words().await.words, start.elapsed().as_millis()));
    }
    let expected = [
        ("We ", 500),
        ("open at ", 1000),
        ("nine. ", 2000),
        ("See our map. ", 2500),
        ("Bye", 3000),
    ];
    assert_eq!(pieces, expected.map(|(words, at)| (words.to_owned(), at)));
}

chat_step!(Careful {
    fn check_response(&self, _cx: &Cx, response: &ModelResponse) -> Result<Verdict> {
        let is_promise = response.text().contains("free");
        Ok(if is_promise { Verdict::Reject("A promise".into()) } else { Verdict::Accept })
    }
});
flow_of!(Checked: Careful);

#[tokio::test(start_paused = true)]
async fn no_word_is_spoken_before_its_check() {
    let model = greets()
        .streams(["It is ", "all ", "free."])
        .streams(["It costs ", "nine."]);
    let Line { mut phone, .. } = dial(builder::<Checked>(&model)).await;
    assert_eq!(phone.say("How much?").await, "It costs nine.");
}

#[tokio::test(start_paused = true)]
async fn words_beside_a_tool_call_stand_and_a_slow_tool_gets_a_filler() {
    let booking = ModelResponse::new("Let me see.").with_call(ToolCall::new("1", "book", "{}"));
    let Line {
        engine, mut phone, ..
    } = dial(tables(&greets().responds(booking).says("Booked."))).await;
    let start = Instant::now();
    assert_eq!(
        phone.say("A table").await,
        "Let me see.\nOne moment, please."
    );
    assert_eq!(start.elapsed(), Duration::from_millis(1500));
    assert_eq!(phone.listen().await, "Booked.");
    assert_eq!(
        transcript(&engine).await[2..],
        ["assistant: Let me see.", "assistant: Booked."]
    );
}

/// Its second answer breaks off.
struct Flaky(MockModel);

impl Provider for Flaky {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let answer = self.0.complete(request, sink).await;
        answer.inspect_err(|_| sink.push("We open at "))
    }
}

#[tokio::test(start_paused = true)]
async fn words_of_an_attempt_that_broke_off_stay_in_the_transcript() {
    let model = Flaky(greets().fails(outage()).says("At nine."));
    let builder = in_memory()
        .flow::<Tables>()
        .provider("mock", model)
        .journal(Level::Transcript);
    let Line {
        engine, mut phone, ..
    } = dial(builder).await;
    assert_eq!(phone.say("When?").await, "We open at \nAt nine.");
    assert_eq!(
        transcript(&engine).await[2..],
        ["assistant: We open at", "assistant: At nine."]
    );
}

#[tokio::test(start_paused = true)]
async fn after_an_interruption_only_what_was_heard_is_kept() {
    let reply = "We have **tea**, and [cake](https://a.org). Both cost nine euros.";
    let cases = [
        ("we have tea and", "We have **tea**, and"),
        (
            "Both cost",
            "We have **tea**, and [cake](https://a.org). Both cost",
        ),
        ("We have tee and cake", "We have"),
        ("We have tea, and cake. Both cost nine euros", reply),
    ];
    for (heard, kept) in cases {
        let model = greets().says(reply).says("Fine.").says("Again.");
        let Line {
            engine, mut phone, ..
        } = dial(tables(&model)).await;
        phone.say("Menu?").await;
        phone.interrupt(heard);
        assert_eq!(phone.say("Tea").await, "Fine.");
        let expected = [format!("assistant: {kept}"), "user: Tea".into()];
        assert_eq!(last_request(&model)[3..], expected);
        assert_eq!(transcript(&engine).await[2..4], expected);

        // The journal still adds up.
        let journal = engine.journal(only_session(&engine).await.id());
        let entries = journal.page(0, 100).await.unwrap().into_entries();
        journal
            .rewind(entries.last().unwrap().turn().unwrap())
            .await
            .unwrap();
        assert_eq!(
            lines(only_session(&engine).await.messages_in("Desk")).last(),
            Some(&expected[0])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_interruption_stops_the_model_in_the_middle() {
    let model = greets()
        .streams(["One two ", "three ", "four"])
        .says("Yes?")
        .latency(Duration::from_secs(1));
    let Line {
        engine, mut phone, ..
    } = dial(tables(&model)).await;
    phone.send(Heard::Speech("Count".into()));
    assert_eq!(phone.next_words().await.words, "One two ");
    phone.interrupt("One");
    let start = Instant::now();
    assert_eq!(phone.say("Wait").await, "");
    assert_eq!(phone.listen().await, "Yes?");
    assert_eq!(start.elapsed(), Duration::from_secs(1));
    assert_eq!(
        last_request(&model)[2..],
        ["user: Count", "assistant: One", "user: Wait"]
    );
    assert_eq!(
        transcript(&engine).await[1..4],
        ["user: Count", "assistant: One", "user: Wait"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_a_noise_cut_off_is_made_again() {
    let model = greets().says("At nine.").says("We open at nine.");
    let Line {
        engine, mut phone, ..
    } = dial(tables(&model)).await;
    phone.say("When?").await;
    phone.interrupt("");
    assert_eq!(phone.listen().await, "We open at nine.");
    assert_eq!(
        transcript(&engine).await[1..],
        ["user: When?", "assistant: We open at nine."]
    );
}

#[tokio::test]
async fn a_cut_leaves_the_states_before_it_as_they_were_saved() {
    let model = MockModel::new().says("At nine.").says("Yes.");
    let engine = tables(&model).build().unwrap();
    let says = |text| engine.run(Turn::new("Tables").key(ADA).message(text));
    let reply = says("When?").await.unwrap();
    says("Really?").await.unwrap();
    engine.cut_off(&reply, "").await.unwrap();
    let journal = engine.journal(reply.session());
    let entries = journal.entries().await.unwrap();
    let second = entries
        .iter()
        .filter(|it| matches!(it.fact(), picoflow::journal::Fact::Said { .. }))
        .nth(1);
    let before = journal
        .state_before(second.unwrap().turn().unwrap())
        .await
        .unwrap();
    let last = before.messages_in("Desk").last().unwrap();
    assert_eq!(last.text(), "At nine.");
}

#[tokio::test(start_paused = true)]
async fn a_question_that_was_cut_off_approves_nothing() {
    const QUESTION: &str = "Pay the bill. Shall I go ahead?";
    let Line { mut phone, log, .. } =
        dial(tables(&greets().calls("pay", json!({})).says("Paid."))).await;
    assert_eq!(phone.say("Pay").await, QUESTION);
    phone.interrupt("Pay the");
    assert_eq!(phone.say("Yes.").await, QUESTION);
    assert_eq!(log.take(), [""; 0]);
    assert_eq!(phone.say("Yes.").await, "Paid.");
    assert_eq!(log.take(), ["Desk.pay"]);
}

#[tokio::test(start_paused = true)]
async fn an_interruption_that_cannot_be_saved_ends_the_call_before_a_yes() {
    let model = greets().says("We record this call. Do you agree?");
    let store = spy(|record| {
        let text = record.document();
        (text.contains("We record") && !text.contains("agree")).then_some(Fault::Refused)
    });
    let Line {
        engine, mut phone, ..
    } = dial(tables(&model).store(store)).await;
    phone.say("Hello?").await;
    phone.interrupt("We record");
    phone.send(Heard::Speech("Yes.".into()));
    assert_eq!(phone.wait_for_end().await, CallEnd::Finished);
    assert!(!transcript(&engine).await.contains(&"user: Yes.".into()));
}

#[tokio::test(start_paused = true)]
async fn keys_make_one_message_at_a_hash_or_a_pause() {
    let model = greets().says("One.").says("Two.");
    let Line {
        engine, mut phone, ..
    } = dial(tables(&model)).await;
    phone.press("1001#").await;
    phone.press("*7").await;
    assert_eq!(
        transcript(&engine).await[1..4],
        ["user: 1001", "assistant: One.", "user: *7"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_silent_caller_is_asked_once_and_then_left() {
    let Line { mut phone, .. } = dial(tables(&greets().says("Good."))).await;
    let start = Instant::now();
    phone.send(Heard::Speaking(true));
    sleep(Duration::from_secs(30)).await;
    phone.send(Heard::Speaking(false));
    assert_eq!(phone.listen().await, "Are you still there?");
    assert_eq!(start.elapsed().as_secs(), 40);
    assert_eq!(phone.say("I am").await, "Good.");
    assert_eq!(phone.listen().await, "Are you still there?");
    assert_contains(phone.listen().await, "Goodbye");
    assert_eq!(phone.wait_for_end().await, CallEnd::Finished);
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_is_a_transfer_and_an_end_hangs_up() {
    let Line {
        engine, mut phone, ..
    } = dial(tables(&greets().calls("person", json!({})))).await;
    assert_eq!(phone.say("A person").await, "Hold on.");
    assert_eq!(
        phone.wait_for_end().await,
        CallEnd::HandedOver(only_session(&engine).await.id())
    );

    let Line { engine, phone, .. } = dial(tables(&greets())).await;
    let session = only_session(&engine).await.id();
    engine.staff("Sam").take_over(session).await.unwrap();
    phone.send(Heard::Speech("Hello?".into()));
    assert_eq!(phone.wait_for_end().await, CallEnd::HandedOver(session));

    let Line { mut phone, .. } = dial(tables(&greets().calls("bye", json!({})))).await;
    assert_eq!(phone.say("Bye").await, "Bye.");
    assert_eq!(phone.wait_for_end().await, CallEnd::Finished);
}

#[tokio::test(start_paused = true)]
async fn a_hang_up_in_an_effect_lets_it_finish_once() {
    let Line {
        engine,
        mut phone,
        log,
        ..
    } = dial(tables(&greets().calls("book", json!({})).says("Booked."))).await;
    assert_eq!(phone.say("A table").await, "One moment, please.");
    assert_eq!(phone.hang_up().await, CallEnd::HungUp);
    assert_eq!(log.take(), ["Desk.book"]);
    assert_eq!(
        lines(only_session(&engine).await.messages_in("Desk"))
            .last()
            .unwrap(),
        "tool: Booked"
    );
    assert_eq!(
        transcript(&engine).await,
        ["assistant: Hello.", "user: A table"]
    );
}

#[tokio::test(start_paused = true)]
async fn failed_turns_are_apologised_for_and_the_third_ends_the_call() {
    let Line { mut phone, .. } = dial(tables(
        &greets().fails(bad_key()).fails(bad_key()).fails(bad_key()),
    ))
    .await;
    for _ in 0..3 {
        assert_eq!(phone.say("Hello?").await, "Sorry, something went wrong.");
    }
    assert_eq!(phone.wait_for_end().await, CallEnd::Finished);
}

#[tokio::test(start_paused = true)]
async fn a_signals_reply_is_spoken_while_the_call_lasts() {
    let Line {
        engine,
        mut phone,
        voice,
        ..
    } = dial(tables(&greets())).await;
    let worker = engine.worker(move |delivery| {
        let voice = voice.clone();
        async move {
            Ok(voice
                .deliver(&delivery)
                .await
                .then_some(())
                .ok_or("the call is over")?)
        }
    });
    engine
        .signal(only_session(&engine).await.id(), &Ready)
        .await
        .unwrap();
    worker.unwrap().run_due().await.unwrap();
    assert_eq!(phone.listen().await, "Your table is ready.\n");
}

#[tokio::test(start_paused = true)]
async fn a_callers_number_opens_no_session_but_finds_theirs_for_an_erasure() {
    let Line { engine, .. } = dial(tables(&greets().says("Hi."))).await;
    let call = only_session(&engine).await.id();
    let texted = engine
        .run(Turn::new("Tables").key(ADA).message("Hi"))
        .await
        .unwrap();
    assert_ne!(texted.session(), call);
    assert_eq!(
        engine
            .customer_by_key(ADA)
            .erase()
            .await
            .unwrap()
            .sessions()
            .len(),
        2
    );
}
