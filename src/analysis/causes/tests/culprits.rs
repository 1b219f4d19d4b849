//! Who is named, and who is not.

use super::*;
use crate::model::Rate;
use crate::model::system::{Activity, Client, Program, Role, Signal, Track};

const DETECTOR: u32 = 4_481;
const DECOY: u32 = 900;

fn rival(period: Nanos, busy: Nanos) -> World {
    let mut world = Scenario::Rival.world();
    (world.disturbances[0].bursts.period, world.disturbances[0].bursts.length) = (period, busy);
    world
}

/// Returns the rival's process id too.
fn program_beside_a_rival(period: Nanos) -> (World, u32) {
    let mut world = Scenario::ProgramRival.world();
    world.disturbances.truncate(1);
    world.disturbances[0].bursts.period = period;
    let rival = world.disturbances[0].by.unwrap().pid;
    (world, rival)
}

/// When the first burst of a rival's world begins, as the simulator will draw it.
fn first_burst(world: &World, seed: u64) -> Moment {
    let segment = Run::new(world.clone(), seed)
        .measure(Knobs { rate: Rate::Hertz(10_000.0), ..Knobs::default() }, 1);
    let busy = world.disturbances[0].bursts.length;
    let whole =
        segment.stalls.recent.iter().filter(|stall| stall.excess > busy.min(Nanos::millis(2)) / 2);
    let pairs: Vec<_> = whole.collect();
    let alone = |pair: &&[&Stall]| pair[1].at - pair[0].at > busy;
    pairs.windows(2).find(alone).unwrap()[1].at - Nanos::micros(50)
}

/// A CUDA process that only wakes on the CPU: at each of `times`, and then every `period`.
fn with_decoy(role: Role, times: Vec<Moment>, period: Nanos) -> impl FnMut(&mut SystemEvent) {
    move |event| match event {
        SystemEvent::Machine(machine) => {
            machine.clients.push(Client {
                pid: DECOY,
                name: "decoy".to_owned(),
                role,
                ..Client::default()
            });
        }
        SystemEvent::Activity(activity) => activity.tracks.push(ticks(activity, &times, period)),
        SystemEvent::Reading(_) => {}
    }
}

fn ticks(activity: &Activity, times: &[Moment], period: Nanos) -> Track {
    let passed =
        |at: Moment| times.iter().map(|&first| (at - first).0.div_euclid(period.0)).sum::<i64>();
    let mut last = passed(activity.at);
    let windows = (0..).map_while(|index| Some((index, activity.window(index)?)));
    let moves = windows.filter_map(|(index, window)| {
        // The simulator's looks take 60 µs, and read at their start.
        let now = passed(window.to - Nanos::micros(60));
        Some((index, (now - std::mem::replace(&mut last, now)) as u32)).filter(|moved| moved.1 > 0)
    });
    Track {
        pid: DECOY,
        tid: DECOY,
        name: "decoy".to_owned(),
        signal: Signal::Woke,
        moves: moves.collect(),
    }
}

fn without_the_rival(event: &mut SystemEvent) {
    match event {
        SystemEvent::Machine(machine) => machine.clients.retain(|client| client.pid != DETECTOR),
        SystemEvent::Activity(activity) => activity.tracks.retain(|track| track.pid != DETECTOR),
        SystemEvent::Reading(_) => {}
    }
}

#[test]
fn the_desktop_is_named_wherever_its_stalls_fall() {
    for scenario in [Scenario::Desktop, Scenario::DesktopHidden] {
        let segment = Run::of(scenario).plain(5);
        let finding = only(&segment, Cause("gpu-contention"), Confidence::Confirmed);
        assert_eq!(pids(finding), [1_731]);
        assert!(segment.diagnosis.verdict.ends_with("caused by Xorg (PID 1731)"));
        assert!(finding.fix.contains("stop display-manager") && finding.undo.is_some());
        assert_eq!(says(finding, "hidden"), scenario == Scenario::DesktopHidden);
    }
}

#[test]
fn an_unwatched_desktop_is_only_a_suspect_and_still_no_slow_call() {
    let unwatched = |event: &mut SystemEvent| {
        if let SystemEvent::Activity(activity) = event {
            **activity = Activity::default();
        }
    };
    let segment = Run::of(Scenario::DesktopHidden).tampered(unwatched).plain(5);
    let finding = only(&segment, Cause("gpu-contention"), Confidence::Possible);
    assert!(pids(finding).contains(&1_731) && finding.fix.contains("display-manager"));
    assert!(segment.diagnosis.next_steps.iter().any(|step| step.contains("sudo")));
}

