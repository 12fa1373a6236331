//! Turns that wait for a session, and then go away.

use picoflow::store::backend::SessionRecord;
use picoflow::store::{Filter, Store, StoreError};
use picoflow_tests::tap::{Tap, Tapped};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_ticket_that_is_left_over_keeps_no_session_from_a_purge() {
    let one = Rig::desk();
    let other = Rig::new(|builder| builder.flow::<Desk>().store(one.engine.store().clone()));
    let id = one.open().await;
    one.model_takes(5 * SECOND);
    let turn = || one.turn().session(id).message("Hello").request_id("1");
    let repeat = async {
        sleep(SECOND).await;
        other.engine.run(turn()).await
    };
    let (first, repeat) = tokio::join!(one.engine.run(turn()), repeat);
    assert_eq!(first.unwrap(), repeat.unwrap());
    assert_eq!(one.engine.store().purge(&Filter::all()).await.unwrap(), 1);
}

#[derive(Clone, Default)]
struct SlowCommits;

impl Tap for SlowCommits {
    async fn commit(&self, store: &MemoryStore, record: SessionRecord) -> Result<(), StoreError> {
        sleep(2 * SECOND).await;
        store.commit(record).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_was_kept_for_a_turn_which_has_gone_is_given_up() {
    let store = Tapped::<SlowCommits>::default();
    let one = Rig::new(|builder| builder.flow::<Desk>().store(store.clone()));
    let other = Rig::new(|builder| builder.flow::<Desk>().store(store.store.clone()));
    let id = one.open().await;
    one.model_takes(SECOND);
    let impatient = tokio::time::timeout(2 * SECOND, one.say(id, "Second"));
    let (_, gone) = tokio::join!(biased; one.say(id, "First"), impatient);
    assert!(gone.is_err());

    let started = Instant::now();
    other.say(id, "Third").await;
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_refused_after_its_wait_holds_up_no_other() {
    let one = Rig::desk();
    let other = Rig::new(|builder| builder.flow::<Desk>().store(one.engine.store().clone()));
    let id = one.open().await;
    let asked = one.call(id, "charge", json!({})).await;
    one.model_takes(5 * SECOND);
    let too_late = async {
        sleep(SECOND).await;
        let approval = asked.approval().unwrap().id();
        other
            .engine
            .run(other.turn().session(id).approve(approval))
            .await
    };
    let (_, refused) = tokio::join!(one.say(id, "No"), too_late);
    assert!(refused.is_err());

    let started = Instant::now();
    other.say(id, "Hello").await;
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[derive(Clone)]
struct Distant;

impl Tap for Distant {
    async fn around<T: Send>(
        &self,
        call: impl Future<Output = Result<T, StoreError>> + Send,
    ) -> Result<T, StoreError> {
        sleep(Duration::from_millis(10)).await;
        call.await
    }

    async fn commit(&self, store: &MemoryStore, record: SessionRecord) -> Result<(), StoreError> {
        self.around(store.commit(record)).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_keeps_its_place_while_signals_take_the_numbers_of_the_inbox() {
    let store = MemoryStore::new();
    let one = Rig::new(|builder| builder.flow::<Desk>().store(store.clone()));
    let tap = Distant;
    let other = Rig::new(|builder| builder.flow::<Desk>().store(Tapped { store, tap }));
    let id = one.open().await;
    one.model_takes(SECOND);
    let answered = Log::default();
    let say = async |rig: &Rig, text, after| {
        sleep(after).await;
        rig.say(id, text).await;
        answered.add(text);
    };
    let flood = async {
        for _ in 0..80 {
            sleep(Duration::from_millis(15)).await;
            one.engine.signal(id, &Nudge).await.unwrap();
        }
    };
    tokio::join!(
        say(&one, "First", Duration::ZERO),
        say(&other, "Second", SECOND / 10),
        say(&one, "Third", SECOND * 9 / 10),
        flood
    );
    assert_eq!(answered.all(), ["First", "Second", "Third"]);
}
