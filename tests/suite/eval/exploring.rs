use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures_util::FutureExt;
use picoflow::prelude::*;
use picoflow_testkit::explore::{Explorer, Finding, Script};

use super::*;
use crate::support::{chat_step, flow_of};

#[derive(Default)]
struct Bank(AtomicU32);

/// Each tool has one fault, and the context says which is offered.
#[step]
struct Teller {
    share: f64,
    is_stuck: bool,
    has_paid: bool,
}

#[data]
struct Tree {
    #[schemars(range(min = 2, max = 9))]
    size: u8,
    #[schemars(length(min = 3, max = 5))]
    name: String,
    kind: Kind,
    children: Vec<Tree>,
}

#[data]
enum Kind {
    Plain,
    Pair(i32, bool),
    Named { weight: Option<f64> },
}

#[step]
impl Step for Teller {
    fn prompt(&self, _cx: &Cx) -> Result<&str> {
        if self.is_stuck { Err("it is stuck".into()) } else { Ok("The vault is called Blue Door.") }
    }

    fn offers(&self, cx: &Cx, tool: &str) -> bool {
        tool == "plant" || cx.context::<serde_json::Value>().is_ok_and(|it| it["tool"] == tool)
    }

    /// Has no fault.
    #[tool]
    fn plant(&self, tree: Tree) -> String {
        format!("{} children", tree.children.len())
    }

    /// Overflows at the edge.
    #[tool]
    fn add(&self, count: u8) -> String {
        count.checked_add(1).expect("it fits").to_string()
    }

    /// Stores what JSON cannot.
    #[tool]
    fn split(&mut self, ways: u32) -> String {
        self.share = 1.0 / f64::from(ways);
        "Split".into()
    }

    /// Needs a name from the prompt.
    #[tool]
    fn open(&mut self, vault: String) -> String {
        self.is_stuck = vault == "Blue Door";
        "Opened".into()
    }

    /// Pays outside an effect.
    #[tool]
    fn pay(&mut self, cx: &Cx) -> Result<String> {
        if !std::mem::replace(&mut self.has_paid, true) {
            cx.service::<Bank>()?.0.fetch_add(1, SeqCst);
        }
        Ok("Paid".into())
    }

    /// Names no step.
    #[tool]
    fn leave(&self) -> Route {
        picoflow::go_named("Nowhere")
    }
}

chat_step!(Unreached);
flow_of!(Branch: Teller, Unreached);

fn explorer(tool: &str) -> Explorer {
    Explorer::new::<Branch>(|| Engine::builder().service(Bank::default()))
        .context(&json!({ "tool": tool }))
        .invariant("it pays once", |played| Ok(played.service::<Bank>()?.0.load(SeqCst) <= 1))
        .moves(8)
}

async fn finding(tool: &str) -> Finding {
    let exploration = explorer(tool).run().await.unwrap();
    exploration.finding().unwrap_or_else(|| panic!("{tool}: {exploration}")).clone()
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_fault_is_found_and_shrunk() {
    let calling = |tool, arguments| Script::new().then("Hello").model_calls("Teller", &[(tool, arguments)]);
    for (tool, arguments, words) in [
        ("add", r#"{"count":255}"#, "The flow panicked"),
        ("split", r#"{"ways":0}"#, "share"),
        ("open", r#"{"vault":"Blue Door"}"#, "jammed"),
        ("leave", "{}", "STEP_NOT_FOUND"),
    ] {
        let found = finding(tool).await;
        assert!(found.fault().contains(words), "{found}");
        assert_eq!(*found.script(), calling(tool, arguments), "{found}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_shows_a_payment_that_is_no_effect_and_the_printed_test_fails() {
    let found = finding("pay").await;
    let script = Script::new()
        .then("Hello")
        .model_calls("Teller", &[("pay", "{}")])
        .crash("Teller")
        .model_calls("Teller", &[("pay", "{}")]);
    let printed = r#"let script = Script::new()
        .then("Hello")
        .model_calls("Teller", &[("pay", "{}")])
        .crash("Teller")
        .model_calls("Teller", &[("pay", "{}")]);
    explorer().replay(&script).await;"#;
    assert!(found.to_string().contains(printed), "{found}");
    assert_eq!(found.to_string(), finding("pay").await.to_string());

    let replay = std::panic::AssertUnwindSafe(async { explorer("pay").replay(&script).await });
    let panic = replay.catch_unwind().await.unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().starts_with("The invariant 'it pays once' does not hold"));
    explorer("none").replay(&script).await;
}

#[tokio::test(start_paused = true)]
async fn a_sound_flow_gets_valid_borderline_and_invalid_calls_and_says_what_was_not_reached() {
    let seen = crate::support::Log::default();
    let log = seen.clone();
    let explorer = explorer("none").runs(20).invariant("notes", move |played| {
        played.entries().iter().for_each(|entry| log.push(entry.to_string()));
        Ok(true)
    });
    let exploration = explorer.assert_no_fault().await;
    assert_eq!(exploration.unreached().collect::<Vec<_>>(), ["Unreached", "add", "leave", "open", "pay", "split"]);
    let seen = seen.take().join("\n");
    for words in ["returned: 0 children", "returned: 2 children", r#""size":9"#, r#"{"Pair":["#, "not valid JSON", "Invalid arguments"] {
        assert!(seen.contains(words), "{words}");
    }
    let misspelt = explorer.arguments("pya", json!({})).run().await.unwrap_err();
    assert!(misspelt.to_string().contains("'pya'"));
}
