//! The dashboard on a watched program.

use std::sync::Arc;

use super::sample::live_with;
use super::*;
use crate::model::gpu_work::KernelCost;
use crate::model::stacks::{Activity, Frame, Stack, State};
use crate::model::{Knobs, LoopName, Nanos, Subject};
use crate::report::Child;
use crate::report::code::{CycleParts, LateCode};
use crate::report::cycle::UsualCycle;
use crate::report::kernels::BlamedKernel;

/// Two loops, of which the later one matters more, and 100 lines of output.
pub fn program() -> Live {
    let mut live = live_with(&[(0, Knobs::default()), (0, Knobs::default())]);
    for (segment, label) in live.report.segments.iter_mut().zip(["1 graph", "103 launches"]) {
        let segment = Arc::make_mut(segment);
        (segment.subject, segment.knobs) = (Subject::Program, None);
        segment.program =
            Some(LoopName { pid: 9, name: "detector".into(), label: label.into(), thread: None });
        segment.usual_cycle = Some(UsualCycle {
            period: Some(Nanos::millis(10)),
            launches: 103,
            graph_launches: 0,
            own_code: Nanos::micros(1_370),
            driver: Nanos::micros(470),
            waiting: None,
            gpu: Some(Nanos::micros(1_850)),
        });
    }
    live.report.segments.reverse();
    let output = (0..100).map(|line| format!("line {line}.")).collect();
    Live { has_knobs: false, child: Some(Child { output, ..Child::default() }), ..live }
}

#[test]
fn the_most_important_kind_comes_first_and_d_steps_to_the_next() {
    let mut dashboard = open(program());
    let header = "detector (PID 9) · loop 1 of 2 (d) · 103 launches · every 10.0 ms";
    let screen = shows(&mut dashboard, &[header, "Loops", "A usual cycle", "1.37 ms"]);
    let waiting = screen.lines().find(|row| row.contains("│ waiting")).unwrap();
    assert!(waiting.contains('–'), "an unknown part is not zero:\n{screen}");
    press(&mut dashboard, "d");
    shows(&mut dashboard, &["loop 2 of 2 (d) · 1 graph"]);
    assert!(text(&mut dashboard, 80, 24).contains("6 Loops 7 System 8 Output"));
}

#[test]
fn loops_stand_side_by_side_under_their_own_names() {
    let titles = |live: Live| {
        let screen = text(&mut open(live), 80, 24);
        screen.lines().find(|row| row.contains("╭ ▸")).expect(&screen).to_owned()
    };
    let of_one_process = titles(program());
    assert!(["▸ 103 launches", "╭ 1 graph"].iter().all(|it| of_one_process.contains(it)));
    let mut nodes = program();
    let planner = Arc::make_mut(&mut nodes.report.segments[1]).program.as_mut().unwrap();
    (planner.pid, planner.name) = (10, "planner".to_owned());
    let of_two = titles(nodes);
    assert!(["▸ detector", "╭ planner"].iter().all(|it| of_two.contains(it)), "{of_two}");
}

#[test]
fn the_findings_name_the_kernel_to_blame_and_the_costliest_ones() {
    let mut live = program();
    let segment = Arc::make_mut(&mut live.report.segments[0]);
    let blamed = BlamedKernel { name: "nms".into(), thread: Some("mapper".into()), share: 1.0 };
    segment.diagnosis.findings[0].kernels.push(blamed);
    let time = Nanos::millis(2);
    segment.kernels.push(KernelCost { name: "gemm".into(), full_name: None, launches: 3, time });
    let mut dashboard = open(live);
    shows(&mut dashboard, &["nms"]);
    press(&mut dashboard, "5");
    shows(&mut dashboard, &["nms", "mapper", "2.0 ms in 3 launches of", "gemm"]);
}

#[test]
fn there_are_no_knobs_and_no_halt() {
    let mut dashboard = open(program());
    assert_eq!(press(&mut dashboard, "m").or(press(&mut dashboard, "h")), None);
    press(&mut dashboard, "?");
    assert!(!shows(&mut dashboard, &["freeze the view"]).contains("halt"));
}

#[test]
fn the_output_shows_its_end_and_scrolls_back() {
    let mut dashboard = open(program());
    press(&mut dashboard, "8");
    assert!(!shows(&mut dashboard, &["line 99."]).contains("line 0."));
    press(&mut dashboard, &"↑".repeat(200));
    assert!(!shows(&mut dashboard, &["line 0."]).contains("line 99."));
}

#[test]
fn q_asks_only_while_the_program_runs() {
    let mut dashboard = open(program());
    for keys in ["q", "q", "\x1be", "q2l"] {
        assert_eq!(press(&mut dashboard, keys), None, "{keys}");
    }
    assert_eq!(press(&mut dashboard, "qe"), Some(Action::EndProgram));
    assert_eq!(press(&mut dashboard, "ql"), Some(Action::LeaveProgram));
    let child = Child { ending: Some("exited with status 0".into()), ..Child::default() };
    dashboard.update(Live { child: Some(child), ..program() });
    assert_eq!(press(&mut dashboard, "q"), Some(Action::Quit));
}

#[test]
fn a_late_cycle_is_drawn_against_a_usual_one_with_its_stack() {
    let mut live = program();
    let segment = Arc::make_mut(&mut live.report.segments[0]);
    let at = segment.stalls.recent.last().unwrap().at;
    let (own_code, driver, waiting) = (Nanos::millis(50), Nanos::millis(5), Nanos::ZERO);
    let parts = CycleParts { begins: Nanos::ZERO, own_code, driver, waiting, gpu: None };
    let frame = |name: &str, own| Frame {
        function: Some(name.into()),
        file: Some("/robot/detect.py".into()),
        line: Some(101),
        offset: None,
        own,
    };
    let stack = Stack::of(&[frame("cv2.imwrite", false), frame("save\x1b[2J", true)]);
    let state = Arc::new(State { activity: Activity::Running, stack, ..State::default() });
    segment.detail.late_cycles = vec![(at, parts)];
    segment.detail.late_code =
        vec![Arc::new(LateCode { stall_at: at, stall_length: own_code, state, looks: 5 })];
    let mut dashboard = open(live);
    press(&mut dashboard, "4");
    for (width, height) in [(120, 40), (80, 24)] {
        let screen = text(&mut dashboard, width, height);
        let own_code =
            |name| screen.lines().find(|row| row.contains(name)).unwrap().matches('▆').count();
        assert!(own_code("late  host") > 25 * own_code("usual host"), "{screen}");
        for part in ["own code 50 ms (1.4 ms)", "cv2.imwrite", r"▸ save\u{1b}[2J", "detect.py:101"]
        {
            assert!(screen.contains(part), "no {part:?} in\n{screen}");
        }
    }
}
