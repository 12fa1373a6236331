//! Plain parameters come from a table, and those with options from derives. Both mean the same.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use picoflow::prelude::*;
use picoflow_testkit::{Conversation, MockModel, json};
use serde_json::Value;

use crate::support::*;

/// A part of a plan.
#[data]
struct Node {
    children: Vec<Node>,
}

#[data]
#[serde(transparent)]
struct Maybe(Option<u8>);

#[data]
#[serde(try_from = "u8")]
struct Even(u8);

impl TryFrom<u8> for Even {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        number
            .is_multiple_of(2)
            .then_some(Self(number))
            .ok_or("it is odd")
    }
}

#[data]
struct Pair {
    left: Even,
}

macro_rules! planner {
    ($step:ident, $($option:meta)?) => {
        chat_step!($step {
            /// Plan.
            #[tool]
            fn plan(
                &self,
                $(#[$option])? note: Option<String>,
                /// The whole plan.
                ///
                ///   It may nest.
                root: Node,
                /** Where. */ r#type: Ipv4Addr,
                maybe: Maybe,
                /// Anything.
                any: Value,
                by_name: BTreeMap<String, Node>,
            ) -> String {
                format!("{note:?} {root:?} {} {maybe:?} {any} {by_name:?}", r#type)
            }

            /// Count.
            #[tool]
            fn count(&self, $(#[$option])? one: Option<Even>, all: &[Pair], pair: Option<Pair>) -> String {
                format!("{one:?} {all:?} {pair:?}")
            }
        });
    };
}

planner!(Listed,);
planner!(Derived, serde(alias = "other"));
flow_of!(FromTable: Listed);
flow_of!(FromDerives: Derived);

/// The schemas as they are written, and the tool's result.
async fn seen<F: picoflow::RegisteredFlow>(tool: &str, arguments: &Value) -> (Vec<String>, String) {
    let model = MockModel::new().calls(tool, arguments.clone()).says("Done");
    Conversation::new::<F>(model.clone())
        .say("Hi")
        .await
        .assert_reply("Done");
    let request = model.requests().pop().unwrap();
    let schemas = request
        .tools()
        .iter()
        .map(|tool| tool.parameters().to_string());
    (
        schemas.collect(),
        request.messages().last().unwrap().text().to_owned(),
    )
}

#[tokio::test]
async fn a_table_gives_the_schemas_values_and_errors_of_the_derives() {
    let plan =
        json!({ "root": { "children": [] }, "type": "10.0.0.1", "any": null, "by_name": {} });
    let cases = [
        (
            "plan",
            plan,
            "None Node { children: [] } 10.0.0.1 Maybe(None) null {}",
        ),
        (
            "count",
            json!({ "one": 2, "all": [] }),
            "Some(Even(2)) [] None",
        ),
        ("count", json!({ "one": 1, "all": [] }), "`one`: it is odd"),
        (
            "count",
            json!({ "all": [{ "left": 1 }] }),
            "`all[0].left`: it is odd",
        ),
        (
            "count",
            json!({ "all": [], "pair": { "left": 1 } }),
            "`pair.left`: it is odd",
        ),
    ];
    for (tool, arguments, expected) in cases {
        let listed = seen::<FromTable>(tool, &arguments).await;
        assert_eq!(listed, seen::<FromDerives>(tool, &arguments).await);
        assert!(listed.1.contains(expected), "{}", listed.1);
    }
}
