use super::*;

#[tokio::test]
async fn pass_k_is_the_chance_that_k_drawn_trials_all_pass() {
    let report = report_of(&["pppp", "ppff", "ffff", "ppoo"]).await;
    let value = |k| report.pass_k(k).map(|pass| ((pass.value * 1e4).round() / 1e4, pass.scenarios));
    // (1 + 1/2 + 0 + 1) / 4, (1 + 1/6 + 0 + 1) / 4, and then without the last scenario.
    let expected = [None, Some((0.625, 4)), Some((0.5417, 4)), Some((0.3333, 3)), Some((0.3333, 3)), None];
    assert_eq!([0, 1, 2, 3, 4, 5].map(value), expected);

    // Wilson's intervals for 8 of 10 and for 10 of 10.
    for (row, interval) in [("ppppppppff", "0.800 (0.490 to 0.943)"), ("pppppppppp", "1.000 (0.722 to 1.000)")] {
        assert_eq!(report_of(&[row]).await.pass_k(1).unwrap().to_string(), interval);
    }
}

#[tokio::test]
async fn only_a_drop_beyond_chance_or_a_lost_score_fails_a_comparison() {
    let baseline = report_of(&["pppp", "pppp", "ppff"]).await;
    for (rows, has_dropped, worse) in [
        (&["pppp", "pppp", "pppp"][..], false, &[][..]),
        (&["pppf", "pppp", "ppff"], false, &["0"]),
        (&["pfff", "ppff", "ppff"], true, &["0", "1"]),
        (&["pppp", "oooo", "ppff"], true, &[]),
        (&["pppp"], false, &[]),
    ] {
        let comparison = report_of(rows).await.compare(&baseline);
        assert_eq!(comparison.has_dropped(), has_dropped, "{comparison}");
        assert_eq!(comparison.worse().collect::<Vec<_>>(), worse);
    }
    let comparison = report_of(&["ffff", "oooo"]).await.compare(&baseline);
    let lines = ["pass^1 changed by -1.000 over 1 scenarios: a drop.", "  0: 4/4 before, 0/4 now", "  1: no trial was scored", "1 of the baseline's scenarios were not run."];
    assert_eq!(comparison.to_string().lines().collect::<Vec<_>>(), lines);
}

#[tokio::test]
async fn a_saved_report_has_four_forms_and_loads_again() {
    let report = report_of(&["pf", "po"]).await;
    let folder = tempfile::TempDir::new().unwrap();
    report.save(folder.path().join("new")).unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join("new").join(name)).unwrap();
    assert_eq!(Report::load(folder.path().join("new/report.json")).unwrap(), report);

    let text = read("report.txt");
    for line in [
        "2 passed, 1 failed. Not scored: 1 in an outage, 0 unjudged.",
        "pass^2  0.000 (0.000 to 0.793), of the 1 scenarios with 2 scored",
        "Never reached, steps: HandOver",
        "Never reached, edges: Counter -> HandOver",
        "  1/2  0: no reply has 'p'",
    ] {
        assert!(text.lines().any(|own| own == line), "{text}");
    }
    assert!(read("report.xml").contains(r#"tests="4" skipped="0" failures="1" errors="1""#), "{}", read("report.xml"));
    let page = read("report.html");
    assert_eq!((page.matches("<details").count(), page.matches("<rect").count()), (2, 2));
}

#[tokio::test]
async fn conversation_text_stays_text_in_every_form() {
    let hostile = "</li><script>alert(1)</script> ]]> \" onload=\"x \u{0}\u{1b}[2J\u{ffff} &amp;";
    let scenario = Scenario::new(hostile, User::script([hostile])).never_says("<script>");
    let report = suite([scenario]).run().await.unwrap();
    for markup in [report.to_html(), report.to_junit()] {
        assert!(markup.contains("&lt;script&gt;alert(1)") && markup.contains("&amp;amp;"));
        assert!(!markup.contains("<script") && !markup.contains("]]>") && !markup.contains("\" onload"), "{markup}");
    }
    assert!(!report.to_junit().contains(['\0', '\u{1b}', '\u{ffff}']));
}
