//! `assert_sessions_survive`.

use picoflow::RegisteredFlow;
use picoflow_testkit::assert_sessions_survive;

use super::panic_of;
use crate::support::assert_contains;

macro_rules! version {
    ($module:ident: flow($($flow:tt)*) step $options:tt $fields:tt room $room:tt kinds $kinds:tt $($restore:item)?) => {
        mod $module {
            use picoflow::prelude::*;

            #[data]
            struct Room $room

            #[data]
            enum Kind $kinds

            #[step $options]
            struct Stay $fields

            #[step]
            impl Step for Stay {
                fn prompt(&self, _cx: &Cx) -> &str {
                    "Stay"
                }
            }

            #[flow(steps(Stay), $($flow)*)]
            pub struct Hotel;

            #[flow]
            impl Flow for Hotel {
                fn model(&self) -> Model {
                    Model::new("mock", "main")
                }

                $($restore)?
            }
        }
    };
}

version!(original: flow() step() { nights: u8, guest: String, rooms: Vec<Room> } room { kind: Kind } kinds { Single, Twin });
version!(compatible:
    flow(id = "Inn", aliases("Hotel"))
    step(id = "Visit", aliases("Stay")) { nights: u32, #[serde(alias = "guest")] name: Option<String>, rooms: Vec<Room>, paid: bool }
    room { kind: Kind, view: Option<bool>, #[serde(default)] floor: u8 }
    kinds { Single, Twin, Suite }
);
version!(renamed: flow(id = "Inn") step(id = "Visit") { rooms: Vec<Room> } room { kind: Kind } kinds { Single });
version!(reshaped: flow() step(memory = "desk") { nights: String, name: String, rooms: Vec<Room> } room { kind: Kind, floor: u8 } kinds { Single });
version!(unmigrated: flow(version = 2) step() { nights: String, rooms: Vec<Room> } room { kind: Kind } kinds { Single });
version!(migrated: flow(version = 2) step(id = "Visit") { rooms: Vec<Room> } room { kind: Kind } kinds { Single }
    fn restore(&self, _session: &mut StoredSession) -> Result<Restore> {
        Ok(Restore::Reject)
    }
);

fn after_original<F: RegisteredFlow>() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hotel.json");
    assert_contains(
        panic_of(|| assert_sessions_survive::<original::Hotel>(&path)),
        "Commit it",
    );
    assert_sessions_survive::<original::Hotel>(&path);
    assert_sessions_survive::<F>(&path);
    assert_contains(
        panic_of(|| assert_sessions_survive::<original::Hotel>(&path)),
        "would not survive",
    );
}

#[test]
fn a_compatible_or_migrated_change_passes_and_becomes_the_snapshot() {
    after_original::<compatible::Hotel>();
    after_original::<migrated::Hotel>();
}

#[test]
fn a_higher_version_alone_is_no_migration() {
    let message = panic_of(after_original::<unmigrated::Hotel>);
    assert_contains(&message, "`Stay.nights` changed from u8 to string");
    assert_contains(&message, "migrate in Flow::restore, which the flow lacks");
}

#[test]
fn a_rename_names_the_alias_to_add() {
    let message = panic_of(after_original::<renamed::Hotel>);
    assert_contains(&message, r#"Add aliases("Hotel") to its #[flow]"#);
    assert_contains(
        &message,
        r#"Add aliases("Stay") to the step that replaces it"#,
    );
}

#[test]
fn each_breaking_change_of_shape_is_named_with_its_fix() {
    let message = panic_of(after_original::<reshaped::Hotel>);
    for problem in [
        "would lose its memory 'Stay'",
        "`Stay.nights` changed from u8 to string",
        r#"`Stay.guest` is gone, and its data would be lost. If it was renamed, add #[serde(alias = "guest")]"#,
        "`Stay.rooms.floor` is new, and stored sessions lack it. Add #[serde(default)]",
        "`Stay.rooms.kind` lost its variant `Twin`",
        "set version = 2 and migrate in Flow::restore",
    ] {
        assert_contains(&message, problem);
    }
}
