use super::*;
use crate::analysis::Analyzer;
use crate::formats::testing::{launches, run};
use crate::model::{Knobs, LoopName, Nanos, Pacing, Plan, Rate, SegmentId, SegmentStart, Subject};
use crate::session::pipeline::{self, Next};
use crate::session::{Origin, Tempo};
use crate::sim::Scenario;

/// The text after one process of each name has run 100 cycles and ended, `apart` after the last.
fn after_programs(names: impl IntoIterator<Item = String>, apart: Nanos) -> String {
    let mut sinks = (Analyzer::new(Options::default()), Families::new());
    sinks.ingest(&run());
    for (id, name) in (0..).zip(names) {
        let program =
            Some(LoopName { pid: 100 + id, name, label: "3 launches".to_owned(), thread: None });
        let (segment, subject) = (SegmentId(id), Subject::Program);
        let at = Moment::START + apart * i64::from(id);
        let start = SegmentStart { id: segment, at, subject, program, ..SegmentStart::default() };
        sinks.ingest(&Event::SegmentStart(Box::new(start)));
        sinks.ingest(&launches(id, 0..100));
        sinks.ingest(&Event::Dropped { segment, at: Moment::START, count: 2 });
        sinks.ingest(&Event::SegmentEnd { segment, at: Moment::START });
        sinks.1.count(Moment::START, &sinks.0.report());
    }
    sinks.1.text()
}

fn values<'a>(text: &'a str, name: &str, label: &str) -> Vec<&'a str> {
    let lines = text.lines().filter(|line| line.starts_with(name) && line.contains(label));
    lines.map(|line| line.rsplit(' ').next().unwrap()).collect()
}

#[test]
fn a_program_that_restarts_counts_on_in_the_same_series() {
    let text = after_programs(vec!["detector".to_owned(); 3], Nanos::ZERO);
    assert_eq!(values(&text, "gpulat_latency_seconds_count", "\"total\""), ["300"]);
    assert_eq!(values(&text, "gpulat_cycles_total", "detector"), ["300"]);
    assert_eq!(values(&text, "gpulat_loops", ""), ["0"]);
    assert_eq!(values(&text, "gpulat_running", "detector"), ["0"]);
    assert_eq!(values(&text, "gpulat_dropped_samples_total", "detector"), ["6"]);
    assert!(text.contains("# TYPE gpulat_dropped_samples_total counter\n"), "{text}");
    assert!(text.contains("# HELP gpulat_stalls_total "), "{text}");
    assert!(values(&text, "gpulat_deadline_misses_total", "").is_empty(), "unknown, not zero");
}

#[test]
fn ever_new_programs_share_a_series_and_lose_no_count() {
    let text = after_programs((0..40).map(|number| format!("job{number}")), Nanos::ZERO);
    let counts = values(&text, "gpulat_latency_seconds_count", "\"total\"");
    assert_eq!(counts.len(), 17);
    assert_eq!(counts.iter().map(|count| count.parse::<u32>().unwrap()).sum::<u32>(), 4_000);
}

#[test]
fn a_series_that_has_long_ended_gives_way_to_a_new_loop() {
    let text = after_programs((0..40).map(|number| format!("job{number}")), Nanos::secs(60));
    assert_eq!(values(&text, "gpulat_latency_seconds_count", "\"total\""), ["100"; 16]);
    assert!(text.contains("job39") && !text.contains("\"job0\"") && !text.contains("other"));
}

#[test]
fn loops_keep_counting_in_whatever_order_the_report_lists_them() {
    let mut sinks = (Analyzer::new(Options::default()), Families::new());
    for id in [0, 1, 2].map(SegmentId) {
        sinks.ingest(&Event::SegmentStart(Box::new(SegmentStart { id, ..Default::default() })));
    }
    let mut report = sinks.0.report();
    report.segments.reverse();
    sinks.1.count(Moment::START, &report);
    (0..3).for_each(|id| sinks.ingest(&launches(id, 0..100)));
    assert_eq!(values(&sinks.1.text(), "gpulat_latency_seconds_count", "\"total\""), ["300"]);
}

#[test]
fn a_name_cannot_break_out_of_its_label() {
    let text = after_programs(["a\"} 1\nevil{b=\"\\".to_owned()], Nanos::ZERO);
    assert!(text.contains(r#"program="a\"} 1\\nevil{b=\"\\","#), "{text}");
    assert!(text.lines().all(|line| line.starts_with("gpulat_") || line.starts_with("# ")));
}

#[test]
fn a_finding_is_current_only_while_its_cause_lasts() {
    let origin = Origin::Demo { scenario: Scenario::HostStall, seed: 1 };
    let mut source = origin.open(Tempo::Virtual).unwrap();
    let mut recent = RecentFindings::new(&Options::default());
    let mut measure = |priority: Option<u8>, until: i64| {
        let (rate, pacing) = (Rate::Hertz(200.0), Pacing::Sleep);
        source.command(Plan::endless(Knobs { priority, rate, pacing, ..Knobs::default() }).into());
        let outcome = pipeline::run(source.as_mut(), &mut recent, |source, recent| {
            recent.advance(source.now());
            Next::return_if(source.now().since_start() >= Nanos::secs(until))
        });
        outcome.unwrap();
        recent.findings().iter().any(|found| found.1.to_string() == "host-stall")
    };
    assert!(measure(None, 241), "also just after a window has ended");
    assert!(!measure(Some(50), 490));
}
