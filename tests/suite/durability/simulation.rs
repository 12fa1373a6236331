//! The first of the seeded schedules. `cargo run --bin simulate -- FIRST_SEED COUNT` runs more.

use picoflow_tests::simulation;

#[test]
fn no_schedule_breaks_an_invariant() {
    let acknowledged = |seed| simulation::run(seed).unwrap_or_else(|failure| panic!("{failure}"));
    let schedules = super::scaled(100);
    let turns: usize = (0..schedules as u64).map(acknowledged).sum();
    assert!(
        turns > 8 * schedules,
        "the faults left room for only {turns} turns"
    );
}

/// Each has found a fault that takes thousands of seeds to meet.
#[test]
fn nor_do_the_rare_ones() {
    for seed in [
        1301, 2663, 2705, 2751, 3072, 8256, 9363, 14_614, 47_894, 48_039, 87_552,
    ] {
        simulation::run(seed).unwrap_or_else(|failure| panic!("{failure}"));
    }
}
