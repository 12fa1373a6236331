mod failures;
mod guard;
mod recording;
mod steps;

/// The message that `test` panics with.
fn panic_of(test: impl FnOnce()) -> String {
    *std::panic::catch_unwind(std::panic::AssertUnwindSafe(test))
        .expect_err("it panics")
        .downcast()
        .unwrap()
}