#[test]
fn a_decoy_with_the_same_period_is_not_named_at_any_phase() {
    for (period, busy) in [(100_000, 1_000), (16_667, 2_000), (50_000, 6_000), (10_000, 500)] {
        let (period, busy) = (Nanos::micros(period), Nanos::micros(busy));
        let world = rival(period, busy);
        let begins = first_burst(&world, 3);
        for offset in [Nanos::millis(-1), Nanos::ZERO, busy / 2, busy, period / 2] {
            let decoy = with_decoy(Role::Other, vec![begins + offset], period);
            let segment = Run::new(world.clone(), 3).tampered(decoy).plain(4);
            let finding = only(&segment, Cause("gpu-contention"), Confidence::Confirmed);
            assert_eq!(pids(finding), [DETECTOR], "{period} {offset} {:?}", finding.evidence);
        }
    }
}

/// A program's cycle is long, so a timer near the rival wakes in all the same stalls. Which of the
/// two first gathers enough evidence is then a matter of luck.
#[test]
fn a_decoy_is_never_named_without_the_rival_however_early_the_report_is_read() {
    let period = Nanos::millis(193);
    let (world, rival) = program_beside_a_rival(period);
    let mut ties = 0;
    for phase in (0..48).map(|step| period * step / 48) {
        let decoy = with_decoy(Role::Other, vec![Moment::START + phase], period);
        let mut run = Run::new(world.clone(), 1).tampered(decoy);
        let mut named = Vec::new();
        for second in 1..=14 {
            named = run.go_on(1).diagnosis.findings.iter().flat_map(pids).collect();
            assert!(named.is_empty() || named.contains(&rival), "{phase}, after {second} s");
        }
        assert!(named.contains(&rival), "{phase}");
        ties += usize::from(named.contains(&DECOY));
    }
    assert!(ties <= 6, "{ties}");
}

#[test]
fn a_decoy_that_wakes_twice_is_never_named_without_a_programs_rival() {
    let period = Nanos::millis(193);
    let (world, rival) = program_beside_a_rival(period);
    for phase in (0..64).map(|step| period * step / 64) {
        let wakes = [Nanos::ZERO, Nanos::millis(2)].map(|after| Moment::START + phase + after);
        let decoy = with_decoy(Role::Other, wakes.to_vec(), period);
        let segment = Run::new(world.clone(), 1).tampered(decoy).go_on(14);
        let named: Vec<_> = segment.diagnosis.findings.iter().flat_map(pids).collect();
        assert!(named.contains(&rival), "{phase}: {named:?}");
    }
}

#[test]
fn a_rival_that_spins_for_its_result_is_told_from_a_timer() {
    let (period, busy) = (Nanos::millis(50), Nanos::millis(1));
    let begins = first_burst(&rival(period, busy), 1);
    for offset in [Nanos::ZERO, busy / 2, busy] {
        let mut decoy = with_decoy(Role::Other, vec![begins + offset], period);
        let spinning = move |event: &mut SystemEvent| {
            if let SystemEvent::Activity(activity) = event {
                let slept = Track {
                    pid: DETECTOR,
                    tid: DETECTOR,
                    ..ticks(activity, &[begins + busy], period)
                };
                let moves = slept.moves.iter().map(|&(window, _)| (window, 1_050)).collect();
                activity.tracks =
                    vec![Track { signal: Signal::RanUs, moves, ..slept.clone() }, slept];
            }
            decoy(event);
        };
        let segment = Run::new(rival(period, busy), 1).tampered(spinning).plain(4);
        assert_eq!(
            pids(only(&segment, Cause("gpu-contention"), Confidence::Confirmed)),
            [DETECTOR]
        );
    }
}

#[test]
fn twins_are_both_named_with_less_confidence() {
    let (period, busy) = (Nanos::millis(50), Nanos::millis(1));
    let begins = first_burst(&rival(period, busy), 1);
    let twin = with_decoy(Role::Other, vec![begins, begins + busy], period);
    let segment = Run::new(rival(period, busy), 1).tampered(twin).plain(6);
    let finding = only(&segment, Cause("gpu-contention"), Confidence::Likely);
    assert_eq!(pids(finding), [DECOY, DETECTOR]);
    assert!(says(finding, "tell apart") && !segment.diagnosis.verdict.contains("caused by"));
    assert_eq!(finding.culprits()[0].0, "Suspects");
}

