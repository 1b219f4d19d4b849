//! The submitting thread was late: it did not run, or it was busy with the program's own code.

use std::collections::BTreeSet;

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::losses;
use crate::analysis::causes::stall_group::StallGroup;
use crate::analysis::code::{Pool, Suspect, TimedLoss};
use crate::model::Reason;
use crate::model::stacks::Rival;
use crate::model::system::Signal;
use crate::model::text::{counted, printable};
use crate::model::{Load, Memory, Nanos, Phase, Side};
use crate::report::code::why_hidden;
use crate::report::diagnosis::{Explanation, Fact, Impact, Loss};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Process};

/// Under `--load streams`, shorter stalls are the cost of keeping the streams busy.
const OWN_LOAD: Nanos = Nanos::millis(1);
/// Stalls without a name rank by their loss once it is so many times that of the named ones.
const FAR_MORE: i64 = 3;

const STOPPED: &str = "The process was stopped by a signal or a debugger during";
const MAY_BE_QUOTA: &str =
    "A CPU quota has this period too: `gpulat doctor` on that machine shows one";
const END_THE_SIGNALS: &str =
    "Find what sends SIGSTOP (job control, a debugger, cpulimit), and end it";
const MOVE_THE_WORK: &str = "Find what the thread computes in those cycles, with a sampling \
    profiler such as `py-spy` or `perf`, and move it to another thread. In Python it is often the \
    garbage collector: try `gc.freeze()` and `gc.disable()` before the loop";
const NOTHING_STANDS_OUT: &str = "No function stands out in those cycles, so the usual code may \
    just have run slower. Stop other heavy programs, which share the caches and the memory, and \
    check the CPU's clock with `gpulat doctor`. If the stalls stay, watch for longer: rare or short \
    ones need more samples before their code is named. `perf record -g` also sees work inside Linux";
const FIND_THE_WAIT: &str = "Find what the thread waits for in those cycles: late input, a sleep, \
    a file or the terminal, a lock such as Python's GIL, or a core on a busy machine. \
    `strace -T -p PID` shows the call";

pub fn check(case: &Case) -> Option<Explanation> {
    if case.culprits().next().is_none() {
        return without_code(case, case.unexplained(Side::Host)?);
    }
    // Other rules have named the code behind some of the stalls. The rest make a finding only if
    // they are a fair part of all.
    let stalls = case.trouble(Side::Host)?;
    let (count, lost) = case.left_by_culprits(stalls.totals);
    if lost * 4 < stalls.totals.lost || !case.is_costly(lost) || case.covered.contains(&Loss::Core)
    {
        return None;
    }
    let named: Nanos = case.culprits().map(|culprit| culprit.pool.totals.lost).sum();
    match lost > named * FAR_MORE {
        true => Some(without_code(case, stalls)?.losing(lost)),
        false => Some(beside_named_code(case, count, lost)),
    }
}

