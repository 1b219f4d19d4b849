//! A made-up 50 Hz loop and seeded looks at it go through the real analyzer.

use std::sync::Arc;

use crate::analysis::{Analyzer, Options};
use crate::model::program::{Cycle, Pace, PaceKind, ThreadUsage};
use crate::model::stacks::{
    Activity, Awaited, Counters, Frame, Holder, Lock, LooksBuilder, Rival, Stack, State, Thread,
};
use crate::model::{
    Event, LoopName, Moment, Nanos, Point, Sample, SegmentId, SegmentStart, Subject,
};
use crate::report::{Confidence, Finding, SegmentReport};

const PERIOD: Nanos = Nanos::millis(20);
const TID: u32 = 7;

/// What the thread does for a time.
#[derive(Clone)]
struct Step {
    takes: Nanos,
    activity: Activity,
    stack: Stack,
    /// The share of the time that it has a core, and the share that it waits for one.
    on_core: f64,
    queued: f64,
    major_faults: f64,
}

/// Innermost first, below `main`. Each is on a line of its own.
fn stack(functions: &[&str]) -> Stack {
    let frame = |name: &&str| Frame {
        function: Some((*name).into()),
        file: Some("robot.py".into()),
        line: Some(name.len() as u32),
        offset: None,
        own: true,
    };
    Stack::of(&functions.iter().chain(&["main"]).map(frame).collect::<Vec<_>>())
}

fn runs(millis: i64, functions: &[&str]) -> Step {
    let (takes, stack) = (Nanos::millis(millis), stack(functions));
    Step { takes, activity: Activity::Running, stack, on_core: 1.0, queued: 0.0, major_faults: 0.0 }
}

fn waits(millis: i64, function: &str, activity: Activity) -> Step {
    Step { activity, on_core: 0.0, ..runs(millis, &[function]) }
}

fn blocked(on: Awaited, target: Option<&str>) -> Activity {
    Activity::Blocked { call: "read".into(), on, target: target.map(Arc::from), timed_out: false }
}

fn locked(collecting: bool) -> Activity {
    let thread = Thread { tid: 8, name: "telemetry".into() };
    let holder = Holder { thread, collecting, stack: stack(&["publish"]) };
    Activity::Locked { lock: Lock::Gil, holder: Some(holder) }
}

/// What one cycle does beyond the usual: before it can begin, and between its two functions.
#[derive(Default)]
struct Trouble {
    before: Vec<Step>,
    within: Vec<Step>,
}

fn within(step: Step) -> Trouble {
    Trouble { within: vec![step], ..Trouble::default() }
}

fn before(step: Step) -> Trouble {
    Trouble { before: vec![step], ..Trouble::default() }
}

struct Watcher {
    random: fastrand::Rng,
    now: Moment,
    looked: (Moment, Moment),
    ran: Nanos,
    queued: Nanos,
    major_faults: f64,
    batch: LooksBuilder,
}

impl Watcher {
    fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            now: Moment::START,
            looked: (Moment::START, Moment(1)),
            ran: Nanos::ZERO,
            queued: Nanos::ZERO,
            major_faults: 0.0,
            batch: LooksBuilder::default(),
        }
    }

    fn pass(&mut self, step: &Step) {
        let ends = self.now + step.takes;
        while self.now < ends {
            let (last, next) = self.looked;
            let part = next.min(ends) - self.now;
            self.now += part;
            self.ran += part.scaled(step.on_core);
            self.queued += part.scaled(step.queued);
            self.major_faults += step.major_faults * part.as_f64() / step.takes.as_f64();
            if self.now == next {
                let thread = Thread { tid: TID, name: "MainThread".into() };
                let state =
                    State { thread, activity: step.activity.clone(), stack: step.stack.clone() };
                self.batch.add(next, next - last, state);
                self.batch.looks.until = next;
                self.batch.looks.counters.push(Counters {
                    tid: TID,
                    at: next,
                    ran: Some(self.ran),
                    queued: Some(self.queued),
                    major_faults: self.major_faults as u64,
                });
                self.looked = (next, next + Nanos::micros(self.random.i64(5_000..15_000)));
            }
        }
    }
}

fn events(seed: u64, trouble: impl FnMut(i64) -> Trouble) -> Vec<Event> {
    events_resting_in(&camera(0), seed, trouble)
}

