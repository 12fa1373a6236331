//! A step alone, and a flow as a conversation.

use std::time::Duration;

use picoflow::ErrorCode;
use picoflow::prelude::*;
use picoflow_testkit::{Conversation, MockModel, StepTest, json};

use crate::support::*;

#[step(use_tools("hours"))]
struct Basket {
    items: u32,
    visits: u32,
}

#[step]
impl Step for Basket {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        Ok(format!(
            "{} has {} items in {}",
            cx.state::<Customer>()?.name,
            self.items,
            cx.context::<String>()?
        ))
    }

    fn on_enter(&mut self, _cx: &mut Cx) -> Result<()> {
        self.visits += 1;
        Ok(())
    }

    /// Add an item.
    #[tool]
    fn add(&mut self, cx: &Cx) -> Result<Route> {
        self.items += *cx.service::<u32>()?;
        Ok(stay("Added."))
    }

    /// Check out.
    #[tool(approval = !trusted)]
    async fn check_out(&mut self, cx: &mut Cx, trusted: bool) -> Result<Route> {
        let name = format!(
            "{} {trusted}",
            self.run_step::<Namer>(cx, "Name them").await?
        );
        Ok(go::<Customer>().with_state(|customer: &mut Customer| customer.name = name))
    }
}

#[step]
struct Customer {
    name: String,
}

#[step]
impl LogicStep for Customer {
    fn run(&mut self, _cx: &mut Cx) -> Result<Route> {
        Ok(finish(format!("Bye, {}", self.name)))
    }
}

chat_step!(Namer);
flow_of!(Market: Basket, Customer, Namer {
    /// Opening hours.
    #[tool]
    fn hours(&self) {}
});

fn basket() -> StepTest {
    StepTest::new(Basket {
        items: 2,
        visits: 0,
    })
    .state(Customer { name: "Ada".into() })
    .context(&"Oslo")
}

#[tokio::test]
async fn seeded_state_and_context_reach_the_prompt() {
    basket()
        .run()
        .await
        .assert_prompt_contains("Ada has 2 items in Oslo")
        .assert_offers(&["add", "check_out", "hours"]);
}

#[tokio::test]
async fn calls_build_on_each_other() {
    let mut test = basket().service(10u32);
    test.call("add", json!({})).await.assert_stayed("Added.");
    assert_eq!(
        test.call_together(vec![("add", json!({})); 2])
            .await
            .state::<Basket>()
            .items,
        32
    );
}

#[tokio::test]
async fn children_and_outside_tools_are_stubbed_and_targets_do_not_run() {
    let outcome = basket()
        .child::<Namer>("Bea")
        .call("check_out", json!({ "trusted": true }))
        .await;
    assert_eq!(
        outcome.assert_at::<Customer>().state::<Customer>().name,
        "Bea true"
    );
    basket()
        .tool("hours", "9 to 5")
        .call("hours", json!({}))
        .await
        .assert_stayed("9 to 5");

    let check_out =
        async |mut test: StepTest| test.call("check_out", json!({ "trusted": true })).await;
    check_out(basket().failing_child::<Namer>("no idea"))
        .await
        .assert_error(ErrorCode::HookFailed, "no idea");
    check_out(basket())
        .await
        .assert_error(ErrorCode::HookFailed, "Add .child::<Namer>(..)");
}

#[tokio::test]
async fn a_step_test_can_enter_talk_and_approve() {
    let mut test = basket()
        .entering()
        .child::<Namer>("Bea")
        .model(MockModel::new().says("Hello"));
    assert_eq!(
        test.say("Hi")
            .await
            .assert_reply("Hello")
            .state::<Basket>()
            .visits,
        1
    );
    let asked = test.call("check_out", json!({ "trusted": false })).await;
    asked.assert_awaits_approval("check_out");
    test.deny("Not yet")
        .await
        .assert_stayed("Their reason: Not yet");
    test.call("check_out", json!({ "trusted": false })).await;
    test.approve().await.assert_at::<Customer>();
}

#[tokio::test(start_paused = true)]
async fn a_conversation_keeps_its_session_across_restarts() {
    let model = MockModel::new()
        .in_step::<Namer>()
        .waits(Duration::from_secs(5))
        .says("Bea");
    let model = model
        .in_step::<Basket>()
        .says("Hello")
        .calls("check_out", json!({ "trusted": true }));
    let mut chat = Conversation::new::<Market>(model).context(&"Oslo");
    chat.open()
        .await
        .assert_reply("Hello")
        .assert_at::<Basket>();
    chat.restart();
    let last = chat.say("Done").await;
    last.assert_reply_contains("Bye, Bea")
        .assert_path(&["Customer"])
        .assert_completed()
        .assert_hooks(&[
            "Basket.on_restore",
            "Namer.on_enter",
            "Namer.on_response",
            "Namer.on_exit",
            "Basket.on_exit",
            "Customer.on_enter",
            "Customer.on_crossing",
        ]);
}

#[tokio::test]
async fn a_step_that_is_only_read_needs_no_seed_and_is_no_arrow() {
    #[step]
    struct Receipt;

    struct Till;

    impl Till {
        fn state<T: Default>(&self) -> T {
            T::default()
        }
    }

    #[step]
    impl LogicStep for Receipt {
        fn run(&mut self, cx: &mut Cx) -> Result<Route> {
            // `u8` is no step, so this compiles only if the macro leaves other types' `state` alone.
            let change = Till.state::<u8>();
            Ok(direct(format!(
                "'{}' gets {change}",
                cx.state::<Customer>()?.name
            )))
        }
    }

    flow_of!(Checkout: Receipt, Customer);

    StepTest::new(Receipt).run().await.assert_reply("'' gets 0");
    let engine = builder::<Checkout>(&MockModel::new()).build().unwrap();
    assert!(
        !engine
            .diagram("Checkout")
            .unwrap()
            .to_mermaid()
            .contains("s0 -->")
    );
}
