//! Finds the loops of a process in its driver calls, and cuts them into cycles. A cycle is one turn
//! of the user's loop. This module alone decides what that is, and it reads no clock and no file.
//!
//! ```text
//! facts ─▶ steps ─▶ turns ─▶ frames ─▶ schedule ─▶ samples and evidence
//! ```
//!
//! A `Step` is a call with the gap before it. `discovery` finds a `Pattern` in a thread's steps, by
//! which `Thread` cuts them into `Turn`s. The turns of one pattern make a `Stage`, and `relations`
//! tells which stages work on the same frames. A `Track` follows those frames through their stages,
//! and `Schedule` says when each was due. `gpu_work` adds what each frame gave the GPU to do.
//! `docs/cycles.md` gives the method.

mod chain;
mod discovery;
mod frame;
mod gpu_clock;
pub mod gpu_work;
mod hand_over;
mod locking_calls;
mod pattern;
mod pool;
mod recurrence;
mod relations;
pub mod rhythm;
pub mod schedule;
mod search;
mod segments;
mod series;
mod silence;
mod stage;
mod stamps;
mod step;
#[cfg(test)]
mod tests;
mod thread;
mod threads;
mod timers;
mod track;
mod turn;
mod waits;
mod warm_up;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use self::gpu_work::{GpuUsers, ProcessWork, UserId};
use self::locking_calls::LockingCalls;
pub use self::segments::Segments;
use self::series::{Context, Series};
pub use self::silence::SilentLoop;
use self::stage::Stages;
use self::stamps::Stamps;
use self::threads::Threads;
use self::track::{Surroundings, Track};
use self::turn::Finish;
use crate::model::facts::{Action, Fact, Hints, Observed};
use crate::model::gpu_work::GpuUser;
use crate::model::text::{counted, printable};
use crate::model::{Device, Event, LoopName, Moment, Nanos, Phase};

/// Searches take time, so they come this far apart, and further for each call that they go through.
const SEARCH_EVERY: Nanos = Nanos::millis(250);
const SEARCH_LATER_BY: Nanos = Nanos::micros(10);
/// The stages of one loop are found within this time of each other, as a rule.
const FOUND_TOGETHER: Nanos = Nanos::millis(300);
/// A call is said to be blocked when it has taken this much longer than several whole cycles.
const BLOCKED_AFTER: Nanos = Nanos::millis(500);
/// When there are too many loops, one that has been silent this long makes way.
const STAYED_AWAY: Nanos = Nanos::secs(10);
/// With no loop after this long, the user is told without waiting for the end.
const PATIENCE: Nanos = Nanos::secs(30);
/// Fewer launches outside the loops are taken for set-up.
const MANY_LAUNCHES: u64 = 1_000;

const ADVICE: &str = "Put an NVTX range around one frame, and name it with --cycle.";

/// The loops of one process.
pub struct Finder {
    process: Observed,
    threads: Threads,
    stages: Stages,
    tracks: Vec<Track>,
    stamps: Stamps,
    work: ProcessWork,
    locking: LockingCalls,
    devices: BTreeMap<u32, Device>,
    now: Moment,
    next_search: Moment,
    /// When the first launch came, and how many there have been.
    launches: Option<(Moment, u64)>,
    has_had_a_loop: bool,
    last_loops: Vec<SilentLoop>,
    warnings: Vec<String>,
}