fn events_resting_in(
    rest: &Step,
    seed: u64,
    mut trouble: impl FnMut(i64) -> Trouble,
) -> Vec<Event> {
    let program = Some(LoopName { pid: TID, ..LoopName::default() });
    let start = SegmentStart { subject: Subject::Program, program, ..SegmentStart::default() };
    let (mut events, segment) = (vec![Event::SegmentStart(Box::new(start))], SegmentId(0));
    let mut watcher = Watcher::new(seed);
    for index in 0..600 {
        let (previous, ran) = (watcher.now, watcher.ran);
        let due = Moment((previous.0 / PERIOD.0 + 1) * PERIOD.0);
        let Trouble { before, within } = trouble(index);
        let rest = Step { takes: due - previous, ..rest.clone() };
        [rest].iter().chain(&before).for_each(|step| watcher.pass(step));
        let submit = watcher.now;
        let steps = [runs(4, &["detect"])].into_iter().chain(within).chain([runs(2, &["track"])]);
        steps.for_each(|step| watcher.pass(&step));
        let (done, cpu) = (watcher.now, watcher.ran - ran);
        let usage = Some(ThreadUsage { over: done - previous, cpu, preemptions: 0, sleeps: 1 });
        let cycle = Cycle { submit, length: done - submit, tid: TID, usage, ..Cycle::default() };
        events.push(Event::Cycles { segment, period: Some(PERIOD), cycles: vec![cycle] });
        let sample = Sample::complete([due, submit, done, submit, done, done]);
        events.push(Event::Samples { segment, samples: vec![sample] });
        events.extend((index % 20 == 19).then(|| watcher.batch.take(TID)).flatten());
    }
    events
}

fn camera(millis: i64) -> Step {
    waits(millis, "next_frame", blocked(Awaited::Input, Some("/dev/video0")))
}

fn analysed(events: &[Event]) -> Arc<SegmentReport> {
    let mut analyzer = Analyzer::new(Options::default());
    events.iter().for_each(|event| analyzer.ingest(event));
    analyzer.finish();
    analyzer.report().segments[0].clone()
}

/// The findings for each of several seeds, when twelve of the cycles have trouble.
fn findings(trouble: impl Fn(i64) -> Trouble) -> impl Iterator<Item = Vec<Finding>> {
    (0..5).map(move |seed| {
        let sometimes =
            |index| if index % 47 == 46 { trouble(index / 47) } else { Trouble::default() };
        analysed(&events(seed, sometimes)).diagnosis.findings.clone()
    })
}

#[track_caller]
fn assert_only(cause: &str, function: Option<&str>, words: &str, trouble: impl Fn() -> Trouble) {
    for findings in findings(|_| trouble()) {
        let [finding] = &findings[..] else { panic!("{findings:#?}") };
        assert_eq!((finding.cause.0, finding.confidence), (cause, Confidence::Confirmed));
        assert_eq!(finding.code.first().and_then(|it| it.place.function.as_deref()), function);
        assert!(format!("{finding:?}").contains(words), "{finding:#?}");
        assert_eq!(finding.fix.contains("chrt"), cause == "host-stall");
    }
}

#[test]
fn the_function_that_runs_only_in_late_cycles_is_named_and_not_the_one_that_runs_last() {
    let words = "12 cycles lost about 40 ms each in `save` (robot.py:4)";
    assert_only("slow-code", Some("save"), words, || within(runs(40, &["save"])));
}

#[test]
fn a_usual_function_is_named_when_it_takes_many_times_as_long() {
    assert_only("slow-code", Some("detect"), "", || within(runs(40, &["detect"])));
}

#[test]
fn a_function_is_blamed_for_helpers_that_share_its_time() {
    let helpers = ["area", "overlap", "sort"].map(|helper| runs(30, &[helper, "suppress"]));
    let trouble = || Trouble { within: helpers.to_vec(), ..Trouble::default() };
    assert_only("slow-code", Some("suppress"), "", trouble);
}

#[test]
fn a_collection_is_not_the_code_that_allocated_whichever_thread_runs_it() {
    let collects = Step { activity: Activity::Collecting, ..runs(40, &["detect"]) };
    assert_only("garbage-collection", None, "gc.freeze", || within(collects.clone()));
    assert_only("garbage-collection", None, "`telemetry`", || {
        within(waits(40, "detect", locked(true)))
    });
}

#[test]
fn a_lock_is_blamed_on_its_holder_also_before_the_cycle_begins() {
    for when in [within, before] {
        let trouble = || when(waits(40, "next_frame", locked(false)));
        assert_only("lock-wait", Some("publish"), "the thread `telemetry` held", trouble);
    }
}

