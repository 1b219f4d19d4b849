//! What only a watched program has: its processes, its usual cycle, and what its stalls had in
//! common.

use std::cmp::Reverse;

use super::page::Page;
use super::words;
use crate::model::program::WatchedProcess;
use crate::model::text::{counted, printable};
use crate::report::SegmentReport;
use crate::report::cycle::host_sets_the_pace;

/// The text lists the processes with the most launches. The JSON has them all.
const LISTED: usize = 8;

pub fn processes(page: &mut Page, programs: &[WatchedProcess]) {
    let mut busiest: Vec<_> = programs.iter().collect();
    busiest.sort_by_key(|one| Reverse(one.launches.saturating_add(one.graph_launches)));
    for one in busiest.into_iter().take(LISTED) {
        let launches = counted(one.launches, "kernel launch", "kernel launches");
        let graphs = counted(one.graph_launches, "graph launch", "graph launches");
        page.field(
            "Process",
            &format!("{} (PID {}): {launches}, {graphs}", printable(&one.name), one.pid),
        );
        for calls in &one.failed_calls {
            page.field("Errors", &format!("{calls}, {}", counted(calls.count, "time", "times")));
        }
    }
}

/// "detect.py, 60 Hz (PID 7)", or the name of a log's loop.
pub fn kind(segment: &SegmentReport) -> Option<String> {
    let program = segment.program.as_ref();
    program.map(|program| format!("{program} (PID {})", program.pid)).or(segment.name.clone())
}

pub fn usual_cycle(page: &mut Page, segment: &SegmentReport) {
    if let Some(cycle) = &segment.usual_cycle {
        let every = cycle.period.map(|period| format!(", every {period}")).unwrap_or_default();
        page.heading(&format!("A usual cycle: {}{every}", cycle.work()));
        let parts = [
            (
                Some(cycle.own_code),
                "in the program's own code, before, between and after its calls",
            ),
            (Some(cycle.driver), "in driver calls"),
            (cycle.waiting, "waiting for the GPU"),
            (cycle.gpu, "on the GPU meanwhile, from the first kernel to the end of the last"),
        ];
        page.table(&parts.map(|(time, what)| vec![words::time(time), what.to_owned()]), &[1]);
    }
    if !segment.usual_code.is_empty() {
        page.heading("Your functions in a usual cycle, with the libraries that they call");
        let rows = segment.usual_code.iter().map(|code| {
            let share = format!("{:.0}%", code.share * 100.0);
            vec![code.time.with_digits(2), share, code.place.to_string()]
        });
        page.table(&rows.collect::<Vec<_>>(), &[2]);
    }
    if let Some(sentence) = host_sets_the_pace(segment) {
        page.space();
        page.paragraph("", &sentence);
    }
}

pub fn differences(page: &mut Page, segment: &SegmentReport) {
    let mut kinds: Vec<_> = segment.stalls.by_difference.iter().collect();
    kinds.sort_by_key(|(_, share)| Reverse(share.time_lost));
    let rows = kinds.iter().map(|(kind, share)| {
        let (count, lost) = (counted(share.count, "stall", "stalls"), share.time_lost);
        vec![count, format!("{lost} lost"), kind.in_words().to_owned()]
    });
    if !kinds.is_empty() {
        page.heading("What was different");
        page.table(&rows.collect::<Vec<_>>(), &[2]);
    }
}
