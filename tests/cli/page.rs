//! The report as an HTML page. `tests/browser/check` opens such pages in a real browser.

use std::process::Command;

use crate::support::loops::log;
use crate::support::{failure, fake, fixture, gpulat, text};

/// Runs it with `--html`, which comes before `rest`. Returns the page.
fn page(command: &mut Command, rest: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    text(command.arg("--html").arg(&path).args(rest));
    std::fs::read_to_string(path).unwrap()
}

fn assert_has(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(page.contains(part), "{part}: {page}"));
}

#[test]
fn a_run_and_its_recording_give_the_same_page() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("run.gpulat");
    let mut run = gpulat(&["run", "--demo=program-snapshot", "--duration", "20s", "--record"]);
    let live = page(run.arg(&recording), &["--deadline", "20ms"]);
    let pictures = ["class=\"timeline\"", "class=\"histogram\"", "class=\"frames\"", "GPU clock"];
    assert_has(&live, &pictures);
    assert_has(&live, &["SIMULATED", "deadline of 20 ms", "slow-code", "class=\"stack\""]);
    let export = ["export", "--format", "html", "--deadline", "20ms"];
    assert_eq!(text(gpulat(&export).arg(&recording)), live);
    assert_eq!(page(gpulat(&["analyze"]).arg(&recording), &["--deadline", "20ms"]), live);
}

#[test]
fn a_watched_program_gets_its_page() {
    let program = fake::driver().join("loop");
    let page =
        page(&mut fake::gpulat("watch", &[]), &["--", program.to_str().unwrap(), "cycles=300"]);
    assert_has(&page, &["<title>gpulat report: loop", "class=\"timeline\"", "A usual cycle"]);
}

#[test]
fn a_comparison_and_several_files_are_drawn_run_by_run() {
    let files = ["samples/rival-100ms.csv.gz", "samples/quiet-2khz.csv.gz"].map(fixture);
    for (command, opening) in [("compare", "B is better than A"), ("analyze", "side by side")] {
        let page = page(gpulat(&[command]).args(&files), &[]);
        assert_has(&page, &[opening, "gpu-contention"]);
        assert_eq!(page.matches("class=\"timeline\"").count(), 2);
    }
}

#[test]
fn a_sweep_gets_its_page() {
    let page = page(&mut gpulat(&["sweep", "idle", "--demo=quiet", "--duration", "5ms"]), &[]);
    assert_has(&page, &["SIMULATED", "class=\"dots\"", "Conclusion"]);
}

#[test]
fn a_night_makes_a_small_page_that_still_shows_its_one_stall() {
    let row = |cycle: i64| format!("{},{}\n", cycle * 500, if cycle == 1_000 { 170 } else { 20 });
    let night = log(&format!("time_ms,latency_ms\n{}", (0..72_000).map(row).collect::<String>()));
    let page = page(gpulat(&["analyze"]).arg(night.path()), &[]);
    assert!(page.len() < 200_000, "{}", page.len());
    assert_has(&page, &["<title>170 ms at about", ">8 h<"]);
}

#[test]
fn a_page_never_replaces_a_recording_and_a_bad_path_costs_no_run() {
    let other = log("kept");
    let mut slip = gpulat(&["analyze", "--html"]);
    slip.arg(other.path()).arg(fixture("samples/quiet-2khz.csv.gz"));
    assert!(failure(&mut slip, 2).contains("would replace"));
    assert_eq!(std::fs::read_to_string(other.path()).unwrap(), "kept");
    let mut run =
        gpulat(&["run", "--demo", "--duration", "forever", "--html", "/no/folder/a.html"]);
    assert!(failure(&mut run, 4).contains("its folder does not exist"));
}

#[test]
fn one_file_is_never_two_outputs_or_an_output_and_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let refused = |line: &str| {
        let arguments: Vec<_> = line.split(' ').collect();
        failure(gpulat(&arguments).current_dir(&folder), 2)
    };
    for line in [
        "run --demo=rival --record x.html --html x.html",
        "run --demo=rival --record x.html --metrics-file ./x.html",
        "sweep idle --demo=quiet --record x.html --html x.html",
        "watch --report x.html --html ./x.html -- touch ran",
        "watch --report x.html --record x.html -- touch ran",
    ] {
        assert!(refused(line).contains("two outputs"), "{line}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let input = folder.path().join("in.html");
    std::fs::write(&input, "kept").unwrap();
    std::os::unix::fs::symlink(&input, folder.path().join("link.html")).unwrap();
    for line in [
        "analyze in.html --html link.html",
        "compare other in.html --html in.html",
        "watch --baseline in.html --record in.html --force -- true",
        "watch --report in.html -- ./in.html",
        "--demo --baseline in.html --record in.html --force",
    ] {
        assert!(refused(line).contains("is the input"), "{line}");
    }
    assert_eq!(std::fs::read_to_string(input).unwrap(), "kept");
}

#[test]
fn the_clock_of_one_gpu_is_never_drawn_under_another() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("run.gpulat");
    let mut run = gpulat(&["run", "--demo=late-gpu", "--device", "0,1", "--duration", "4s"]);
    text(run.arg("--record").arg(&recording));
    for flag in ["--segment", "--device"] {
        let has_clock = |number| {
            let mut export = gpulat(&["export", "--format", "html", flag, number]);
            text(export.arg(&recording)).contains("GPU clock: ")
        };
        assert_eq!(["0", "1"].map(has_clock), [true, false], "{flag}");
    }
}