#[test]
fn a_wait_is_late_input_only_where_the_loop_always_rests() {
    assert_only("late-input", Some("next_frame"), "from /dev/video0", || before(camera(45)));
    let serial = waits(45, "odometry", blocked(Awaited::Input, Some("/dev/ttyS0")));
    for when in [within, before] {
        assert_only("blocking-io", Some("odometry"), "/dev/ttyS0", || when(serial.clone()));
    }
}

#[test]
fn a_wait_is_named_in_the_function_in_which_the_loop_also_rests() {
    let mut frames = camera(0).stack.0.to_vec();
    frames[0].line = Some(99);
    let log = waits(25, "", blocked(Awaited::Input, Some("/dev/ttyS0")));
    let log = Step { stack: Stack::of(&frames), ..log };
    assert_only("blocking-io", Some("next_frame"), "/dev/ttyS0", || within(log.clone()));
}

#[test]
fn a_function_that_polls_for_input_is_not_slow_code() {
    for seed in 0..5 {
        let late = |index| {
            if index % 50 == 49 { before(runs(150, &["poll"])) } else { Trouble::default() }
        };
        let report = analysed(&events_resting_in(&runs(0, &["poll"]), seed, late));
        assert!(report.stalls.count > 5);
        assert!(
            report.diagnosis.findings.iter().all(|it| it.code.is_empty()),
            "{:?}",
            report.diagnosis.findings
        );
    }
}

#[test]
fn input_at_a_lower_rate_is_late_input_though_no_cycle_stalls() {
    let mut events = events(1, |index| before(camera(if index < 300 { 0 } else { 20 })));
    let pace = |period, expected| {
        let pace = Pace { kind: PaceKind::Timer, period: Some(period), expected };
        Event::Pace { segment: SegmentId(0), at: Moment::START, pace }
    };
    for event in &mut events {
        if let Event::Samples { samples, .. } = event {
            let submit = samples[0].at(Point::Submit).unwrap();
            samples[0].set(Point::Due, submit);
        }
    }
    events.insert(events.len() / 2, pace(PERIOD * 2, Some(PERIOD)));
    events.insert(1, pace(PERIOD, None));
    let report = analysed(&events);
    let finding = &report.diagnosis.findings[0];
    assert_eq!((report.stalls.count, finding.cause.0), (0, "late-input"));
    assert!(finding.evidence.concat().contains("every 40 ms, against 20 ms"), "{finding:#?}");
}

#[test]
fn a_function_that_overruns_every_third_cycle_is_named() {
    let often =
        |index| if index % 3 == 2 { within(runs(40, &["save"])) } else { Trouble::default() };
    let mut events = events(1, often);
    let pace = Pace { kind: PaceKind::Timer, period: Some(PERIOD), expected: None };
    events.insert(1, Event::Pace { segment: SegmentId(0), at: Moment::START, pace });
    let report = analysed(&events);
    let finding = &report.diagnosis.findings[0];
    assert_eq!(finding.code[0].place.function.as_deref(), Some("save"));
    assert!(
        (Nanos::secs(7)..=Nanos::secs(8)).contains(&finding.time_lost.unwrap()),
        "{finding:#?}"
    );
}

#[test]
fn a_busy_machine_does_not_turn_faults_or_slow_code_into_preemption() {
    let crowded = Step { on_core: 0.15, queued: 0.85, ..runs(200, &["load"]) };
    assert_only("slow-code", Some("load"), "in the run queue", || within(crowded.clone()));
    let faults = Step { major_faults: 500.0, ..crowded };
    assert_only("page-faults", Some("load"), "major page faults", || within(faults.clone()));
}

#[test]
fn work_that_has_no_name_does_not_get_real_time_priority_on_a_busy_machine() {
    let unseen = Step { on_core: 0.45, queued: 0.55, stack: Stack::default(), ..runs(80, &[]) };
    for findings in findings(|_| within(unseen.clone())) {
        assert!(findings[0].code.is_empty() && !findings[0].fix.contains("chrt"), "{findings:#?}");
        assert!(findings[0].summary.ends_with("more computing than usual"), "{findings:#?}");
    }
}

#[test]
fn a_thread_without_a_core_names_its_rival_and_no_code() {
    let rival = Rival { pid: 99, process: "ffmpeg".into(), ..Rival::default() };
    let queued = Step { queued: 1.0, ..waits(80, "detect", Activity::Behind(rival)) };
    for when in [within, before] {
        assert_only("host-stall", None, "ffmpeg (PID 99)", || when(queued.clone()));
    }
}