#[test]
fn a_neighbour_in_time_does_not_stand_in_for_a_rival_that_cannot_be_seen() {
    let (period, busy) = (Nanos::millis(50), Nanos::millis(1));
    let early = first_burst(&rival(period, busy), 1) - Nanos::micros(1_800);
    let mut decoy = with_decoy(Role::Other, vec![early], period);
    let tamper = move |event: &mut SystemEvent| {
        without_the_rival(event);
        decoy(event);
    };
    let segment = Run::new(rival(period, busy), 1).tampered(tamper).plain(6);
    let finding = only(&segment, Cause("gpu-contention"), Confidence::Likely);
    assert!(pids(finding).is_empty() && says(finding, "poor fit"));
    assert!(segment.diagnosis.ruled_out.iter().any(|line| line.contains("python3")));
}

/// The rival's counters as `signal`, moving in every window.
fn always(signal: Signal) -> impl FnMut(&mut SystemEvent) {
    move |event| {
        if let SystemEvent::Activity(activity) = event {
            let windows = (0..).take_while(|&index| activity.window(index).is_some());
            let moves = windows.map(|index| (index, 1)).collect();
            let name = "detector".to_owned();
            activity.tracks = vec![Track { pid: DETECTOR, tid: DETECTOR, name, signal, moves }];
        }
    }
}

fn is_ruled_out(segment: &SegmentReport, name: &str) -> bool {
    segment.diagnosis.ruled_out.iter().any(|line| line.contains(name))
}

#[test]
fn a_rival_that_never_sleeps_or_always_wakes_stays_a_suspect() {
    for signal in [Signal::Awake, Signal::Woke] {
        let segment = Run::of(Scenario::Rival).tampered(always(signal)).plain(5);
        let finding = only(&segment, Cause("gpu-contention"), Confidence::Likely);
        assert!(says(finding, "Suspects: detector") && says(finding, "name or clear: detector"));
        assert!(is_ruled_out(&segment, "python3") && !is_ruled_out(&segment, "detector"));
    }
}

#[test]
fn a_rival_is_not_cleared_by_what_the_watch_could_not_see() {
    let blind_spots: [fn(&mut Activity); 2] = [
        |activity| activity.unwatched.push(DETECTOR),
        |activity| activity.watched.retain(|&signal| signal != Signal::Awake),
    ];
    for blind_spot in blind_spots {
        let unseen = move |event: &mut SystemEvent| {
            if let SystemEvent::Activity(activity) = event {
                activity.tracks.retain(|track| track.pid != DETECTOR);
                blind_spot(activity);
            }
        };
        let segment = Run::of(Scenario::Rival).tampered(unseen).plain(5);
        let finding = only(&segment, Cause("gpu-contention"), Confidence::Likely);
        let suspects = finding.evidence.iter().find(|line| line.starts_with("Suspects: ")).unwrap();
        assert!(suspects.contains("detector (PID 4481)") && !is_ruled_out(&segment, "detector"));
    }
}

#[test]
fn a_probe_that_is_preempted_all_the_time_is_not_said_never_to_be() {
    let world = Scenario::HostStall.world();
    let said = |tamper: Box<dyn FnMut(&mut SystemEvent)>| {
        is_ruled_out(&Run::new(world.clone(), 1).tampered(tamper).plain(10), "neither preempted")
    };
    assert!(said(Box::new(always(Signal::Unknown))));
    assert!(!said(Box::new(always(Signal::Preempted))));
    assert!(!said(Box::new(always(Signal::RunQueueUs))));
}

#[test]
fn the_drivers_threads_are_no_evidence_though_they_wake_with_every_stall() {
    let only_the_driver = |event: &mut SystemEvent| {
        if let SystemEvent::Activity(activity) = event {
            activity.tracks.retain(|track| track.tid == DETECTOR);
            for track in &mut activity.tracks {
                (track.pid, track.name) = (3_920, "cuda-EvtHandlr".to_owned());
            }
        }
    };
    let segment = Run::of(Scenario::Rival).tampered(only_the_driver).plain(4);
    assert!(pids(only(&segment, Cause("gpu-contention"), Confidence::Likely)).is_empty());
}

