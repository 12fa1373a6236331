//! Prompts in files.

use picoflow::prompt;

#[test]
fn placeholders_are_filled_once_and_other_braces_are_text() {
    let name = "{{nights}}";
    let expected = "Help {{nights}}, ¿sí? {{nights}} has 3 nights.\n\
        Answer as {\"stay\": {\"nights\": 3}}, and never as {{}} or {{\"a\": 1}}.";
    assert_eq!(
        prompt!("../../fixtures/prompts/clean.md", name, nights = 3),
        expected
    );
    assert_eq!(
        prompt!("../../fixtures/prompts/windows.md", nights = 1 + 2, name),
        expected
    );
}
