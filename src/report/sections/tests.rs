//! The short form and the page, on made-up reports that are larger or stranger than any fixture.

use std::sync::Arc;

use super::{Emphasis, MOST_LINES, full, page, short, summary};
use crate::model::gpu_work::KernelCost;
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::{LoopName, Metric, Nanos, RunInfo, SegmentId, SourceKind, Subject};
use crate::report::budget::{self, Amounts, BudgetResult};
use crate::report::charts::Charts;
use crate::report::code::{Code, Place};
use crate::report::files::{self, FileReport, Survey};
use crate::report::kernels::BlamedKernel;
use crate::report::{Cause, Confidence, Figures, Finding, Report, SCHEMA, SegmentReport, Status};

fn finding(function: &str) -> Finding {
    let place = Place { function: Some(function.into()), ..Place::default() };
    Finding {
        cause: Cause("slow-code"),
        confidence: Confidence::Confirmed,
        summary: format!("8 cycles lost 55 ms each in {place}"),
        time_lost: Some(Nanos::millis(440)),
        processes: Vec::new(),
        fix: format!("Take {place} out of the loop. {}", "It is slow. ".repeat(15)),
        code: vec![Code { place, share: 1.0, ..Code::default() }],
        kernels: Vec::new(),
        evidence: vec!["Many looks found this".to_owned(); 4],
        side_effects: Some("It has some".to_owned()),
        undo: Some("Put it back".to_owned()),
    }
}

fn looping(id: u32, findings: Vec<Finding>) -> SegmentReport {
    let name = LoopName { pid: 7, name: "robot".into(), label: format!("loop{id}"), thread: None };
    let mut segment = SegmentReport {
        id: SegmentId(id),
        subject: Subject::Program,
        program: Some(name),
        samples: 1_000,
        rate_hz: Some(30.0),
        metrics: [(Metric::Total, Figures::from_fn(|_| Nanos::millis(12)))].into(),
        ..SegmentReport::default()
    };
    segment.diagnosis.status = if findings.is_empty() { Status::Fine } else { Status::Trouble };
    segment.diagnosis.verdict =
        findings.first().map_or("No stalls".into(), |it| it.summary.clone());
    segment.diagnosis.findings = findings;
    segment.diagnosis.baseline = Some("The median launch is normal".to_owned());
    segment
}

fn report(segments: impl IntoIterator<Item = SegmentReport>) -> Report {
    Report {
        schema: SCHEMA,
        source: RunInfo::new(SourceKind::Gpu, None, None),
        machine: None,
        system: None,
        tegrastats: None,
        programs: Vec::new(),
        segments: segments.into_iter().map(Arc::new).collect(),
        warnings: Vec::new(),
        missing: Vec::new(),
    }
}

fn crowded(loops: u32) -> Report {
    let findings = |id: u32| (0..5).map(|rank| finding(&format!("f{id}_{rank}"))).collect();
    let mut report = report((0..loops).map(|id| looping(id, findings(id))));
    report.warnings =
        (0..100).map(|index| format!("warning {index}\nwith a second line")).collect();
    report
}

fn stall_budget(segment: u32, status: budget::Status) -> BudgetResult {
    BudgetResult {
        budget: "stalls.count".to_owned(),
        segment: Some(SegmentId(segment)),
        amounts: Amounts::Counts { limit: 0, value: Some(8) },
        status,
        samples: 1_000,
        samples_needed: 1,
        doubt: None,
    }
}

#[test]
fn any_number_of_loops_findings_and_warnings_fits_and_keeps_the_worst_fix() {
    for loops in [1, 2, 5, 20, 300] {
        let met: Vec<_> = (0..loops).map(|id| stall_budget(id, budget::Status::Met)).collect();
        let text = short(&crowded(loops), &met).text();
        assert!(text.lines().count() <= MOST_LINES, "{text}");
        for part in ["Take `f0_0` out of the loop", "warnings are left out", "met: ", "`--full`"] {
            assert!(text.contains(part), "{part}: {text}");
        }
    }
}

