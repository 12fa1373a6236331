//! What `assert_sessions_survive` makes of inputs, forms, proofs, states and sets.

use picoflow_testkit::assert_sessions_survive;

use super::*;

/// One version of a flow.
macro_rules! version {
    ($module:ident: proof($($proof:tt)*), step($($step:tt)*), form { $($form:tt)* }, state { $($state:tt)* }) => {
        mod $module {
            use super::*;

            #[proof($($proof)*)]
            struct Verified(());

            #[form]
            struct Order { $($form)* }

            #[state]
            struct Customer { verified: Option<Verified>, $($state)* }

            #[step($($step)*)]
            struct Take;

            #[step]
            impl FormStep for Take {
                type Form = Order;

                fn prompt(&self, _cx: &Cx) -> &str {
                    "Take"
                }

                fn on_complete(&mut self, _cx: &mut Cx, _: Order) -> Result<Route> {
                    Ok(back())
                }
            }

            #[step_set(steps(Take), state(Customer))]
            struct Ordering;

            flow_with!(Shop(steps(EndSession), state(Customer), include(Ordering)));

            pub fn check(path: &std::path::Path) {
                assert_sessions_survive::<Shop>(path)
            }
        }
    };
}

version!(first: proof(), step(input = u8), form { boxes: u8 }, state { name: String });
version!(grown: proof(id = "Known", aliases("Verified")), step(input = u32), form { #[serde(alias = "boxes")] count: u32, street: String }, state { name: String });
version!(no_input: proof(), step(), form { boxes: u8 }, state { name: String });
version!(retyped: proof(id = "Known"), step(input = String), form { count: u8 }, state { name: u8 });

fn problems(old: fn(&std::path::Path), new: fn(&std::path::Path)) -> String {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("shop.json");
    std::panic::catch_unwind(|| old(&path)).unwrap_err();
    std::panic::catch_unwind(|| new(&path))
        .err()
        .map_or_else(String::new, |panic| *panic.downcast().unwrap())
}

#[test]
fn compatible_changes_pass() {
    assert_eq!(problems(first::check, grown::check), "");
    assert_eq!(problems(first::check, no_input::check), "");
}

#[test]
fn each_change_that_would_strand_a_session_is_named() {
    assert_contains(
        problems(no_input::check, first::check),
        "Step 'Take' now takes an input",
    );
    let found = problems(first::check, retyped::check);
    for problem in [
        "`Take's input` changed from u8 to string",
        "`Take's form.boxes` is gone",
        "`Customer.name` changed",
        "to a #[proof], aliases(\"Verified\")",
    ] {
        assert_contains(&found, problem);
    }
}
