use super::*;

on_each_store!(staff_take_the_conversation_and_give_it_back);

async fn staff_take_the_conversation_and_give_it_back(rig: Rig) {
    let other = rig.start("Hi").await;
    let id = rig.start("!human").await;
    let staff = rig.replica().engine.staff("Mia");
    assert_fails(
        staff.say(other, "Hello").await,
        ErrorCode::NotHandedOver,
        "not handed over",
    );
    assert_fails(
        staff.hand_back(other, "").await,
        ErrorCode::NotHandedOver,
        "not handed over",
    );
    let listed = rig.engine.hand_overs(None, 9).await.unwrap();
    assert_eq!(
        Vec::from_iter(listed.items().iter().map(|it| it.id())),
        [id]
    );

    let calls = rig.model.calls.load(Relaxed);
    assert!(rig.say(id, "!finish:Anyone?").await.is_silent());
    for _ in 0..2 {
        staff.say(id, "Mia here").id("1").await.unwrap();
    }
    assert_eq!(rig.work().await, ["Mia here"]);
    assert_eq!(rig.attempts.lock()[0].reply().author(), Some("Mia"));
    assert_eq!(rig.model.calls.load(Relaxed), calls, "the model is silent");
    assert_eq!(
        rig.transcript(id).await[1..],
        [
            "assistant: One moment",
            "user: !finish:Anyone?",
            "Mia: Mia here"
        ]
    );

    staff.hand_back(id, "Offer a voucher").await.unwrap();
    assert_fails(
        staff.say(id, "And").await,
        ErrorCode::NotHandedOver,
        "not handed over",
    );
    assert_contains(&rig.work().await[0], "Their note for you: Offer a voucher");
    assert_eq!(rig.say(id, "Thanks").await.text(), "Desk<Thanks>");
    assert!(
        rig.engine
            .hand_overs(None, 9)
            .await
            .unwrap()
            .items()
            .is_empty()
    );
}

#[tokio::test]
async fn a_second_hand_back_does_not_end_the_next_hand_over() {
    let rig = Rig::new();
    let id = rig.start("!human").await;
    for (name, is_repeat) in [("Mia", false), ("Sam", true)] {
        let sent = rig.engine.staff(name).hand_back(id, "").await.unwrap();
        assert_eq!(sent.is_repeat(), is_repeat);
    }
    rig.work().await;
    rig.say(id, "!human").await;
    assert_eq!(rig.work().await, NOTHING);
    assert!(
        !rig.engine
            .staff("Sam")
            .hand_back(id, "")
            .await
            .unwrap()
            .is_repeat()
    );
}

#[tokio::test]
async fn nor_does_one_that_a_timer_came_before() {
    let rig = Rig::new();
    let id = rig.start("!set:limit:1:back human").await;
    rig.pass(HOUR * 2);
    rig.engine.staff("Mia").hand_back(id, "").await.unwrap();
    rig.work().await;
    rig.say(id, "!human").await;
    assert_eq!(rig.work().await, NOTHING);
    assert_eq!(rig.session(id).await.current_step(), "HandOver");
}

#[tokio::test]
async fn a_test_plays_staff() {
    let model = doing("human").says("I am back.");
    let mut chat = chat(&model);
    chat.say("A person, please").await.assert_at::<HandOver>();
    chat.say("Hello?").await.assert_silent();
    chat.staff_say(" ")
        .await
        .assert_error(ErrorCode::InvalidRequest, "cannot be empty");
    chat.staff_say("Hello!").await.assert_reply("Hello!");
    let outcome = chat.hand_back("Solved").await;
    outcome.assert_reply("I am back.").assert_at::<Desk>();
    assert_eq!(
        lines(&outcome.session().messages_in("HandOver")[1..]),
        ["user: Hello?", "assistant: Hello!"]
    );
}

#[tokio::test]
async fn it_must_be_a_detour() {
    let outcome = chat(&doing("wrongly_human")).say("A person").await;
    outcome
        .assert_error(ErrorCode::HookFailed, "Reach it with `detour`")
        .assert_at::<Desk>();
}

#[tokio::test]
async fn a_message_straight_after_the_hand_back_reaches_the_model() {
    let rig = Rig::new();
    let id = rig.start("!human").await;
    rig.engine.staff("Mia").hand_back(id, "").await.unwrap();
    assert_eq!(
        rig.say(id, "One more thing").await.text(),
        "Desk<One more thing>"
    );
}

#[tokio::test]
async fn staffs_message_goes_out_although_a_timer_ended_the_hand_over() {
    let rig = Rig::new();
    let id = rig.start("!set:limit:1:back human").await;
    rig.pass(HOUR * 2);
    rig.engine
        .staff("Mia")
        .say(id, "Sorry for the wait")
        .await
        .unwrap();
    assert_eq!(rig.work().await[1], "Sorry for the wait");
}
