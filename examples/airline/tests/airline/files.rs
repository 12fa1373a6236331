use picoflow_airline::benchmark::{Benchmark, RECORDINGS};
use picoflow_airline::domain::{Cancellation, Write};
use picoflow_testkit::json;

use crate::fixture::*;

#[track_caller]
fn assert_load_fails(folder: &std::path::Path, parts: &[&str]) {
    let error = Benchmark::load(folder).err().unwrap().to_string();
    for part in parts {
        assert!(error.contains(part), "no `{part}` in: {error}");
    }
}

#[test]
fn a_missing_folder_or_file_is_named() {
    let folder = folder();
    assert_load_fails(&folder.path().join("absent"), &["cannot read", "absent"]);
    std::fs::remove_file(folder.path().join("users.json")).unwrap();
    assert_load_fails(folder.path(), &["cannot read", "users.json"]);
}

#[test]
fn a_malformed_file_is_named_with_the_place() {
    let cases = [
        ("users.json", "\"gold\"", "\"tin\"", "gus.membership"),
        (
            "reservations.json",
            "2024-05-13",
            "2024-13-05",
            "FLOWN.flights[0].date",
        ),
        ("flights.json", "\"landed\"", "\"lost\"", "PF1.dates"),
        (RECORDINGS, "\"assistant\"", "\"robot\"", "[0].traj[1]"),
        (RECORDINGS, "\"reward\":", "\"reward\"", "[0]"),
    ];
    for (file, right, wrong, place) in cases {
        let folder = folder();
        let path = folder.path().join(file);
        let text = std::fs::read_to_string(&path).unwrap();
        std::fs::write(&path, text.replace(right, wrong)).unwrap();
        assert_load_fails(folder.path(), &[file, place, "line"]);
    }
}

#[test]
fn recordings_must_be_whole_tasks() {
    let folder = folder();
    let first = recording(3, 0, &task(&[], &[]), 1.0, &[]);
    let other_task = recording(3, 1, &task(&["PLAIN"], &[]), 1.0, &[]);
    let cases = [
        (json!([]), "no conversations"),
        (
            json!([first, first]),
            "task 3: it needs each trial from 0 to 1 once",
        ),
        (json!([first, other_task]), "task 3: its trials differ"),
    ];
    for (recordings, problem) in cases {
        save(folder.path(), RECORDINGS, &recordings);
        assert_load_fails(folder.path(), &[RECORDINGS, problem]);
    }
}

#[test]
fn a_clone_is_a_database_of_its_own() {
    let untouched = database();
    let mut changed = untouched.clone();
    let reservation_id = "PLAIN".into();
    changed
        .apply(&Write::Cancel(Cancellation { reservation_id }))
        .unwrap();
    assert_eq!(untouched.differences(&changed), ["PLAIN"]);
    assert_eq!(untouched.reservation("PLAIN").unwrap().status, None);
}
