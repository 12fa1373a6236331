//! A yes counts only for a question that its sender has seen.

use std::time::{Duration, SystemTime};

use picoflow::prelude::*;
use picoflow_testkit::MockModel;

use crate::support::{builder, flow_of, run_due_work};

const TERMS: &str = "Do you agree?";

#[signal]
struct News;

#[step]
struct Terms;

#[step]
impl LogicStep for Terms {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match cx.answer_to(TERMS) {
            Some(answer) => finish(answer.to_string()),
            None => direct(TERMS),
        })
    }

    #[on_signal]
    fn tell(&self, _: News) -> Route {
        direct("Would you like a table?")
    }

    #[on_signal]
    fn digress(&self, _: Digression) -> Route {
        detour::<Aside>()
    }
}

#[signal]
struct Digression;

#[step]
struct Aside;

#[step]
impl LogicStep for Aside {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(if cx.user_message().is_some() {
            back()
        } else {
            direct("Friday?")
        })
    }
}

flow_of!(Agreement: Terms, Aside);

fn engine() -> Engine {
    builder::<Agreement>(&MockModel::new()).build().unwrap()
}

fn says(text: &str) -> Turn {
    Turn::new("Agreement").key("ada").message(text)
}

#[tokio::test]
async fn only_a_plain_answer_after_the_question_counts() {
    let engine = engine();
    for (said, reply) in [
        ("Yes", TERMS),
        ("Yes, but", TERMS),
        ("YES!", "true"),
        ("No", TERMS),
        ("No", "false"),
    ] {
        assert_eq!(
            engine.run(says(said)).await.unwrap().text(),
            reply,
            "to {said}"
        );
    }
}

#[tokio::test]
async fn a_yes_from_before_the_question_or_before_its_delivery_does_not() {
    let engine = engine();
    engine.run(says("Hi")).await.unwrap();
    let early = says("Yes").sent_at(SystemTime::now() - Duration::from_mins(1));
    assert_eq!(engine.run(early.deliver()).await.unwrap().text(), TERMS);
    assert_eq!(engine.run(says("Yes")).await.unwrap().text(), TERMS);
    run_due_work(&engine).await;
    assert_eq!(engine.run(says("Yes")).await.unwrap().text(), "true");
}

#[tokio::test]
async fn nor_does_one_to_a_later_question() {
    for signal in ["News", "Digression"] {
        let engine = engine();
        let session = engine.run(says("Hi")).await.unwrap().session();
        engine
            .signal_json(session, signal, &serde_json::Value::Null)
            .await
            .unwrap();
        run_due_work(&engine).await;
        assert_eq!(
            engine.run(says("Yes")).await.unwrap().text(),
            TERMS,
            "after {signal}"
        );
    }
}
