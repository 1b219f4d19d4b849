//! The submitting thread was late: it did not run, or it was busy with the program's own code.

use std::collections::BTreeSet;

use crate::analysis::causes::case::Case;
use crate::analysis::causes::stall_group::StallGroup;
use crate::model::Reason;
use crate::model::system::Signal;
use crate::model::text::counted;
use crate::model::{Load, Memory, Nanos, Phase, Side};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact};
use crate::report::remedy::Remedy;

/// Under `--load streams`, shorter stalls are the cost of keeping the streams busy.
const OWN_LOAD: Nanos = Nanos::millis(1);

const STOPPED: &str = "The process was stopped by a signal or a debugger during";
const MAY_BE_QUOTA: &str =
    "A CPU quota has this period too: `gpulat doctor` on that machine shows one";
const END_THE_SIGNALS: &str =
    "Find what sends SIGSTOP (job control, a debugger, cpulimit), and end it";
const MOVE_THE_WORK: &str = "Find what the thread computes in those cycles, with a sampling \
    profiler such as `py-spy` or `perf`, and move it to another thread. In Python it is often the \
    garbage collector: try `gc.freeze()` and `gc.disable()` before the loop";
const FIND_THE_WAIT: &str = "Find what the thread waits for in those cycles: late input, a sleep, \
    a file or the terminal, a lock such as Python's GIL, or a core on a busy machine. \
    `strace -T -p PID` shows the call";

pub fn check(case: &Case) -> Option<Explanation> {
    let stalls = case.unexplained(Side::Host)?;
    if case.knobs().is_some_and(|k| k.load == Load::Streams) && stalls.typical < OWN_LOAD {
        return None;
    }
    let signals = [Signal::Stopped, Signal::Preempted, Signal::RunQueueUs].into_iter();
    let signs = signals.filter_map(|signal| Some((signal, stalls.signal(signal)?)));
    let lost_its_core = stalls.stopped || signs.clone().any(|(_, sign)| sign.explains() >= 0.4);
    match stalls.kind() {
        Some(Reason::Computing) => return Some(own_code(stalls)),
        Some(kind) if kind.is_own_code() && !lost_its_core => return Some(own_code(stalls)),
        _ => {}
    }
    let preempted =
        stalls.what_was_different().filter(|_| stalls.kind() == Some(Reason::Preempted));
    let confirmed = lost_its_core || preempted.is_some();
    // A copy or a migration on the way back is work for the GPU, though it counts as `notify`.
    let copies = case.knobs().is_some_and(|k| !matches!(k.memory, Memory::Device | Memory::Mapped));
    let confidence = match (confirmed, copies && stalls.phase() == Some(Phase::Notify)) {
        (true, _) => Confidence::Confirmed,
        (false, false) => Confidence::Likely,
        (false, true) if case.trouble(Side::Gpu).is_some() => return None,
        (false, true) => Confidence::Possible,
    };
    let crowding = crowding(case).filter(|_| !stalls.stopped);
    let remedy = match crowding {
        _ if stalls.stopped => Remedy::new(END_THE_SIGNALS),
        Some(_) => Remedy::new("Measure with fewer --threads, or with `--pacing sleep`"),
        None => Remedy::pin_and_raise(case.machine),
    };
    let seen_stopped = stalls.stopped && stalls.signal(Signal::Stopped).is_none();
    let stops = counted(case.evidence.stopped.count, "stall", "stalls");
    let quota_unknown = case.machine.is_none() && stalls.repeats_every(Nanos::millis(100));
    let explanation = stalls
        .explained_as_off_its_core(confidence, remedy)
        .fact(Fact::LostOn(Side::Host))
        .facts(preempted)
        .facts(crowding)
        .facts(seen_stopped.then(|| format!("{STOPPED} {stops}")))
        .facts(signs.map(|(signal, sign)| Fact::Coincides(signal, sign.into())))
        .facts(quota_unknown.then_some(MAY_BE_QUOTA));
    Some(Explanation { needs_culprit: true, ..explanation })
}

fn own_code(stalls: &StallGroup) -> Explanation {
    // A sleep that ends late for want of a core looks the same, until the run queue is seen empty.
    let may_lack_a_core =
        stalls.phase() == Some(Phase::Wake) && !stalls.is_still(Signal::RunQueueUs);
    let (confidence, fix) = match stalls.kind() {
        Some(Reason::Computing) => (Confidence::Confirmed, MOVE_THE_WORK),
        _ if may_lack_a_core => (Confidence::Possible, FIND_THE_WAIT),
        _ => (Confidence::Likely, FIND_THE_WAIT),
    };
    stalls.explained(confidence, Remedy::new(fix)).facts(stalls.what_was_different())
}

/// Present when the probe has more spinning threads than cores.
fn crowding(case: &Case) -> Option<String> {
    let pinned: BTreeSet<_> = case.knobs()?.cpus.iter().collect();
    let cores = match pinned.len() {
        0 => case.segment.probe.as_ref()?.cores?.into(),
        pinned => pinned as u64,
    };
    let threads = case.spinning_threads();
    let on = counted(cores, "core", "cores");
    (threads > cores).then(|| format!("gpulat itself caused this: {threads} threads spin on {on}"))
}
