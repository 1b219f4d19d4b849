//! The user's own program as a source. It starts the program, and passes what the shim reports of
//! each process to `cycles`.

mod loose_ends;
mod process;
mod program;
mod records;
mod silence;
mod unseen;

use std::ffi::OsString;
use std::fs::File;
use std::time::Duration;

use self::process::Process;
pub use self::program::{NotStarted, Program};
use self::unseen::Unseen;
use super::{Flow, Source};
use crate::cycles::Segments;
use crate::model::facts::Hints;
use crate::model::{Command, Event, Failure, Moment, Nanos, RunInfo, SourceKind};
use crate::os::Clock;
use crate::os::shim::{Folder, find_driver, wire};
use crate::system::Monitor;
use crate::system::stacks::Sampler;

/// NVTX loads the library that this names.
pub const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";
const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
const PAUSE: Duration = Duration::from_millis(60);
const SHORT_PAUSE: Duration = Duration::from_millis(5);
/// How often counts are sent, and processes looked after.
const ROUND: Nanos = Nanos::millis(500);
/// A process that ends this soon after a request has ended because of it.
const LONGEST_ENDING: Nanos = Nanos::secs(5);

/// What the user asks of the watching.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub hints: Hints,
    /// The driver calls become events too, so that a recording keeps them.
    pub sends_facts: bool,
    /// The program's memory may be read, to name its code.
    pub reads_stacks: bool,
}

/// It ends when the program does. `Command::Stop` ends it sooner, and leaves the program running.
pub struct WatchSource {
    clock: Clock,
    program: Program,
    wishes: Wishes,
    /// Absent when the program runs without the shim, and after the end.
    folder: Option<Folder>,
    monitor: Monitor,
    sampler: Sampler,
    processes: Vec<Process>,
    process_count: u32,
    segments: Segments,
    unseen: Unseen,
    /// Hears at once what cannot be watched: the report may be months away.
    tell: fn(&str),
    introduction: Vec<Event>,
    pause: Duration,
    next_round: Moment,
    is_explaining_stalls: bool,
    stopping: bool,
}

impl WatchSource {
    /// Starts the program. With `output`, it is detached from the terminal and writes there.
    pub fn start(
        line: &[OsString],
        output: Option<File>,
        wishes: Wishes,
    ) -> Result<Self, NotStarted> {
        let hints = &wishes.hints;
        let clock = Clock::start();
        let run = RunInfo::new(SourceKind::Gpu, None, clock.started_unix_ns());
        let mut introduction = vec![Event::Run(run)];
        let folder = match find_driver() {
            Some(driver) => Folder::create(&driver, hints.cycle.as_deref().unwrap_or_default())
                .map_err(|error| unseen::no_folder(&error)),
            None => Err(unseen::NO_DRIVER.to_owned()),
        };
        let folder = folder.map_err(|text| introduction.push(Event::Warning { text })).ok();
        let mut environment = Vec::new();
        if let Some(folder) = &folder {
            let mut path = folder.path().as_os_str().to_owned();
            // An empty entry would stand for the working directory.
            if let Some(rest) = std::env::var_os(SEARCH_PATH).filter(|rest| !rest.is_empty()) {
                path.extend([":".into(), rest]);
            }
            environment.push((SEARCH_PATH, path));
            environment
                .extend(hints.cycle.as_ref().map(|_| (NVTX_VARIABLE, folder.library().into())));
        }
        let program = Program::start(line, &environment, output, clock)?;
        Ok(Self {
            clock,
            unseen: Unseen::new(&program, hints),
            program,
            sampler: Sampler::start(clock, wishes.reads_stacks),
            wishes,
            folder,
            monitor: Monitor::beside_program(clock),
            processes: Vec::new(),
            process_count: 0,
            segments: Segments::default(),
            tell: |_| {},
            introduction,
            pause: SHORT_PAUSE,
            next_round: Moment::START,
            is_explaining_stalls: false,
            stopping: false,
        })
    }

    pub fn tell_with(&mut self, tell: fn(&str)) {
        self.tell = tell;
        for event in &self.introduction {
            if let Event::Warning { text } = event {
                tell(text);
            }
        }
    }

    pub fn program(&self) -> Program {
        self.program.clone()
    }

    /// For a part of the program that is not watched, which may break any budget.
    fn warn(&self, text: String, events: &mut Vec<Event>) {
        (self.tell)(&text);
        events.extend(unseen::events(text));
    }

