//! `gpulat selftest` on the fake driver. The checks that depend on timing are only shown to fail
//! here; `scripts/try-package` sees them hold.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{fake, stdout};

/// The exit status, and the checks by their ids.
fn selftest(settings: &[&str]) -> (i32, BTreeMap<String, Value>) {
    let output = fake::gpulat("selftest --json", settings).output().unwrap();
    let text = stdout(&output);
    assert!(!text.contains(env!("CARGO_MANIFEST_DIR")) && !text.contains("/tmp"), "{text}");
    let report: Value = serde_json::from_str(&text).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let checks = checks.map(|check| (check["id"].as_str().unwrap().to_owned(), check.clone()));
    (output.status.code().unwrap(), checks.collect())
}

#[track_caller]
fn assert_all(checks: &BTreeMap<String, Value>, ids: &str, status: &str) {
    for check in ids.split(' ').map(|id| &checks[id]) {
        assert_eq!(check["status"], status, "{check}");
        assert_eq!(check["meaning"].is_string(), status == "failed", "{check}");
    }
}

#[test]
fn a_jetson_with_a_fast_clock_and_no_rival_fails_only_for_those() {
    let (status, checks) = selftest(&["JETSON=1", "RATE=2", "ALONE=1"]);
    assert_eq!(status, 1);
    assert_all(&checks, "driver watch-results watch-managed watch-events", "ok");
    assert_all(&checks, "clock watch-gpu-time rival", "failed");
    assert!(!checks["clock"]["detail"].as_str().unwrap().contains("could not be measured"));
    assert_all(&checks, "stacks-waiting stacks-python", "ok");
    let running = &checks["stacks-running"];
    let is_refused = running["detail"].as_str().unwrap().contains("allows it");
    assert_eq!(running["status"], if is_refused { "skipped" } else { "ok" });
}

#[test]
fn wrong_results_fail_the_probe_in_every_memory_mode_and_the_loops() {
    let (status, checks) = selftest(&["WRONG=1", "ALONE=1"]);
    assert_eq!(status, 1);
    assert_all(
        &checks,
        "probe-device probe-pinned probe-pageable probe-mapped probe-managed",
        "failed",
    );
    assert_all(
        &checks,
        "watch-results watch-managed watch-events watch-frames watch-cost",
        "failed",
    );
}

#[test]
fn checks_that_hangs_kept_from_running_blame_nothing() {
    let (status, checks) = selftest(&["FAIL=cuStreamSynchronize:-1:50", "ALONE=1"]);
    assert_eq!(status, 1);
    for id in ["watch-events", "watch-cost", "stacks-python", "rival"] {
        assert_all(&checks, id, "failed");
        assert!(checks[id]["detail"].as_str().unwrap().contains("not tried"), "{}", checks[id]);
        assert_eq!(checks[id]["meaning"], "Mend the failures above first.");
    }
}

#[test]
fn without_a_gpu_the_status_is_3() {
    let (status, checks) = selftest(&["FAIL=cuInit:100"]);
    assert_eq!((status, checks.len()), (3, 1));
    assert!(checks["driver"]["detail"].as_str().unwrap().contains("found no GPU"));
}

#[test]
fn a_python_that_does_not_stay_where_it_should_fails_its_check() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/true", folder.path().join("python3")).unwrap();
    let answer = |path: &std::path::Path| {
        stdout(&fake::gpulat("__look python", &[]).env("PATH", path).output().unwrap())
    };
    assert_eq!(answer(folder.path()), "\"NotRead\"");
    assert!(answer(&folder.path().join("empty")).contains("no python3"));
}
