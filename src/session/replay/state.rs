//! The player's state. It has no clock: it is told how much time passes, and when to work.

use super::PlayerCommand;
use super::checkpoints::Checkpoints;
use super::cursor::Cursor;
use super::stall_search::{self, Earlier, ForwardSearch, Search};
use super::stream::{EventStream, TimeRange};
use crate::analysis::Options;
use crate::model::{Failure, Moment, Nanos};
use crate::report::{Health, Live, Playback, Stall};

const SPEEDS: [f64; 13] =
    [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 300.0, 1000.0];
const REAL_TIME: usize = 5;
/// The steps of one call to `work`, which take a few milliseconds.
const SLICE: u64 = 8_192;
/// A stall enters the log only after some further launches, which are fed this many at a time.
const REVEAL_STEPS: u64 = 4;

/// Work that may take longer than a frame. Any seek replaces it.
enum Task {
    Reach(Moment),
    Search(Box<ForwardSearch>),
    /// Goes to the first moment, and looks there for the last stall before the second.
    LookBack(Moment, Moment),
    /// Goes to the stall's end, and on until the log shows it.
    Show {
        stall: Stall,
        steps: u64,
    },
}

pub struct PlayerState {
    name: String,
    range: TimeRange,
    cursor: Cursor,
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

impl PlayerState {
    pub fn new(name: String, stream: EventStream, range: TimeRange, options: Options) -> Self {
        let cursor = Cursor::new(stream, options);
        Self {
            name,
            range,
            checkpoints: Checkpoints::new(cursor.clone(), range),
            cursor,
            now: range.start,
            task: Some(Task::Reach(range.start)),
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
                self.seek(if heading >= self.range.end { self.range.start } else { heading });
            }
            PlayerCommand::TogglePause => self.paused = true,
            PlayerCommand::Faster => self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            PlayerCommand::Slower => self.speed = self.speed.saturating_sub(1),
            PlayerCommand::SeekBy(length) => self.seek(heading + length),
            PlayerCommand::SeekTo(moment) => self.seek(moment),
            PlayerCommand::NextStall => {
                self.paused = true;
                let rewinding = self.cursor.reached() > heading;
                let cursor =
                    if rewinding { self.checkpoints.before(heading) } else { &self.cursor };
                self.task = Some(Task::Search(Box::new(ForwardSearch::new(cursor.clone(), pivot))));
            }
            PlayerCommand::PreviousStall => {
                self.paused = true;
                self.task = Some(Task::LookBack(heading, pivot));
            }
        }
    }

    /// Lets wall time pass. None passes during a task, so slow analysis slows playing down.
    pub fn pass(&mut self, wall_time: Nanos) {
        if !self.paused && self.task.is_none() {
            self.seek(self.now + wall_time.scaled(SPEEDS[self.speed]));
        }
    }

    /// Works on the current task for a few milliseconds.
    pub fn work(&mut self) {
        let Some(task) = self.task.take() else { return };
        match self.continue_task(task) {
            Ok(rest) => self.task = rest,
            Err(failure) => (self.failure, self.paused) = (Some(failure), true),
        }
    }

    pub fn live(&self) -> Live {
        let health = if self.cursor.is_halted() { Health::Halted } else { Health::Measuring };
        Live {
            report: self.cursor.analyzer.report(),
            charts: self.cursor.charter.charts(),
            now: self.now,
            health: self.failure.clone().map_or(health, Health::Failed),
            pending: None,
            notice: self.notice.clone(),
            recording: None,
            playback: Some(Playback {
                name: self.name.clone(),
                end: self.range.end,
                speed: SPEEDS[self.speed],
                paused: self.paused,
                focus: self.focus,
            }),
        }
    }

    fn seek(&mut self, target: Moment) {
        self.focus = None;
        self.task = Some(Task::Reach(target.clamp(self.range.start, self.range.end)));
    }

    /// Returns what is left to do.
    fn continue_task(&mut self, task: Task) -> Result<Option<Task>, Failure> {
        Ok(match task {
            Task::Reach(target) => (!self.approach(target)?).then_some(task),
            Task::Search(mut search) => match search.step()? {
                Search::Found(stall) => Some(self.show(stall)),
                Search::Exhausted => self.tell("No later stall".to_owned()),
                Search::Unfinished => Some(Task::Search(search)),
            },
            Task::LookBack(from, _) if !self.approach(from)? => Some(task),
            Task::LookBack(from, before) => {
                match stall_search::earlier(&self.cursor.analyzer.report(), before) {
                    Some(Earlier::Stall(stall)) => Some(self.show(stall)),
                    Some(Earlier::LoggedAt(at)) if at < from => Some(Task::LookBack(at, before)),
                    _ => self.tell("No earlier stall".to_owned()),
                }
            }
            Task::Show { stall, steps: 0 } if !self.approach(stall.at + stall.length)? => {
                Some(task)
            }
            Task::Show { stall, steps } => {
                let report = self.cursor.analyzer.report();
                if self.cursor.ended
                    || stall_search::logged(&report).any(|logged| logged.at >= stall.at)
                {
                    return Ok(self.tell(describe(&stall)));
                }
                let more = REVEAL_STEPS.max(steps / 4);
                self.cursor.advance(self.range.end, more)?;
                self.now = self.now.max(self.cursor.reached());
                Some(Task::Show { stall, steps: steps + more })
            }
        })
    }

    /// Moves towards `target`, and returns whether the cursor is there.
    fn approach(&mut self, target: Moment) -> Result<bool, Failure> {
        let checkpoint = self.checkpoints.before(target);
        if self.cursor.reached() > target || checkpoint.position() > self.cursor.position() {
            self.cursor = checkpoint.clone();
        }
        let arrived = self.cursor.advance(target, SLICE)?;
        self.checkpoints.consider(&self.cursor);
        self.now = if arrived { target } else { self.cursor.reached().max(self.range.start) };
        self.paused |= arrived && target >= self.range.end;
        Ok(arrived)
    }

    fn show(&mut self, stall: Stall) -> Task {
        self.focus = Some(stall.at);
        Task::Show { stall, steps: 0 }
    }

    /// Shows a notice, and returns no further task.
    fn tell(&mut self, text: String) -> Option<Task> {
        self.notice = Some((self.notice.as_ref().map_or(1, |(serial, _)| serial + 1), text));
        None
    }
}

fn describe(stall: &Stall) -> String {
    let phase = stall.phase.map(|phase| format!(", {}", phase.in_words())).unwrap_or_default();
    format!("Stall of {} at {:.3} s{phase}", stall.length, stall.at.since_start().as_secs_f64())
}