    fn admit(&mut self, events: &mut Vec<Event>) {
        for connection in self.folder.as_mut().map(Folder::accept).unwrap_or_default() {
            let pid = connection.pid;
            self.end_where(|process| process.counts().pid == pid, false, events);
            let process = Process::new(self.process_count, connection, self.clock, &self.wishes);
            events.push(Event::Process(process.counts().clone()));
            if let Some(text) =
                self.folder.as_ref().and_then(|it| self.unseen.other_driver(&process, it))
            {
                self.warn(text, events);
            }
            self.processes.push(process);
            self.process_count += 1;
            self.next_round = Moment::START;
        }
    }

    /// `last` says that watching ends, rather than the process.
    fn end_where(&mut self, over: impl Fn(&Process) -> bool, last: bool, events: &mut Vec<Event>) {
        let asked_to_end = self.program.asked_to_end();
        let is_recent = |asked: Moment| self.clock.now() - asked < LONGEST_ENDING;
        // A shell passes on its child's death by a signal as a status above 128.
        let killed =
            self.program.status().is_some_and(|it| it.code().is_none_or(|code| code > 128));
        let was_cut_off = self.stopping || killed || asked_to_end.is_some_and(is_recent);
        let mut departures = Vec::new();
        for mut process in self.processes.extract_if(.., |process| over(process)) {
            let running = last && process.is_alive();
            events.extend(
                self.unseen.threads_beyond_the_limit(&process).into_iter().flat_map(unseen::events),
            );
            self.sampler.forget(process.watched(), events);
            let segments = &mut self.segments;
            departures.extend(process.finish(running, was_cut_off, asked_to_end, segments, events));
            self.unseen.note(&process);
        }
        for departure in &departures {
            self.processes.iter_mut().for_each(|process| process.note_departure(departure));
        }
    }

    /// Points the sampler at the processes that launch, and the monitor at the one that matters most.
    fn follow(&mut self) {
        for process in self.processes.iter().filter(|process| process.has_launched()) {
            self.sampler.follow(process.watched(), process.threads_to_look_at());
        }
        let launching = self.processes.iter().filter(|process| process.has_launched()).count();
        if let Some(busiest) = self.processes.iter().max_by_key(|process| process.importance()) {
            self.monitor.follow_program(busiest.to_follow(launching <= 1), busiest.threads());
        }
    }
}

impl Source for WatchSource {
    fn command(&mut self, command: Command) {
        self.stopping |= command == Command::Stop;
    }

    fn sample_activity(&mut self, wanted: bool) {
        self.is_explaining_stalls = wanted;
        self.monitor.sample_activity(wanted);
        self.sampler.set_urgent(wanted);
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        events.append(&mut self.introduction);
        // At a fixed pace, whatever our own work disturbs would show as a period.
        std::thread::sleep(self.pause.mul_f64(0.5 + fastrand::f64()));
        // Asked first, so that all that the program wrote is read after it.
        let over = self.stopping || self.program.has_ended();
        self.monitor.drain(events);
        self.sampler.drain(events);
        self.admit(events);
        let (now, segments) = (self.clock.now(), &mut self.segments);
        let polled = self.processes.iter_mut().map(|it| it.poll(now, segments, events));
        self.pause = if polled.max() > Some(wire::WORDS / 16) { SHORT_PAUSE } else { PAUSE };
        self.processes.iter_mut().for_each(|it| it.advance(now, segments, events));

        let now = self.clock.now();
        if over {
            let failed = |how| format!("The run was cut short: {how} after {}.", now.since_start());
            events.extend(self.program.failure().map(|how| Event::Warning { text: failed(how) }));
            let survivor = self.processes.iter().find(|it| !self.stopping && it.is_alive());
            events.extend(
                survivor.map(|it| self.unseen.outlived_by(it)).into_iter().flat_map(unseen::events),
            );
            self.end_where(|_| true, true, events);
            let warning =
                self.folder.take().and_then(|_| self.unseen.conclude(self.segments.any()));
            events.extend(warning.map(|text| Event::Warning { text }));
            return Ok(Flow::Stopped);
        }
        if now >= self.next_round {
            self.next_round = now + ROUND;
            self.end_where(|process| !process.is_alive(), false, events);
            self.processes
                .iter_mut()
                .for_each(|process| process.report(self.is_explaining_stalls, events));
            let asked_to_end = self.program.asked_to_end();
            self.processes.iter_mut().for_each(|it| it.look_for_stops(asked_to_end, events));
            self.follow();
        }
        if let Some(folder) = &self.folder {
            let found = self.unseen.search(now, folder, &self.processes);
            found.into_iter().for_each(|text| self.warn(text, events));
        }
        Ok(Flow::Open)
    }

    fn now(&self) -> Moment {
        self.clock.now()
    }
}
