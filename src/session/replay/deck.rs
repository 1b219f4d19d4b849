//! The player's state. It has no clock: it is told how much time passes, and when to work.

use super::PlayerCommand;
use super::checkpoints::Checkpoints;
use super::reel::Reel;
use super::scout::{self, Earlier, Scout, Search};
use super::tape::{Extent, Tape};
use crate::analysis::Options;
use crate::model::{Failure, Moment, Nanos};
use crate::report::{Health, Live, Playback, Stall};

const SPEEDS: [f64; 13] =
    [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 300.0, 1000.0];
const REAL_TIME: usize = 5;
/// Steps of one call to `work`: a few milliseconds.
const SLICE: u64 = 8_192;
/// Analysis judges a launch only once it has seen some more. It is fed this many at a time.
const REVEAL_STEPS: u64 = 4;

/// Work that may take longer than a frame. Any seek replaces it.
enum Task {
    Reach(Moment),
    Scout(Box<Scout>),
    /// Goes to the first moment, and looks there for the last stall before the second.
    LookBack(Moment, Moment),
    /// Goes to the stall's end, and on until the log shows it.
    Show {
        stall: Stall,
        steps: u64,
    },
}

pub struct Deck {
    name: String,
    extent: Extent,
    reel: Reel,
    checkpoints: Checkpoints,
    now: Moment,
    task: Option<Task>,
    /// The stall that was jumped to, until time moves on.
    focus: Option<Moment>,
    speed: usize,
    paused: bool,
    notice: Option<(u64, String)>,
    failure: Option<Failure>,
}

impl Deck {
    pub fn new(name: String, tape: Tape, extent: Extent, options: Options) -> Self {
        let reel = Reel::new(tape, options);
        Self {
            name,
            extent,
            checkpoints: Checkpoints::new(reel.clone(), extent),
            reel,
            now: extent.start,
            task: Some(Task::Reach(extent.start)),
            focus: None,
            speed: REAL_TIME,
            paused: false,
            notice: None,
            failure: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.task.is_some()
    }

    pub fn is_playing(&self) -> bool {
        !self.paused
    }

    pub fn control(&mut self, command: PlayerCommand) {
        let heading = if let Some(Task::Reach(target)) = self.task { target } else { self.now };
        let pivot = self.focus.unwrap_or(heading);
        match command {
            PlayerCommand::TogglePause if self.paused => {
                self.paused = false;
                self.seek(if heading >= self.extent.end { self.extent.start } else { heading });
            }
            PlayerCommand::TogglePause => self.paused = true,
            PlayerCommand::Faster => self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            PlayerCommand::Slower => self.speed = self.speed.saturating_sub(1),
            PlayerCommand::SeekBy(length) => self.seek(heading + length),
            PlayerCommand::SeekTo(moment) => self.seek(moment),
            PlayerCommand::NextStall => {
                self.paused = true;
                let rewinding = self.reel.reached > heading;
                let reel = if rewinding { self.checkpoints.before(heading) } else { &self.reel };
                self.task = Some(Task::Scout(Box::new(Scout::new(reel.clone(), pivot))));
            }
            PlayerCommand::PreviousStall => {
                self.paused = true;
                self.task = Some(Task::LookBack(heading, pivot));
            }
        }
    }

    /// When analysis cannot keep up with the speed, playing is slower instead.
    pub fn pass(&mut self, wall_time: Nanos) {
        if !self.paused && self.task.is_none() {
            self.seek(self.now + wall_time.scaled(SPEEDS[self.speed]));
        }
    }

    /// Does a little of what there is to do.
    pub fn work(&mut self) {
        let Some(task) = self.task.take() else { return };
        match self.further(task) {
            Ok(rest) => self.task = rest,
            Err(failure) => (self.failure, self.paused) = (Some(failure), true),
        }
    }

    pub fn live(&self) -> Live {
        let health = if self.reel.halted { Health::Halted } else { Health::Measuring };
        Live {
            report: self.reel.analyzer.report(),
            charts: self.reel.charter.charts(),
            now: self.now,
            health: self.failure.clone().map_or(health, Health::Failed),
            pending: None,
            notice: self.notice.clone(),
            recording: None,
            playback: Some(Playback {
                name: self.name.clone(),
                end: self.extent.end,
                speed: SPEEDS[self.speed],
                paused: self.paused,
                focus: self.focus,
            }),
        }
    }

    fn seek(&mut self, target: Moment) {
        self.focus = None;
        self.task = Some(Task::Reach(target.clamp(self.extent.start, self.extent.end)));
    }

    /// Returns what is left to do.
    fn further(&mut self, task: Task) -> Result<Option<Task>, Failure> {
        Ok(match task {
            Task::Reach(target) => (!self.approach(target)?).then_some(task),
            Task::Scout(mut scout) => match scout.step()? {
                Search::Found(stall) => Some(self.show(stall)),
                Search::Exhausted => self.tell("No later stall".to_owned()),
                Search::Unfinished => Some(Task::Scout(scout)),
            },
            Task::LookBack(from, _) if !self.approach(from)? => Some(task),
            Task::LookBack(from, before) => {
                match scout::earlier(&self.reel.analyzer.report(), before) {
                    Some(Earlier::Stall(stall)) => Some(self.show(stall)),
                    Some(Earlier::LoggedAt(at)) if at < from => Some(Task::LookBack(at, before)),
                    _ => self.tell("No earlier stall".to_owned()),
                }
            }
            Task::Show { stall, steps: 0 } if !self.approach(stall.at + stall.length)? => {
                Some(task)
            }
            Task::Show { stall, steps } => {
                let report = self.reel.analyzer.report();
                if self.reel.ended || scout::logged(&report).any(|logged| logged.at >= stall.at) {
                    return Ok(self.tell(describe(&stall)));
                }
                let more = REVEAL_STEPS.max(steps / 4);
                self.reel.advance(self.extent.end, more)?;
                self.now = self.now.max(self.reel.reached);
                Some(Task::Show { stall, steps: steps + more })
            }
        })
    }

    /// Says whether it has arrived.
    fn approach(&mut self, target: Moment) -> Result<bool, Failure> {
        let checkpoint = self.checkpoints.before(target);
        if self.reel.reached > target || checkpoint.position > self.reel.position {
            self.reel = checkpoint.clone();
        }
        let arrived = self.reel.advance(target, SLICE)?;
        self.checkpoints.consider(&self.reel);
        self.now = if arrived { target } else { self.reel.reached.max(self.extent.start) };
        self.paused |= arrived && target >= self.extent.end;
        Ok(arrived)
    }

    fn show(&mut self, stall: Stall) -> Task {
        self.focus = Some(stall.at);
        Task::Show { stall, steps: 0 }
    }

    /// Ends the task.
    fn tell(&mut self, text: String) -> Option<Task> {
        self.notice = Some((self.notice.as_ref().map_or(1, |(serial, _)| serial + 1), text));
        None
    }
}

fn describe(stall: &Stall) -> String {
    let phase = stall.phase.map(|phase| format!(", {}", phase.in_words())).unwrap_or_default();
    format!("Stall of {} at {:.3} s{phase}", stall.length, stall.at.since_start().as_secs_f64())
}
