//! A loop has ceased while its process lives, or while another loop of its log goes on.

use crate::analysis::causes::case::Case;
use crate::model::stop::Whereabouts;
use crate::model::text::{counted, printable};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Impact};
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    let stop = case.segment.stopped.as_ref()?;
    let loss = format!(
        "The loop stopped at {} and lost {} in {}",
        stop.since.since_start(),
        counted(stop.lost_cycles, "cycle", "cycles"),
        stop.so_far.with_digits(2)
    );
    let Some(pid) = case.segment.program.as_ref().map(|program| program.pid) else {
        let fix = "Check that its camera or other input still delivers, and look in the log for \
                   an error after its last row. If it was meant to end, cut the log with --to";
        let symptom = format!("{loss}, while another loop went on");
        let explanation = Explanation::new(Confidence::Likely, symptom, Remedy::new(fix));
        return Some(Explanation { impact: Impact::Fatal, ..explanation.losing(stop.so_far) });
    };
    let show_stacks = format!(
        "While it hangs, `gdb -p {pid} -batch -ex 'thread apply all bt'` shows the code, or \
         `py-spy dump --pid {pid}` for Python"
    );
    let (confidence, fix) = match stop.place {
        Whereabouts::AwaitsGpu { .. } => (
            Confidence::Confirmed,
            "Look for a kernel that loops or waits for ever: with `CUDA_LAUNCH_BLOCKING=1`, the \
             program hangs at its launch. `sudo dmesg | tail` shows a fault of the GPU"
                .to_owned(),
        ),
        Whereabouts::InDriver { .. } => {
            (Confidence::Confirmed, format!("`sudo dmesg | tail` may say why. {show_stacks}"))
        }
        Whereabouts::Frozen => (
            Confidence::Confirmed,
            format!("Continue it with `kill -CONT {pid}`, or in the debugger"),
        ),
        Whereabouts::Ended => (
            Confidence::Likely,
            "Look in the program's output for an exception that ended the thread".to_owned(),
        ),
        Whereabouts::Asleep { .. } => (
            Confidence::Likely,
            format!("Check that its input still comes, and that no lock is held. {show_stacks}"),
        ),
        Whereabouts::Computing | Whereabouts::Unknown => (Confidence::Likely, show_stacks),
    };
    let symptom = format!("{loss}: its thread {}", stop.place);
    let name = stop.thread.as_deref().map(|name| format!(" ({})", printable(name)));
    let explanation =
        Explanation::new(confidence, symptom, Remedy::new(fix)).losing(stop.so_far).fact(format!(
            "Process {pid} lived on, and its thread {}{} {}",
            stop.tid,
            name.unwrap_or_default(),
            stop.place
        ));
    Some(Explanation { impact: Impact::Fatal, ..explanation })
}
