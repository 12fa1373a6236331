//! Steps from another crate, which writes them in every form that the macros should take.

use picoflow_renamed::Parcel;
use picoflow_renamed::counter::Counter;
use picoflow_testkit::{Conversation, MockModel, json};

use crate::support::*;

flow_of!(Elsewhere: Parcel, Counter);

#[tokio::test]
async fn they_run_in_a_flow_of_this_crate() {
    let model = MockModel::new()
        .calls("weigh", json!({ "grams": 5 }))
        .says("Heavy");
    let mut chat = Conversation::new::<Elsewhere>(
        model.calls("match", json!({ "type": "box", "cx": [1, 2] })),
    );
    chat.say("Hi")
        .await
        .assert_prompt_contains("A letter")
        .assert_offers(&["match", "weigh"])
        .assert_stayed(r#"{"grams":50}"#);
    chat.say("A box").await.assert_reply("box of 2 g");
}
