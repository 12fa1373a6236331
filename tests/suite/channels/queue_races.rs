//! An enqueued turn is settled once, though two replicas may have begun it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use picoflow::Middleware;
use picoflow::middleware::Input;
use picoflow::store::MemoryStore;
use tokio::time::sleep;

use super::queue::{delivered, text};
use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// Takes so long over "Cancel it", before anything is saved, and then fails or passes it.
struct Slow {
    takes: Duration,
    fails: bool,
}

impl Middleware for Slow {
    async fn on_input(&self, _cx: &mut Cx, message: Message) -> Result<Input> {
        if message.text() == "Cancel it" {
            sleep(self.takes).await;
            if self.fails {
                return Err("stumbled".into());
            }
        }
        Ok(Input::Pass(message))
    }
}

#[derive(Default)]
struct Shop {
    store: MemoryStore,
    calendar: Calendar,
}

impl Shop {
    /// One that fails cannot record that either, so its apology gets a session of its own.
    fn replica(&self, takes: Duration, fails: bool) -> Engine {
        let refuses = AtomicBool::new(fails);
        let store = spy_on(self.store.clone(), move |_| {
            refuses.swap(false, Relaxed).then_some(Fault::Refused)
        });
        let answers_each = |config: &mut FlowConfig| {
            config.bursts(Bursts::Queue);
        };
        let builder = in_memory()
            .flow_with::<Tables>(answers_each)
            .provider("mock", echo())
            .middleware(Slow { takes, fails })
            .store(store);
        self.calendar.give_to(builder).build().unwrap()
    }

    /// Begins "Cancel it", and lets its lease pass, so that a worker will begin it too.
    async fn begin_on(&self, engine: &Engine) {
        let turn = text("1", "Cancel it");
        engine.enqueue(turn, "Sorry").await.unwrap();
        sleep(SECOND).await;
        self.calendar.skip(16 * SECOND);
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_was_apologised_for_does_not_run_after_later_ones() {
    let shop = Shop::default();
    let stalled = shop.replica(5 * SECOND, false);
    shop.begin_on(&stalled).await;

    let failing = shop.replica(Duration::ZERO, true);
    let later = text("2", "No, move it");
    failing.enqueue(later, "Sorry").await.unwrap();
    let mut texts = delivered(&failing).await;
    texts.sort();
    assert_eq!(texts, ["No, move it", "Sorry"]);
    assert_eq!(delivered(&stalled).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn nor_is_it_answered_too() {
    let shop = Shop::default();
    let stalled = shop.replica(5 * SECOND, false);
    shop.begin_on(&stalled).await;

    let failing = shop.replica(Duration::ZERO, true);
    assert_eq!(delivered(&failing).await, ["Sorry"]);
    assert_eq!(delivered(&stalled).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn one_that_was_answered_is_not_apologised_for_too() {
    let shop = Shop::default();
    let failing = shop.replica(5 * SECOND, true);
    shop.begin_on(&failing).await;

    let well = shop.replica(Duration::ZERO, false);
    assert_eq!(delivered(&well).await, ["Cancel it"]);
    assert_eq!(delivered(&failing).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn one_that_a_worker_claims_while_it_runs_is_still_answered() {
    let shop = Shop::default();
    let engine = shop.replica(5 * SECOND, false);
    shop.begin_on(&engine).await;
    assert_eq!(delivered(&engine).await, ["Cancel it"]);
}

#[tokio::test(start_paused = true)]
async fn turns_that_have_begun_bring_no_erased_customer_back() {
    for fails in [false, true] {
        let shop = Shop::default();
        let engine = shop.replica(5 * SECOND, fails);
        shop.begin_on(&engine).await;
        let later = text("2", "No, move it");
        engine.enqueue(later, "Sorry").await.unwrap();

        engine.customer_by_key(ADA).erase().await.unwrap();
        assert_eq!(delivered(&engine).await, [""; 0]);
        assert_eq!(sessions(&engine).await.len(), 0);
    }
}
