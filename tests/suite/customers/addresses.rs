//! A follow-up that goes to another address than its session's.

use std::sync::mpsc;

use picoflow::prelude::*;
use picoflow_testkit::{Conversation, MockModel, Texter};

use crate::support::{builder, flow_of};

const MOBILE: &str = "+15550100";

#[signal]
struct Ready;

#[step]
struct Desk;

#[step]
impl LogicStep for Desk {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        if cx.owner().is_some() {
            cx.identify("p-1").await?;
            cx.follow_up::<Remind>("reminder", cx.now(), ())?
                .to(MOBILE, "new gateway")?;
        }
        Ok(match cx.user_message().map(Message::text) {
            Some("Bye") => finish("Bye"),
            _ => direct("Hello"),
        })
    }

    #[on_signal]
    fn tell_at_once(&self, cx: &mut Cx, _: Ready) -> Result<()> {
        Ok(cx.follow_up::<Remind>("ready", cx.now(), ()).map(drop)?)
    }
}

#[step(input = ())]
struct Remind;

#[step]
impl LogicStep for Remind {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let has_context = cx.context::<String>().is_ok();
        Ok(direct(format!(
            "{:?} {:?} {has_context}",
            cx.customer(),
            cx.owner()
        )))
    }
}

flow_of!(Web: Desk, Remind);

fn engine() -> Engine {
    builder::<Web>(&MockModel::new()).build().unwrap()
}

async fn book_on_the_web(engine: &Engine) {
    engine
        .run(Turn::new("Web").owner("visitor").context(&"private"))
        .await
        .unwrap();
}

async fn delivered(engine: &Engine) -> Vec<picoflow::signals::Delivery> {
    let (sender, deliveries) = mpsc::channel();
    let worker = engine.worker(move |it| std::future::ready(sender.send(it).map_err(Into::into)));
    worker.unwrap().run_due().await.unwrap();
    deliveries.try_iter().collect()
}

#[tokio::test]
async fn it_goes_by_the_named_way_whatever_the_key_wrote_by_and_the_answer_finds_it() {
    for earlier in [None, Some("Hi"), Some("Bye")] {
        let engine = engine();
        let text = |text| {
            Turn::new("Web")
                .key(MOBILE)
                .via("old gateway")
                .message(text)
        };
        if let Some(earlier) = earlier {
            engine.run(text(earlier)).await.unwrap();
        }
        book_on_the_web(&engine).await;
        let [reminder] = &delivered(&engine).await[..] else {
            panic!("one comes")
        };
        assert_eq!(
            (reminder.key(), reminder.via()),
            (Some(MOBILE), Some("new gateway"))
        );
        assert_eq!(reminder.reply().text(), r#"Some("p-1") None false"#);
        assert_eq!(
            engine.run(text("Yes")).await.unwrap().session(),
            reminder.reply().session()
        );
    }
}

#[tokio::test]
async fn an_erasure_of_the_owner_the_customer_or_the_key_takes_it() {
    for index in 0..3 {
        let engine = engine();
        book_on_the_web(&engine).await;
        let people = [
            engine.customer("visitor"),
            engine.customer("p-1"),
            engine.customer_by_key(MOBILE),
        ];
        assert_eq!(people[index].erase().await.unwrap().follow_ups(), 1);
        assert!(delivered(&engine).await.is_empty());
    }
}

#[tokio::test]
async fn a_texter_gets_it_whichever_gateway_it_is_for() {
    for (address, texts) in [(MOBILE, 1), ("+15550199", 0)] {
        let engine = engine();
        book_on_the_web(&engine).await;
        assert_eq!(
            Texter::new(&engine, "Web", address).texts().await.len(),
            texts
        );
    }
}

#[tokio::test]
async fn a_conversations_signal_runs_a_follow_up_that_is_due_at_once() {
    let mut chat = Conversation::new::<Web>(MockModel::new()).key(MOBILE);
    chat.open().await;
    chat.signal(&Ready).await.assert_reply("None None false");
}