impl Finder {
    pub fn new(mut process: Observed) -> Self {
        process.hints.period.take_if(|period| *period <= Nanos::ZERO);
        Self {
            process,
            threads: Threads::default(),
            stages: Stages::default(),
            tracks: Vec::new(),
            stamps: Stamps::default(),
            work: ProcessWork::default(),
            locking: LockingCalls::default(),
            devices: BTreeMap::new(),
            now: Moment(i64::MIN),
            next_search: Moment(i64::MIN),
            launches: None,
            has_had_a_loop: false,
            last_loops: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Events come of `Fact::Now` and `Fact::End`, and of a call that does not return.
    pub fn add(&mut self, fact: &Fact, segments: &mut Segments, events: &mut Vec<Event>) {
        match *fact {
            Fact::Call(ref call) if call.is_range_edge() && self.process.hints.cycle.is_none() => {}
            Fact::Call(ref call) => {
                if call.action == Action::BeginRange {
                    self.threads.follow_range(call.tid, call.began, &mut self.stages);
                } else if call.action.is_launch() {
                    self.launches.get_or_insert((call.began, 0)).1 += 1;
                }
                self.now = self.now.max(call.returned);
                self.threads.add_call(call, self.has_had_a_loop);
                self.work.add_call(call, waits::stream_of(call), &self.threads.finished);
                self.locking.add(call);
            }
            Fact::Counters(counters) => self.threads.thread(counters.tid).timeline.read(counters),
            Fact::HostFunctionRan { tid, asked, ran } => {
                self.threads.add_host_function(tid, Finish { asked, at: ran });
            }
            Fact::Stamp(stamp) => self.stamps.add(stamp),
            Fact::Lost { tid, calls } => self.threads.thread(tid).timeline.lose(calls),
            Fact::Inside { tid, action, since } => {
                self.threads.thread(tid).inside = Some((action, since));
                events.extend(self.blocked(tid, action, since));
            }
            Fact::Thread { tid, ref name } => {
                let thread = self.threads.thread(tid);
                (thread.name, thread.latest) = (Some(name.clone()), thread.latest.max(self.now));
            }
            Fact::Device(ref device) => drop(self.devices.insert(device.index, (**device).clone())),
            Fact::Kernel { handle, ref name } => self.work.kernels.name_handle(handle, name),
            Fact::Stream { handle, priority, is_non_blocking } => {
                self.threads.waits.create_stream(handle, priority, is_non_blocking);
            }
            Fact::Read(now) => self.tell_bursts(now, &mut segments.gpu_users),
            Fact::Now(now) => {
                self.now = self.now.max(now);
                self.advance(false, segments, events);
            }
            Fact::End => {
                self.advance(true, segments, events);
                self.last_loops = self.loops_not_left(|_| false);
                self.tracks.iter_mut().for_each(|track| track.end(segments, events));
            }
        }
    }

    /// Whether this is one of its own warnings, which a second look at the same facts replaces.
    pub fn is_own_warning(text: &str) -> bool {
        text.ends_with(ADVICE)
    }

    /// How many runs of launches up to a wait belong to no loop.
    pub fn bursts_outside(&self) -> u64 {
        self.threads.bursts_outside()
    }

    /// The time that the cycles of its main loop cover, in powers of two, so that like processes
    /// seldom change places.
    pub fn weight(&self) -> Option<u32> {
        self.by_weight().next()?.1.time_covered.0.checked_ilog2()
    }

    pub fn main_device(&self) -> Option<&Device> {
        self.by_weight().next()?.0.device.as_ref()
    }

    /// The handles of the kernels that are worth timing in every cycle, the most wanted first.
    pub fn kernels_to_time(&self) -> impl Iterator<Item = u64> {
        self.by_weight().flat_map(|(_, series)| series.work.to_time())
    }

    /// The threads of its loops, those of the main loop first.
    pub fn threads(&self) -> Vec<u32> {
        self.by_weight().flat_map(|(track, _)| track.threads.clone()).unique().collect()
    }

    /// Whether some loop keeps having to wait long for the GPU.
    pub fn has_waited_for_the_gpu(&self) -> bool {
        self.by_weight().any(|(_, series)| series.keeps_waiting_long(self.now))
    }

    fn by_weight(&self) -> impl Iterator<Item = (&Track, &Series)> {
        let open = self.tracks.iter().filter_map(|track| Some((track, track.series.as_ref()?)));
        open.sorted_by_key(|(_, series)| Reverse(series.time_covered.0.checked_ilog2()))
    }

    fn tell_bursts(&mut self, now: Moment, users: &mut GpuUsers) {
        let (pid, name) = (self.process.pid, &self.process.name);
        for ((tid, stream), device, burst) in self.work.bursts.take(now, &self.work.kernels) {
            users.tell(UserId { pid, tid, stream }, burst, || {
                let thread = self.threads.get(tid).and_then(|thread| thread.name.clone());
                let device = device.and_then(|index| self.devices.get(&index.into()));
                let gpu = device.and_then(|device| device.pci_bus_id.clone());
                (GpuUser { pid, process: name.clone(), tid, thread }, gpu)
            });
        }
    }

    fn advance(&mut self, is_last: bool, segments: &mut Segments, events: &mut Vec<Event>) {
        self.tell_bursts(self.now, &mut segments.gpu_users);
        self.threads.cut(&mut self.stages, self.now, false);
        let is_due = is_last || self.now >= self.next_search || self.threads.is_any_full();
        if is_due {
            self.search(is_last, segments, events);
            self.threads.cut(&mut self.stages, self.now, is_last);
            self.relate(is_last, segments, events);
            self.threads.forget_the_old(self.now, is_last);
            self.next_search =
                self.now + SEARCH_EVERY + SEARCH_LATER_BY * self.threads.backlog() as i64;
            self.warn_of_unclaimed_work(is_last, events);
        }
        let (now, range) =
            (Some(self.now).filter(|_| !is_last), self.process.hints.cycle.as_deref());
        // The loops read it while they change the rest of `segments`.
        let gpu_users = std::mem::take(&mut segments.gpu_users);
        let mut context = Context {
            pid: self.process.pid,
            stamps: &mut self.stamps,
            work: &mut self.work,
            gpu_users: &gpu_users,
            waits: &self.threads.waits,
            locking: &self.locking,
            events,
        };
        let place =
            Place { process: &self.process, threads: &self.threads, devices: &self.devices };
        for track in &mut self.tracks {
            track.assemble(&mut self.stages, now, &mut context);
            if track.is_ready(range.is_some(), is_last) {
                track.open(&self.process.hints, &place, segments, &mut context);
                track.assemble(&mut self.stages, now, &mut context);
            }
        }
        self.tracks.iter_mut().for_each(|track| track.send(now, segments, &mut context));
        segments.gpu_users = gpu_users;
    }

    fn search(&mut self, is_last: bool, segments: &mut Segments, events: &mut Vec<Event>) {
        let Hints { period, cycle: None, .. } = self.process.hints else { return };
        for id in self.threads.retry(&mut self.stages, self.now, is_last, period) {
            for mut track in self.tracks.extract_if(.., |track| track.stages().contains(&id)) {
                events.extend(
                    track.series.as_ref().map(|series| Event::Withdrawn { segment: series.id }),
                );
                track.end(segments, events);
            }
            self.threads.remove_stage(id, &mut self.stages);
        }
        self.threads.search(&mut self.stages, self.now, is_last, period);
    }

    /// Gives the stages that are in no loop yet to a new one, or to the one that they work for.
    fn relate(&mut self, is_last: bool, segments: &mut Segments, events: &mut Vec<Event>) {
        let is_ranged = self.process.hints.cycle.is_some();
        let settling = if is_ranged { discovery::STEADY_FOR / 2 } else { FOUND_TOGETHER };
        let ids = self.stages.ids();
        let is_placed = |tracks: &[Track], id| tracks.iter().flat_map(Track::stages).contains(&id);
        let is_deserted = |&id: &_| !is_placed(&self.tracks, id) && !self.threads.any_works_for(id);
        let (deserted, ids): (Vec<_>, Vec<_>) = ids.into_iter().partition(is_deserted);
        deserted.into_iter().for_each(|id| self.stages.remove(id));
        let new = ids.iter().copied().filter(|&id| !is_placed(&self.tracks, id)).collect_vec();
        if !new.iter().any(|&id| is_last || self.now - self.stages[id].found >= settling) {
            return;
        }
        for links in relations::loops(&ids, &self.stages, &self.threads.waits) {
            let has = |id| links.iter().any(|link| link.stage == id);
            let is_new = |link: &relations::Link| new.contains(&link.stage);
            let known = self.tracks.iter().positions(|track| track.stages().any(has)).collect_vec();
            let launches =
                links.iter().any(|link| relations::launches(&self.stages[link.stage]) > 0);
            match known[..] {
                _ if !links.iter().any(is_new) => {}
                [track] if self.tracks[track].stages().all(has) => {
                    self.tracks[track].new_links = Some(links)
                }
                // Copies or waits alone make no loop, but one may be found that they work for.
                _ if !launches && !is_ranged => {
                    links.iter().for_each(|link| self.stages[link.stage].keep_the_latest());
                }
                _ => {
                    let links = links.into_iter().filter(is_new).collect_vec();
                    self.begin_track(links, segments, events);
                }
            }
        }
    }

    fn begin_track(
        &mut self,
        mut links: Vec<relations::Link>,
        segments: &mut Segments,
        events: &mut Vec<Event>,
    ) {
        links[0].is_main |= !links.iter().any(|link| link.is_main);
        let unopened = self.tracks.iter().filter(|track| track.series.is_none()).count();
        if segments.are_too_many(unopened) && !self.end_the_stalest(segments, events) {
            links.iter().for_each(|link| self.stages[link.stage].turns.clear());
            let text = format!(
                "{} has more loops than can be followed at once, and no figure or budget includes \
                 the further ones. Watch fewer processes at a time.",
                printable(&self.process.name)
            );
            events.push(Event::Missing { what: "some loops could not be followed".to_owned() });
            return self.warn(text, events);
        }
        self.has_had_a_loop = true;
        self.tracks.push(Track::new(links, self.process.hints.period));
    }

    fn end_the_stalest(&mut self, segments: &mut Segments, events: &mut Vec<Event>) -> bool {
        let latest = |track: &Track| track.series.as_ref().map_or(self.now, |series| series.latest);
        let stalest = self.tracks.iter().position_min_by_key(|track| latest(track));
        let Some(at) = stalest.filter(|&at| self.now - latest(&self.tracks[at]) > STAYED_AWAY)
        else {
            return false;
        };
        let mut track = self.tracks.remove(at);
        track.end(segments, events);
        track.stages().for_each(|id| self.threads.remove_stage(id, &mut self.stages));
        true
    }

    /// The loop that a call which does not return holds up.
    fn blocked(&self, tid: u32, action: Action, since: Moment) -> Option<Event> {
        let phase = match action {
            Action::Launch | Action::GraphLaunch => Phase::Call,
            Action::Allocate | Action::Load | Action::BeginRange | Action::EndRange => return None,
            // Copies and frees wait for the GPU too.
            _ => Phase::Queue,
        };
        let stopped = self.by_weight().filter(|(_, series)| {
            let near = series.schedule.rhythm().interval.max(series.usual) * 4 + Nanos::millis(100);
            (since - near..since + near).contains(&series.latest)
        });
        let (_, series) = stopped.min_by_key(|(track, _)| !track.threads.contains(&tid))?;
        let is_long = self.now - since > BLOCKED_AFTER + series.usual * 4;
        is_long.then_some(Event::Blocked { segment: series.id, since, at: self.now, phase })
    }

    fn warn_of_unclaimed_work(&mut self, is_last: bool, events: &mut Vec<Event>) {
        let Some((since, launches)) = self.launches else { return };
        let name = printable(&self.process.name);
        if self.process.hints.cycle.is_some() {
            return;
        }
        if !self.has_had_a_loop && (is_last || self.now - since > PATIENCE) {
            let text =
                format!("No loop has been found in {name}, though it launches kernels. {ADVICE}");
            self.warn(text, events);
            let what = format!("the launches of {name} are in no loop");
            events
                .extend((is_last && launches >= MANY_LAUNCHES).then_some(Event::Missing { what }));
        } else if let outside @ MANY_LAUNCHES.. = self.threads.launches_without_a_loop()
            && is_last
            && outside * 10 >= launches
        {
            let outside = counted(outside, "launch", "launches");
            let text = format!(
                "{outside} of {name} came from threads in which no loop was found, so no figure or \
                 budget includes them. {ADVICE}"
            );
            events.push(Event::Missing { what: format!("{outside} are in no loop") });
            self.warn(text, events);
        }
    }

    fn warn(&mut self, text: String, events: &mut Vec<Event>) {
        if !self.warnings.contains(&text) {
            self.warnings.push(text.clone());
            events.push(Event::Warning { text });
        }
    }
}

struct Place<'a> {
    process: &'a Observed,
    threads: &'a Threads,
    devices: &'a BTreeMap<u32, Device>,
}

impl Surroundings for Place<'_> {
    fn name(&self, tid: u32) -> LoopName {
        let thread = self.threads.get(tid).and_then(|thread| thread.name.clone());
        LoopName {
            pid: self.process.pid,
            name: self.process.name.clone(),
            label: String::new(),
            thread,
        }
    }

    fn device(&self, index: u8) -> Device {
        let unknown = Device { index: index.into(), ..Device::default() };
        self.devices.get(&index.into()).cloned().unwrap_or(unknown)
    }
}