#[test]
fn the_users_program_is_never_the_culprit() {
    let mark = |event: &mut SystemEvent| {
        if let SystemEvent::Machine(machine) = event {
            machine.app = Some(Program { pid: Some(DETECTOR), ..Program::default() });
            machine
                .clients
                .iter_mut()
                .filter(|c| c.pid == DETECTOR)
                .for_each(|c| c.role = Role::App);
        }
    };
    let segment = Run::of(Scenario::Rival).tampered(mark).plain(5);
    let finding = only(&segment, Cause("gpu-contention"), Confidence::Possible);
    assert!(pids(finding).is_empty() && says(finding, "your own program"));
    assert!(finding.fix.contains("gpulat watch") && !finding.fix.contains("Stop"));
}

#[test]
fn two_rivals_are_both_confirmed() {
    // The periods are nearly 1 to 3, so with some seeds the two run together for seconds.
    for seed in 1..=12 {
        let segment = Run::new(Scenario::TwoRivals.world(), seed).plain(6);
        let finding = only(&segment, Cause("gpu-contention"), Confidence::Confirmed);
        assert_eq!(pids(finding), [DETECTOR, 4_517], "seed {seed}");
    }
}

#[test]
fn a_fast_neighbour_is_found_in_the_first_look_and_stays_found_through_the_rests() {
    for (period, busy) in [(10_000, 4_000), (5_000, 500), (1_000, 70)] {
        let (period, mut world) = (Nanos::micros(period), Scenario::Neighbour.world());
        let bursts = &mut world.disturbances[0].bursts;
        (bursts.period, bursts.length) = (period, Nanos::micros(busy));
        let mut run = Run::new(world, 1);
        let first = run.plain(5);
        for segment in [first, run.go_on(60)] {
            let periods: Vec<_> = segment.periods.iter().map(|own| own.period).collect();
            let right = |found: &Nanos| (found.as_f64() / period.as_f64() - 1.0).abs() < 0.01;
            assert!(periods.len() == 1 && right(&periods[0]), "{period}: {periods:?}");
            let finding = &segment.diagnosis.findings[0];
            assert_eq!(pids(finding), [5_102], "{period}: {:#?}", segment.diagnosis);
            assert!(segment.backing_off);
        }
    }
}

#[test]
fn a_visible_rival_is_not_blamed_for_the_stalls_of_a_hidden_one() {
    let mut world = Scenario::TwoRivals.world();
    world.disturbances[1].bursts.period = Nanos::millis(83);
    let segment = Run::new(world, 1).tampered(without_the_rival).plain(6);
    assert!(
        segment.diagnosis.verdict.ends_with("partly caused by mapper (PID 4517)"),
        "{}",
        segment.diagnosis.verdict
    );
}

#[test]
fn the_watch_rests_once_the_culprit_is_known() {
    let mut run = Run::new(rival(Nanos::millis(12), Nanos::millis(1)), 1);
    let segment = run.plain(12);
    assert_eq!(pids(only(&segment, Cause("gpu-contention"), Confidence::Confirmed)), [DETECTOR]);
    assert!((Nanos::secs(3)..Nanos::secs(7)).contains(&run.watched), "{}", run.watched);
}

#[test]
fn a_culprit_stays_named_when_a_knob_is_turned_and_the_same_stalls_go_on() {
    let turned = || Knobs { streams: 2, ..Knobs::default() };
    // The second segment has no activity of its own to go by.
    let blind_after = |seconds| {
        move |event: &mut SystemEvent| {
            if let SystemEvent::Activity(activity) = event
                && activity.at > Moment::START + Nanos::secs(seconds)
            {
                **activity = Activity::default();
            }
        }
    };
    let mut run = Run::of(Scenario::Rival).tampered(blind_after(4));
    run.plain(4);
    let segment = run.measure(turned(), 3);
    let finding = only(&segment, Cause("gpu-contention"), Confidence::Confirmed);
    assert!(pids(finding) == [DETECTOR] && says(finding, "segment before"));

    let mut never_named = Run::of(Scenario::Rival).tampered(blind_after(0));
    never_named.plain(4);
    only(&never_named.measure(turned(), 3), Cause("gpu-contention"), Confidence::Likely);
}
