//! What must cost no more in a long session, or with many readers.

use picoflow::Compaction;

use super::*;
use crate::support::Meter;

async fn talk(rig: &Rig, session: SessionId, turns: usize) {
    for number in 0..turns {
        rig.say(session, &format!("Message {number:0200}")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_signal_is_sent_without_reading_the_memory() {
    let meter = Meter::default();
    let [here, there] = [(); 2].map(|()| Rig::new(|it| it.flow::<Desk>().store(meter.clone())));
    let id = here.open().await;
    for number in 0..90 {
        here.engine
            .signal(id, &Tracking)
            .id(number.to_string())
            .await
            .unwrap();
    }
    talk(&here, id, 300).await;
    meter.tap.take();
    let first = there.engine.signal(id, &Tracking).id("0").await.unwrap();
    let read = meter.tap.take().read;
    assert!(first.is_repeat());
    assert!(read < 10_000, "{read} bytes");
}

#[tokio::test(start_paused = true)]
async fn idle_followers_share_one_query() {
    let meter = Meter::default();
    let rig = Rig::new(|it| {
        it.flow::<Desk>()
            .store(meter.clone())
            .journal(Level::Transcript)
    });
    let mut followers = Vec::new();
    for _ in 0..50 {
        let id = rig.open().await;
        let journal = rig.engine.journal(id).transcript();
        let mut follower = journal.follow(journal.page(0, 99).await.unwrap().last());
        followers.push((id, tokio::spawn(async move { follower.next_entry().await })));
    }
    sleep(SECOND + SECOND / 10).await;
    meter.tap.take();
    sleep(10 * SECOND).await;
    assert_eq!(meter.tap.take().calls, 40);

    let (id, following) = followers.remove(7);
    rig.say(id, "More").await;
    let entry = following.await.unwrap().unwrap().unwrap();
    assert_eq!(entry.to_string(), "user: More");
}

#[tokio::test(start_paused = true)]
async fn a_rewind_reads_the_journal_from_a_snapshot() {
    let meter = Meter::default();
    let rig = Rig::new(|builder| {
        let window = |config: &mut FlowConfig| _ = config.compaction("Help", Compaction::window(6));
        let builder = builder.flow_with::<Desk>(window).store(meter.clone());
        builder.journal(Level::Transcript)
    });
    let id = rig.open().await;
    let journal = rig.engine.journal(id);
    let mut befores = Vec::new();
    for _ in 0..3 {
        talk(&rig, id, 250).await;
        let before = rig.session(id).await.messages_in("Help").to_vec();
        rig.say(id, "A slip").await;
        befores.push((rig.last_turn(id).await, before));
    }

    // Each goes back past the snapshots that served the last.
    for (turn, before) in befores.into_iter().rev() {
        meter.tap.take();
        journal.rewind(turn).await.unwrap();
        let read = meter.tap.take().read;
        assert!(read < 80_000, "{read} bytes");
        rig.say(id, "Again").await;
        let rebuilt = journal.state_before(rig.last_turn(id).await).await.unwrap();
        assert_eq!(rebuilt.messages_in("Help"), before);
    }
}
