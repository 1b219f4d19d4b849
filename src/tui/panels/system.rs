//! The machine, and how it is measured.

use super::parts::page;
use crate::model::text::grouped;
use crate::report::SegmentReport;
use crate::report::system::{Fact, facts};
use crate::tui::draw::{Canvas, Prose, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{MUTED, PLAIN, STRONG, WARN};
use crate::tui::words;

pub fn render(scene: &Scene, canvas: &mut Canvas) -> u16 {
    let report = &scene.live.report;
    let machine = report.machine.as_ref().map(|machine| facts(machine, report.system.as_ref()));
    let mut probe = scene.segment.map(|segment| measurement(segment)).unwrap_or_default();
    probe.extend(scene.latest.recording.as_ref().map(|file| Fact {
        label: "Recording",
        value: Some(format!("{}, {}", file.path.display(), words::bytes(file.bytes))),
        warn: file.trouble.is_some(),
    }));
    let labels = machine.iter().flatten().chain(&probe).map(|fact| fact.label.len());
    let width = labels.max().unwrap_or(0) + 1;
    page(scene, canvas, "System", |prose| {
        match &machine {
            Some(facts) => list(facts, width, prose),
            None => prose.add("Nothing is known about the machine.", MUTED),
        }
        if !probe.is_empty() {
            prose.gap();
            prose.add("The measurement", STRONG);
            list(&probe, width, prose);
        }
    })
}

fn list(facts: &[Fact], width: usize, prose: &mut Prose) {
    for fact in facts {
        let (mark, style) = if fact.warn { ('▲', WARN) } else { (' ', PLAIN) };
        let label = span(format!("{:<width$}{mark} ", fact.label), MUTED.patch(style));
        match &fact.value {
            Some(value) => prose.labelled(label, value, style),
            None => prose.labelled(label, "unknown", MUTED),
        }
    }
}

fn measurement(segment: &SegmentReport) -> Vec<Fact> {
    let device = segment.device.as_ref();
    let knobs = segment.knobs.as_ref();
    let clock = segment.clock.map(|fit| {
        let drift = fit.drift_ppm.map_or("not known yet".to_owned(), |ppm| format!("{ppm:.2} ppm"));
        format!("within {} of the host's, tick {}, drift {drift}", fit.error_bound, fit.tick)
    });
    let connections = knobs.map(|knobs| match knobs.connections {
        Some(count) => format!("CUDA_DEVICE_MAX_CONNECTIONS={count} in the measuring process"),
        None => "CUDA_DEVICE_MAX_CONNECTIONS is unset in the measuring process".to_owned(),
    });
    let work = knobs.map(|knobs| {
        let cores =
            if knobs.cpus.is_empty() { "any".to_owned() } else { format!("{:?}", knobs.cpus) };
        let priority = knobs.priority.map_or("normal".to_owned(), |n| format!("SCHED_FIFO {n}"));
        let (size, pacing, threads) = (knobs.size, knobs.pacing, knobs.threads);
        format!(
            "size {size}, pacing {pacing}, threads {threads}, cores {cores}, priority {priority}"
        )
    });
    let results = segment.verified.map(|right| if right { "match" } else { "DIFFER from" });
    let backing_off = "short looks with rests between them, so as not to slow another process. `gpulat watch` measures a program from inside";
    let cold = segment.cold_start.iter().map(|step| format!("{} {}", step.step, step.first));
    let mut samples = segment.subject.counted(segment.samples);
    samples.extend(
        (segment.dropped > 0).then(|| format!(", and {} dropped", grouped(segment.dropped))),
    );
    let known = [
        ("GPU", words::device(segment), false),
        ("CUDA driver", device.and_then(|device| device.cuda_driver.clone()), false),
        ("Probe", segment.probe.as_ref().map(|probe| format!("PID {}", probe.pid)), false),
        ("Work", work, false),
        ("Connections", connections, false),
        ("Rate", segment.backing_off.then(|| backing_off.to_owned()), true),
        ("Samples", Some(samples), segment.dropped > 0),
        (
            "Results",
            results.map(|verb| format!("{verb} the CPU's")),
            segment.verified == Some(false),
        ),
        ("GPU time", clock, false),
        ("Cold start", cold.reduce(|all, step| format!("{all}, {step}")), false),
    ];
    let notes = segment.notes.iter().map(|note| ("Note", Some(note.clone()), false));
    let known = known.into_iter().chain(notes).filter(|(_, value, _)| value.is_some());
    known.map(|(label, value, warn)| Fact { label, value, warn }).collect()
}
