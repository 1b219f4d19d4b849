//! What only a watched program has: its processes, its usual cycle, and what its stalls had in
//! common.

use std::cmp::Reverse;

use crate::model::Nanos;
use crate::model::gpu_work::{KernelCost, is_a_graph};
use crate::model::program::WatchedProcess;
use crate::model::text::{counted, printable};
use crate::report::SegmentReport;
use crate::report::cycle::host_sets_the_pace;
use crate::report::document::Document;
use crate::report::kernels::{ABOUT_GRAPHS, in_words};
use crate::report::words;

/// The text lists the processes with the most launches. The JSON has them all.
const LISTED: usize = 8;

pub fn processes(document: &mut Document, programs: &[WatchedProcess]) {
    let mut busiest: Vec<_> = programs.iter().collect();
    busiest.sort_by_key(|one| Reverse(one.launches.saturating_add(one.graph_launches)));
    for one in busiest.into_iter().take(LISTED) {
        let launches = counted(one.launches, "kernel launch", "kernel launches");
        let graphs = counted(one.graph_launches, "graph launch", "graph launches");
        document.field(
            "Process",
            &format!("{} (PID {}): {launches}, {graphs}", printable(&one.name), one.pid),
        );
        for calls in &one.failed_calls {
            document
                .field("Errors", &format!("{calls}, {}", counted(calls.count, "time", "times")));
        }
    }
}

/// "detect.py, 60 Hz (PID 7)", or the name of a log's loop.
pub fn kind(segment: &SegmentReport) -> Option<String> {
    let program = segment.program.as_ref();
    program.map(|program| format!("{program} (PID {})", program.pid)).or(segment.name.clone())
}

/// `of` names the loop where that is needed, and `most` limits the lists of functions and of kernels.
pub fn usual_cycle(document: &mut Document, segment: &SegmentReport, of: &str, most: usize) {
    if let Some(cycle) = &segment.usual_cycle {
        let every = cycle.period.map(|period| format!(", every {period}")).unwrap_or_default();
        document.heading(&format!("A usual cycle{of}: {}{every}", cycle.work()));
        let parts = [
            (
                Some(cycle.own_code),
                "in the program's own code, before, between and after its calls",
            ),
            (Some(cycle.driver), "in driver calls"),
            (cycle.waiting, "waiting for the GPU"),
            (cycle.gpu, "on the GPU meanwhile, from the first kernel to the end of the last"),
        ];
        let whole = segment.usual_parts().map_or(0.0, |parts| parts.end().as_f64()).max(1.0);
        let rows = parts.map(|(time, what)| {
            (time.unwrap_or_default().as_f64() / whole, vec![words::time(time), what.to_owned()])
        });
        document.shares(rows, &[1]);
    }
    if !segment.usual_code.is_empty() && most > 0 {
        document.heading("Your functions in a usual cycle, with the libraries that they call");
        let rows = segment.usual_code.iter().take(most).map(|code| {
            let share = format!("{:.0}%", code.share * 100.0);
            (code.share, vec![code.time.with_digits(2), share, code.place.to_string()])
        });
        document.shares(rows, &[2]);
    }
    kernels(document, segment, most);
    if let Some(sentence) = host_sets_the_pace(segment) {
        document.space();
        document.paragraph(&sentence);
    }
}

fn kernels(document: &mut Document, segment: &SegmentReport, most: usize) {
    let shown = &segment.kernels[..segment.kernels.len().min(most)];
    if shown.is_empty() {
        return;
    }
    document.heading("The costliest kernels of a usual cycle");
    let all: Nanos = segment.kernels.iter().map(|kernel| kernel.time).sum();
    let whole = all.max(segment.usual_cycle.and_then(|cycle| cycle.gpu).unwrap_or_default());
    let rows = shown.iter().map(|KernelCost { name, launches, time, .. }| {
        let launches = counted((*launches).into(), "launch", "launches");
        (
            time.as_f64() / whole.as_f64().max(1.0),
            vec![time.with_digits(2), launches, in_words(name)],
        )
    });
    document.shares(rows, &[2]);
    if shown.iter().any(|kernel| is_a_graph(&kernel.name)) {
        document.remark(&format!("{ABOUT_GRAPHS}."));
    }
}

pub fn differences(document: &mut Document, segment: &SegmentReport) {
    let mut kinds: Vec<_> = segment.stalls.by_difference.iter().collect();
    kinds.sort_by_key(|(_, share)| Reverse(share.time_lost));
    let rows = kinds.iter().map(|(kind, share)| {
        let (count, lost) = (counted(share.count, "stall", "stalls"), share.time_lost);
        vec![count, format!("{lost} lost"), kind.in_words().to_owned()]
    });
    if !kinds.is_empty() {
        document.heading("What was different");
        document.table(rows, &[2]);
    }
}