#[test]
fn stalls_of_different_causes_are_counted_apart() {
    let trouble = |turn| match turn % 3 {
        0 => within(runs(90, &["save"])),
        1 => within(runs(60, &["replan"])),
        _ => within(waits(50, "log", blocked(Awaited::Storage, Some("/var/log/robot")))),
    };
    for findings in findings(trouble) {
        let [slow, blocking] = &findings[..] else { panic!("{findings:#?}") };
        let shares = slow.code.iter().map(|it| (it.place.function.as_deref().unwrap(), it.share));
        assert_eq!(shares.collect::<Vec<_>>(), [("save", 0.6), ("replan", 0.4)]);
        assert_eq!(blocking.time_lost, Some(Nanos::millis(200)));
        assert_eq!(blocking.code[0].target.as_deref(), Some("/var/log/robot"));
    }
}

fn on_a_machine_that_slows_the_usual_code(seed: u64) -> Vec<Event> {
    let mut random = fastrand::Rng::with_seed(seed);
    events(seed, |_| match random.u8(..45) {
        0 | 1 => within(runs(random.i64(2..9), &["detect"])),
        2 => within(runs(random.i64(1..5), &["track"])),
        _ => Trouble::default(),
    })
}

#[test]
fn a_machine_that_slows_the_usual_code_gets_no_function_blamed() {
    for seed in 0..20 {
        let report = analysed(&on_a_machine_that_slows_the_usual_code(seed));
        let findings = &report.diagnosis.findings;
        assert!(
            report.stalls.count > 5 && findings.iter().all(|it| it.code.is_empty()),
            "{findings:#?}"
        );
    }
}

#[test]
fn another_profiler_is_advised_only_without_stacks() {
    let mut events = on_a_machine_that_slows_the_usual_code(1);
    let fix = |events: &[Event]| analysed(events).diagnosis.findings[0].fix.clone();
    assert!(fix(&events).starts_with("No function stands out"), "{}", fix(&events));
    events.retain(|event| !matches!(event, Event::Stacks(_)));
    assert!(fix(&events).contains("py-spy"), "{}", fix(&events));
}

#[test]
fn one_stall_is_possible_at_most() {
    let once = |index| if index == 300 { within(runs(90, &["save"])) } else { Trouble::default() };
    let findings = &analysed(&events(1, once)).diagnosis.findings;
    assert_eq!((findings[0].cause.0, findings[0].confidence), ("slow-code", Confidence::Possible));
}

#[test]
fn a_usual_cycle_is_split_by_function_without_the_rest_between_cycles() {
    assert_split_by_function(&analysed(&events(1, |_| Trouble::default())), 2.0);
}

#[track_caller]
fn assert_split_by_function(report: &SegmentReport, millis_in_track: f64) {
    assert!(report.diagnosis.findings.is_empty());
    let listed = &report.usual_code;
    assert!(listed.len() == 2 && listed[0].time >= listed[1].time, "{listed:#?}");
    for (name, millis) in [("detect", 4.0), ("track", millis_in_track)] {
        let code = listed.iter().find(|it| it.place.function.as_deref() == Some(name)).unwrap();
        assert!((code.time.as_f64() / millis / 1e6 - 1.0).abs() < 0.2, "{code:?}");
    }
}

#[test]
fn the_code_after_a_cycles_last_call_is_among_its_functions() {
    for millis in [2, 6, 10] {
        let mut events = events(1, |_| within(runs(millis - 2, &["track"])));
        // The finder of cycles counts that code's usual time before the first call.
        let tail = Nanos::millis(millis);
        for event in &mut events {
            match event {
                Event::Cycles { cycles, .. } => {
                    (cycles[0].lead, cycles[0].length) = (tail, cycles[0].length - tail);
                }
                Event::Samples { samples, .. } => {
                    let at = |point| samples[0].at(point).unwrap();
                    let (first, last) = (at(Point::Submit), at(Point::Done) - tail);
                    samples[0] = Sample::complete([first - tail, first, last, first, last, last]);
                }
                _ => {}
            }
        }
        assert_split_by_function(&analysed(&events), millis as f64);
    }
}

