/// After a change of message or of compiler, run this with `TRYBUILD=overwrite` and read the diff.
#[test]
fn each_mistake_fails_with_its_message() {
    trybuild::TestCases::new().compile_fail("tests/fail/*.rs");
}
