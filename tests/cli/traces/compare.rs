//! `gpulat compare` on two traces.

use super::program::{CALL, Program, QUEUE, dithered};
use super::*;

/// Two seconds of launches. A rival has the GPU for the first `turn` of every 100 ms.
fn export(turn: i64) -> tempfile::NamedTempFile {
    let mut program = Program::new();
    let mut held_up = 0;
    for (_, due) in dithered(4_000, 500 * US) {
        let submit = due + held_up;
        let prompt = submit + CALL + QUEUE;
        let start = prompt.max(prompt - prompt % (100 * MS) + turn);
        held_up += start - prompt;
        program.launch("step", submit, start, 3 * US);
    }
    program.sqlite()
}

#[test]
fn a_rival_in_only_one_of_two_traces_decides() {
    let (disturbed, quiet) = (export(2 * MS), export(0));
    let compare = |a: &Path, b: &Path| json(gpulat(&["compare"]).args([a, b]));
    let fixed = compare(disturbed.path(), quiet.path());
    assert_eq!(fixed["verdict"], "better");
    assert_near(&fixed["periods"]["went"][0]["period_ns"], 100 * MS);
    assert_eq!(compare(quiet.path(), disturbed.path())["verdict"], "worse");
    assert_eq!(compare(quiet.path(), quiet.path())["verdict"], "same");
}

#[test]
fn less_backlog_is_not_better() {
    let queued = |depth: i64| {
        let mut program = Program::new();
        for (number, place) in (0..2_000).map(|number| (number, number % depth)) {
            let step = (number - place) * 600 * US;
            let start = step + CALL + QUEUE + place * 501 * US;
            program.launch("step", step + place * 10 * US, start, 500 * US);
        }
        program.sqlite()
    };
    let (deep, shallow) = (queued(20), queued(4));
    assert_eq!(json(gpulat(&["compare"]).args([deep.path(), shallow.path()]))["verdict"], "same");
}

#[test]
fn traces_are_compared_by_their_steps() {
    let steps = |count: i64, length: i64| {
        let mut program = Program::new();
        for step in 0..count {
            let begins = 20 * MS + step * length;
            program.range(&format!("ProfilerStep#{step}"), begins, length);
            for launch in 0..10 {
                program.prompt("layer", begins + (1 + 20 * launch) * 10 * US, 100 * US);
            }
        }
        program.sqlite()
    };
    let verdict = |a: &Path, b: &Path| json(gpulat(&["compare"]).args([a, b]))["verdict"].clone();
    let (usual, slower) = (steps(120, 10 * MS), steps(120, 14 * MS));
    assert_eq!(verdict(usual.path(), slower.path()), "worse");
    assert_eq!(verdict(slower.path(), usual.path()), "better");
    assert_eq!(verdict(usual.path(), steps(120, 10 * MS + 50 * US).path()), "same");
    assert_eq!(verdict(usual.path(), steps(4, 14 * MS).path()), "inconclusive");
}