#[test]
fn doubts_and_failed_budgets_are_never_cut() {
    let mut report = crowded(70);
    report.missing.push("the recording is damaged".to_owned());
    let last = Arc::make_mut(&mut report.segments[69]);
    last.doubts.push(Doubt::new(Flaw::ImpossibleOrder, 1, "its clock ran backwards".to_owned()));
    last.dropped = 12;
    let failed: Vec<_> = (0..70).map(|id| stall_budget(id, budget::Status::Exceeded)).collect();
    let text = short(&report, &failed).text();
    assert_eq!(text.matches("EXCEEDED").count(), 70);
    for part in ["Segment 69: its clock ran backwards", "12 samples were lost", "is damaged"] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn a_finding_that_several_loops_share_is_given_once() {
    let text = short(&report((0..3).map(|id| looping(id, vec![finding("save")]))), &[]).text();
    assert_eq!(text.matches("Take `save` out of the loop").count(), 1, "{text}");
    assert!(text.contains("Also in       robot, loop1; robot, loop2"), "{text}");
}

#[test]
fn a_loop_in_trouble_comes_first_however_many_are_fine() {
    let fine = (0..40).map(|id| looping(id, Vec::new()));
    let text = short(&report(fine.chain([looping(40, vec![finding("save")])])), &[]).text();
    assert!(text.starts_with("robot, loop40: 8 cycles lost 55 ms each in `save`\n\n"), "{text}");
}

#[test]
fn the_short_report_has_the_costliest_kernels_and_the_full_one_all() {
    let mut blamed = finding("detect");
    blamed.kernels.push(BlamedKernel {
        name: "nms".into(),
        thread: Some("mapper".into()),
        share: 1.0,
    });
    let mut segment = looping(0, vec![blamed]);
    let kernel = |rank: i64| KernelCost {
        name: format!("gemm{rank}").into(),
        launches: 2,
        time: Nanos::millis(9 - rank),
        full_name: None,
    };
    segment.kernels = (0..8).map(kernel).collect();
    let report = report([segment]);
    let [short, full] = [short(&report, &[]).text(), full(&report, &[]).text()];
    for part in ["`nms`, in thread `mapper`", "9.0 ms  2 launches  `gemm0`"] {
        assert!(short.contains(part) && full.contains(part), "{part}: {short}");
    }
    assert!(!short.contains("gemm7") && full.contains("gemm7"));
}

#[test]
fn the_probes_reference_figure_is_in_no_form_of_a_programs_report() {
    let report = report([looping(0, Vec::new())]);
    let page = page(&report, &[], &Charts::default()).html();
    for text in [short(&report, &[]).text(), full(&report, &[]).text(), page] {
        assert!(text.contains("No stalls") && !text.contains("median launch"), "{text}");
    }
}

#[test]
fn names_stay_text_in_every_form() {
    const HOSTILE: &str = "</style><script>\"'&\u{1b}[2J\u{202e}";
    let mut blamed = finding(HOSTILE);
    let code = &mut blamed.code[0];
    (code.thread, code.target) = (Some(HOSTILE.into()), Some(HOSTILE.into()));
    code.place.file = Some("<script>.py".into());
    blamed.kernels.push(BlamedKernel {
        name: HOSTILE.into(),
        thread: Some(HOSTILE.into()),
        share: 1.0,
    });
    let mut segment = looping(0, vec![blamed]);
    segment.kernels.push(KernelCost { name: HOSTILE.into(), ..KernelCost::default() });
    segment.program.iter_mut().for_each(|program| program.name = HOSTILE.to_owned());
    let mut report = report([segment, looping(1, Vec::new())]);
    report.warnings.push(HOSTILE.to_owned());
    let document = page(&report, &[], &Charts::default());
    let html = document.html();
    assert!(html.contains("&lt;script&gt;") && !html.contains("<script"), "{html}");
    assert_eq!(html.matches("</style>").count(), 1);
    for text in [html, document.text(), document.markdown()] {
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
    }
}

#[test]
fn the_page_of_a_thousand_loops_stays_small() {
    assert!(page(&crowded(1_000), &[], &Charts::default()).html().len() < 300_000);
}

fn with_every_doubt(mut segment: SegmentReport) -> SegmentReport {
    (segment.dropped, segment.unfinished, segment.verified) = (12, 3, Some(false));
    segment
}

fn side_by_side(reports: impl Iterator<Item = Report>) -> String {
    let file = |report| FileReport { file: "run".to_owned(), report, budgets: Vec::new() };
    let survey = Survey { metric: None, odd: Vec::new(), divided_by: None };
    files::short(&reports.map(file).collect::<Vec<_>>(), &survey).text()
}

#[test]
fn lost_unfinished_and_unverified_samples_are_doubts_in_every_form() {
    let doubted = report([with_every_doubt(looping(0, Vec::new()))]);
    let sound = (0..80).map(|_| report([looping(0, Vec::new())]));
    let forms = [
        short(&doubted, &[]).text(),
        full(&doubted, &[]).text(),
        page(&doubted, &[], &Charts::default()).text(),
        summary(&doubted, &Emphasis::default()).text(),
        side_by_side(sound.chain([doubted])),
    ];
    for text in forms {
        for doubt in ["12 samples were lost", "3 cycles never finished", "were not confirmed"] {
            assert_eq!(text.matches(doubt).count(), 1, "{doubt}: {text}");
        }
    }
}

#[test]
fn the_warnings_of_many_files_are_given_or_counted() {
    let warned =
        |_| Report { warnings: vec!["odd".to_owned()], ..report([looping(0, Vec::new())]) };
    let text = side_by_side((0..80).map(warned));
    let left_out = 80 - text.matches("Warning: odd").count();
    assert!(text.contains(&format!(" {left_out} warnings are left out")), "{text}");
    assert!(text.lines().count() <= MOST_LINES, "{text}");
}

#[test]
fn a_shared_finding_adds_up_the_lost_time_and_lends_no_confidence() {
    let lost = |millis| Finding { time_lost: Some(Nanos::millis(millis)), ..finding("save") };
    let unsure = Finding { confidence: Confidence::Possible, ..lost(7) };
    let loops = (0..).zip([lost(100), unsure, lost(300)]).map(|(id, it)| looping(id, vec![it]));
    let text = short(&report(loops), &[]).text();
    for part in ["(confirmed, 400 ms lost in all)", "(possible, 7.00 ms lost)"] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn a_long_name_is_shortened_so_that_its_row_stays_one_line() {
    let row = |program: &str| {
        let named = |id: u32| {
            let mut segment = looping(id, Vec::new());
            let label = format!("thread inference_worker_{id}, 30 Hz");
            segment.program = Some(LoopName { pid: 7, name: program.into(), label, thread: None });
            segment
        };
        let text = short(&report([0, 1].map(named)), &[]).text();
        text.lines().find(|line| line.trim_start().starts_with("1  ")).unwrap().to_owned()
    };
    assert!(row("planner").contains("1  planner, thread inference_worker_1  30 Hz"));
    assert!(row(&"n".repeat(60)).contains("1  thread inference_worker_1  30 Hz"));
}

#[test]
fn advice_names_the_loop_that_it_is_for() {
    let mut open = looping(1, Vec::new());
    (open.diagnosis.status, open.diagnosis.next_steps) = (Status::Trouble, vec!["Look".into()]);
    let text = short(&report([looping(0, vec![finding("save")]), open]), &[]).text();
    assert!(text.contains("Try next for robot, loop1\n  - Look"), "{text}");
}

#[test]
fn the_page_says_when_it_lacks_a_timeline() {
    let text = page(&report([looping(3, Vec::new())]), &[], &Charts::default()).text();
    assert!(text.contains("`gpulat export --format html --segment 3`"), "{text}");
}
