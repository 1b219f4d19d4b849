//! `watch` names the GPU work behind late cycles, in a C program on the fake driver.

use serde_json::Value;

use crate::watch_code::{confirmed, watch_until};

const PROGRAM: &str = "\"$FAKES/gpu_troubles\"";

fn finding(program: &str, cause: &str) -> (Value, Value) {
    let segment = watch_until("", program, |segment| confirmed(segment, cause).is_some());
    (confirmed(&segment, cause).unwrap().clone(), segment)
}

fn says(finding: &Value, field: &str, words: &str) -> bool {
    finding[field].to_string().contains(words)
}

#[test]
fn a_usual_cycle_lists_its_kernels_with_the_costliest_first() {
    let segment = watch_until("", &format!("{PROGRAM} none"), |segment| {
        segment["kernels"].as_array().is_some_and(|all| all.len() == 11)
            && segment["samples"].as_u64() > Some(300)
    });
    let costliest = [0, 1].map(|place| &segment["kernels"][place]);
    let rounded =
        |kernel: &Value| (kernel["time_ns"].as_f64().unwrap() / 400e3).round() as i64 * 400;
    assert_eq!(
        costliest.map(|it| (
            it["name"].as_str().unwrap(),
            it["launches"].as_i64().unwrap(),
            rounded(it)
        )),
        [("layer_work_3", 1, 2_000), ("decode_work", 2, 800)]
    );
    let findings = segment["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["kernels"][0].is_null()), "{segment}");
}

#[test]
fn without_the_drivers_names_the_kernels_are_numbered() {
    let program = format!("env FAKE_NO_NAMES=1 {PROGRAM} none");
    let segment = watch_until("", &program, |segment| segment["kernels"][0].is_object());
    assert_eq!(segment["kernels"][0]["name"], "unnamed kernel #4");
    assert_eq!(segment["kernels"][0]["full_name"], Value::Null);
}

#[test]
fn the_programs_own_second_thread_is_named_and_no_process_is() {
    let (found, segment) = finding(&format!("{PROGRAM} mapper"), "own-gpu-work");
    let kernel = &found["kernels"][0];
    assert_eq!((&kernel["name"], &kernel["thread"]), (&"integrate_work".into(), &"mapper".into()));
    assert!(says(&found, "fix", "share a stream"), "{found}");
    assert!(!says(&segment, "findings", "Stop the other process"), "{segment}");
}

#[test]
fn a_watched_rival_is_told_from_a_node_with_the_same_period() {
    // Each node lives as long as the shell, which becomes the loop.
    let node = |phase| format!("setpriv --pdeathsig KILL {PROGRAM} node:{phase}");
    let script =
        format!("{} & {} & FAKE_RIVAL=207000:20000 exec {PROGRAM} none", node(0), node(100));
    let folder = tempfile::tempdir().unwrap();
    let rival = folder.path().join("rival");
    let script = script.replacen(" & ", &format!(" & echo $! > {}; ", rival.display()), 1);
    let (found, _) = finding(&format!("sh -c '{script}'"), "gpu-contention");
    let pid: u64 = std::fs::read_to_string(rival).unwrap().trim().parse().unwrap();
    assert_eq!(
        found["processes"].as_array().unwrap().iter().map(|it| &it["pid"]).collect::<Vec<_>>(),
        [pid]
    );
    assert_eq!(found["kernels"][0]["name"], "integrate_work");
}

#[test]
fn more_launches_are_counted_against_the_usual() {
    let (found, _) = finding(&format!("{PROGRAM} more"), "more-work");
    assert_eq!(found["kernels"][0]["name"], "decode_work");
    assert!(says(&found, "summary", "40 launches against the usual 12"), "{found}");
    assert!(says(&found, "evidence", "30 times against the usual 2"), "{found}");
}

#[test]
fn a_compiler_gets_its_own_fix_and_its_code_is_not_called_slow() {
    let program = format!("env FAKE_SLOW=cuModuleLoadData:200:1 {PROGRAM} compile");
    let (found, segment) = finding(&program, "compiling");
    assert!(says(&found, "fix", "TORCH_LOGS=recompiles"), "{found}");
    assert!(confirmed(&segment, "slow-code").is_none(), "{segment}");
}

#[test]
fn a_kernel_that_grows_is_found_among_the_others() {
    for trouble in ["grow", "bystander"] {
        let (found, segment) = finding(&format!("{PROGRAM} {trouble}"), "slow-kernel");
        assert_eq!(found["kernels"][0]["name"], "layer_work_6");
        assert!(!says(&segment, "findings", "draw_work"), "{segment}");
    }
}

#[test]
fn a_costly_kernel_in_place_of_a_cheap_one_is_more_work() {
    let (found, _) = finding(&format!("{PROGRAM} swap"), "more-work");
    assert!(says(&found, "summary", "`relocalise_work`, which a usual cycle does not"), "{found}");
}

#[test]
fn a_second_thread_is_named_though_its_kernel_is_long_only_now_and_then() {
    let names_it =
        |it: &Value| it["cause"] == "own-gpu-work" && it["kernels"][0]["thread"] == "mapper";
    let segment = watch_until("", &format!("{PROGRAM} uneven"), |segment| {
        segment["findings"].as_array().unwrap().iter().any(names_it)
    });
    assert!(!says(&segment, "findings", "Stop the other process"), "{segment}");
}

#[test]
fn loading_that_every_cycle_does_is_not_blamed_for_the_late_ones() {
    let program = format!("env FAKE_SLOW=cuModuleLoadData:200:1 {PROGRAM} reload");
    let segment = watch_until("", &program, |segment| {
        segment["stalls"]["time_lost_ns"].as_u64() > Some(1_000_000_000)
    });
    assert!(!says(&segment, "findings", "\"compiling\""), "{segment}");
}
