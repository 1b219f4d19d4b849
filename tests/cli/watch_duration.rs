//! `watch --duration`.

use crate::support::watched::Watched;
use crate::support::{failure, text};

/// It runs for far longer than any of these tests.
const LOOP: &str = "cycles=30000 period=10000";

#[test]
fn the_budgets_decide_the_status_of_a_program_that_was_ended() {
    let mut within = Watched::new("--duration 2s --budget total.p50=10s", LOOP);
    assert_eq!(within.report()["budgets"][0]["status"], "met");
    let mut over = Watched::new("--duration 2s --budget total.p50=1us", LOOP);
    assert!(failure(&mut over.command, 1).contains("EXCEEDED"));
}

#[test]
fn the_children_of_a_script_get_ctrl_c_too_and_its_own_failure_counts() {
    let script = format!("trap 'exit 7' INT; $LOOP {LOOP}");
    failure(&mut Watched::script("--duration 2s", &script).command, 7);
}

#[test]
fn sigterm_follows_when_ctrl_c_is_ignored() {
    let script = format!("trap '' INT; trap 'echo terminated; exit' TERM; $LOOP {LOOP}");
    assert!(text(&mut Watched::script("--duration 2s", &script).command).ends_with("terminated\n"));
}

#[test]
fn background_jobs_get_sigterm_after_their_shell_has_gone() {
    let job = "trap 'echo terminated; exit' TERM; $LOOP cycles=2000 period=10000";
    let mut watched = Watched::script("--duration 2s", &format!("({job}) & wait"));
    assert!(text(&mut watched.command).ends_with("terminated\n"));
}

#[test]
fn a_program_that_ends_sooner_keeps_its_status() {
    failure(&mut Watched::script("--duration 1h", "kill -TERM $$").command, 143);
}