fn without_code(case: &Case, stalls: &StallGroup) -> Option<Explanation> {
    if let Some(explanation) = by_the_run_queues_counter(case, stalls) {
        return Some(explanation);
    }
    if case.knobs().is_some_and(|k| k.load == Load::Streams) && stalls.typical < OWN_LOAD {
        return None;
    }
    let signals = [Signal::Stopped, Signal::Preempted, Signal::RunQueueUs].into_iter();
    let signs = signals.filter_map(|signal| Some((signal, stalls.signal(signal)?)));
    let lost_its_core = stalls.stopped || signs.clone().any(|(_, sign)| sign.explains() >= 0.4);
    match stalls.kind() {
        Some(Reason::Computing) => return Some(own_code(case, stalls)),
        Some(kind) if kind.is_own_code() && !lost_its_core => return Some(own_code(case, stalls)),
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

/// For a watched program, the kernel has counted how much of the loss went in the run queue.
fn by_the_run_queues_counter(case: &Case, stalls: &StallGroup) -> Option<Explanation> {
    let TimedLoss { all, in_run_queue, maybe_in_run_queue, of_computing } =
        case.evidence.code.timed;
    if stalls.stopped || all * 2 < stalls.lost {
        return None;
    }
    let share = queue_share(in_run_queue, all);
    // On a busy machine, extra work waits for a core too. The work is still the cause.
    if of_computing * 2 > all && stalls.kind() != Some(Reason::Computing) {
        let summary = format!("{}, with more computing than usual", stalls.symptom_at(None));
        let unnamed = own_code(case, stalls).fact(share);
        let (symptom, remedy) = (summary.into(), Remedy::new(against_computing(case)));
        return Some(Explanation { symptom, remedy, confidence: Confidence::Likely, ..unnamed });
    }
    // Short stalls fall between two readings. Their own counts of preemptions must then decide.
    if in_run_queue * 2 <= all && (in_run_queue + maybe_in_run_queue) * 2 > all {
        return (stalls.kind() != Some(Reason::Preempted)).then(|| own_code(case, stalls));
    }
    if in_run_queue * 2 <= all || of_computing * 2 > all {
        return Some(own_code(case, stalls).fact(share));
    }
    let remedy = Remedy::pin_and_raise(case.machine);
    let explanation = stalls.explained_as_off_its_core(Confidence::Confirmed, remedy);
    Some(with_rival(case, explanation.fact(Fact::LostOn(Side::Host)).fact(share)))
}

/// For the `count` stalls that have no name, and have `lost` this much.
fn beside_named_code(case: &Case, count: u64, lost: Nanos) -> Explanation {
    let explanation = match preempted(case).filter(|pool| pool.totals.lost * 2 > lost) {
        Some(pool) => {
            let summary = format!("{} waiting for a core", losses(&pool.totals));
            let remedy = Remedy::pin_and_raise(case.machine);
            let explanation = Explanation::new(Confidence::Confirmed, summary, remedy)
                .losing(pool.totals.lost)
                .fact(queue_share(pool.extra.queued, pool.totals.lost));
            with_rival(case, explanation)
        }
        // Many are only too short to have been looked at, so they rank below what was named.
        None => {
            let stalls = counted(count, "other stall", "other stalls");
            let summary = format!("{stalls} on the host lost {lost}, with no code that stands out");
            let remedy = Remedy::new("Mend what is named first, and then watch again");
            let explanation = Explanation::new(Confidence::Possible, summary, remedy).losing(lost);
            return Explanation { impact: Impact::Slight, ..explanation };
        }
    };
    explanation.covering([Loss::Stalls(Side::Host)])
}

fn preempted<'a>(case: &Case<'a>) -> Option<&'a Pool> {
    let mut culprits = case.evidence.code.culprits.iter();
    culprits.find(|it| it.suspect == Suspect::Preempted).map(|it| &it.pool)
}

fn queue_share(queued: Nanos, lost: Nanos) -> String {
    let percent = 100.0 * queued.as_f64() / lost.as_f64().max(1.0);
    format!("The loop waited in the run queue for {percent:.0}% of the lost time")
}

fn with_rival(case: &Case, explanation: Explanation) -> Explanation {
    let Some(Rival { pid, process, thread }) = preempted(case).and_then(Pool::rival) else {
        return explanation;
    };
    let process = Process { pid, name: process.to_string() };
    let (tid, name) = (thread.tid, printable(&thread.name));
    let fact = format!(
        "Meanwhile, {process} was runnable on the same core, most often thread {tid} ({name})"
    );
    Explanation { processes: vec![process], ..explanation.fact(fact) }
}

fn own_code(case: &Case, stalls: &StallGroup) -> Explanation {
    // A sleep that ends late for want of a core looks the same, until the run queue is seen empty.
    let may_lack_a_core =
        stalls.phase() == Some(Phase::Wake) && !stalls.is_still(Signal::RunQueueUs);
    let (confidence, fix) = match stalls.kind() {
        Some(Reason::Computing) => (Confidence::Confirmed, against_computing(case)),
        _ if may_lack_a_core => (Confidence::Possible, FIND_THE_WAIT),
        _ => (Confidence::Likely, FIND_THE_WAIT),
    };
    stalls
        .explained(confidence, Remedy::new(fix))
        .facts(stalls.what_was_different())
        .facts(case.evidence.code.hidden.iter().map(why_hidden))
}

/// Another profiler is advised only if gpulat could not see what the thread computed.
fn against_computing(case: &Case) -> &'static str {
    if case.evidence.code.sees_computing() { NOTHING_STANDS_OUT } else { MOVE_THE_WORK }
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