#[test]
fn looks_that_come_long_before_or_after_their_cycles_give_the_same_finding() {
    let sometimes =
        |index| if index % 47 == 46 { within(runs(40, &["save"])) } else { Trouble::default() };
    let mut events = events(1, sometimes);
    let summary = |events: &[Event]| analysed(events).diagnosis.findings[0].summary.clone();
    let in_order = summary(&events);
    for looks_last in [true, false] {
        events[1..].sort_by_key(|event| matches!(event, Event::Stacks(_)) == looks_last);
        assert_eq!(summary(&events), in_order);
    }
}

#[test]
fn a_neighbouring_cycles_wait_for_a_core_is_not_charged_to_a_short_stall() {
    let queued = Step { queued: 1.0, ..waits(2, "track", Activity::Running) };
    let mut history = super::Histories::default();
    let mut watcher = Watcher::new(1);
    [camera(100), queued.clone(), camera(3), queued, camera(100)]
        .iter()
        .for_each(|it| watcher.pass(it));
    history.add(&watcher.batch.looks);
    let usage = |from, to| {
        let [from, to] = [from, to].map(|millis| Moment::START + Nanos::millis(millis));
        history.of(0).unwrap().usage(TID, from, to).unwrap()
    };
    assert_eq!(usage(102, 105).queued, Nanos::ZERO);
    assert!(usage(102, 105).maybe_queued >= Nanos::millis(2));
    assert_eq!(
        (usage(50, 150).queued, usage(50, 150).maybe_queued),
        (Nanos::millis(4), Nanos::ZERO)
    );
}

#[test]
fn a_timeout_that_ends_a_little_late_is_no_late_input() {
    for (timed_out, is_input) in [(false, true), (true, false)] {
        let (call, on) = ("epoll_wait".into(), Awaited::Input);
        let late = waits(10, "next_frame", Activity::Blocked { call, on, target: None, timed_out });
        for findings in findings(|_| before(late.clone())) {
            let has_it = findings.iter().any(|it| it.cause.0 == "late-input");
            assert_eq!(has_it, is_input, "{findings:#?}");
        }
    }
}

#[test]
fn a_few_named_stalls_do_not_outrank_many_that_have_no_name() {
    let unseen = Step { stack: Stack::default(), ..runs(60, &[]) };
    let trouble = |turn| within(if turn % 6 == 5 { runs(90, &["save"]) } else { unseen.clone() });
    for findings in findings(trouble) {
        let losses = findings.iter().map(|it| (it.cause.0, it.time_lost.unwrap().0 / 1_000_000));
        assert_eq!(losses.collect::<Vec<_>>(), [("host-stall", 600), ("slow-code", 180)]);
    }
}

#[test]
fn a_programs_everyday_jitter_starts_no_closer_looks_and_its_trouble_does() {
    let is_wanted = |every: i64, millis| {
        let late = |index| match index % every == 0 && index > 100 {
            true => within(runs(millis, &["detect"])),
            false => Trouble::default(),
        };
        let mut analyzer = Analyzer::new(Options::default());
        events(1, late).iter().for_each(|event| analyzer.ingest(event));
        assert!(analyzer.report().segments[0].stalls.count > 5);
        analyzer.wants_activity_sampling()
    };
    assert_eq!([is_wanted(7, 3), is_wanted(6, 7), is_wanted(50, 12)], [false, true, true]);
}

#[test]
fn a_stage_that_holds_up_a_pipeline_is_named_though_the_cycles_vary_too_much_to_stall() {
    for seed in 0..5 {
        let start = events(seed, |_| Trouble::default()).swap_remove(0);
        let (mut events, segment, mut watcher) = (vec![start], SegmentId(0), Watcher::new(seed));
        for index in 0..200 {
            watcher.pass(&runs(55, &["filter"]));
            watcher.pass(&runs(if index % 71 == 60 { 100 } else { 0 }, &["archive"]));
            let length = Nanos::millis(watcher.random.i64(100..300));
            let (submit, done) = (watcher.now - length, watcher.now);
            let cycle = Cycle { submit, length, tid: TID, ..Cycle::default() };
            events.push(Event::Cycles { segment, period: None, cycles: vec![cycle] });
            let sample = Sample::complete([submit, submit, done, submit, done, done]);
            events.push(Event::Samples { segment, samples: vec![sample] });
            events.extend((index % 8 == 7).then(|| watcher.batch.take(TID)).flatten());
        }
        let report = analysed(&events);
        let finding = &report.diagnosis.findings[0];
        assert_eq!((report.stalls.count, finding.cause.0), (0, "slow-code"));
        assert_eq!(finding.code[0].place.function.as_deref(), Some("archive"));
    }
}
