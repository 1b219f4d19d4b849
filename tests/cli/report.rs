//! The report as text.

use unicode_width::UnicodeWidthStr;

use crate::support::{fixture, gpulat, json, text};

#[test]
fn the_verdict_comes_first_and_every_line_fits() {
    let analyze = || {
        let mut command = gpulat(&["analyze"]);
        command.arg(fixture("samples/rival-100ms.csv.gz"));
        command
    };
    let report = text(&mut analyze());
    let opening = report.split("\n\n").next().unwrap().replace('\n', " ");
    assert_eq!(opening, json(&mut analyze())["segments"][0]["verdict"]);
    assert!(report.contains("in queue every 100.0 ms: 80 times"), "{report}");
    assert!(report.lines().all(|line| line.width() <= 80 || line.contains('`')), "{report}");
}

#[test]
fn a_simulation_says_so_before_anything_else() {
    let report = text(&mut gpulat(&["run", "--demo", "--duration", "2s"]));
    assert!(report.starts_with("SIMULATED"), "{report}");
    for part in ["Knobs", "Clock", "Cold start", "Evidence", "Fix", "gpulat sweep idle"] {
        assert!(report.contains(part), "{part}: {report}");
    }
}
