//! The player's state. It has no clock: it is told how much time passes, and when to work.

use super::command::PlayerCommand;
use super::cursor::Cursor;
use super::file::AnalysedFile;
use super::stall_index::Entry;
use super::stream::no_room;
use super::view;
use crate::model::{Failure, Moment, Nanos, SegmentId};
use crate::report::charts::RECENT;
use crate::report::{Health, Live, Playback, Report, Stall};

const SPEEDS: [f64; 13] =
    [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 300.0, 1000.0];
const REAL_TIME: usize = 5;

pub struct PlayerState {
    file: AnalysedFile,
    /// How far back from `now` the cursor must chart.
    reach: Nanos,
    /// The end of the file needs none.
    cursor: Option<Cursor>,
    now: Moment,
    /// The stall that was jumped to, until time moves on.
    focus: Option<(SegmentId, Moment)>,
    speed: usize,
    paused: bool,
    notice: Option<(u64, String)>,
    failure: Option<Failure>,
}

impl PlayerState {
    /// It starts at the end, where the whole file is on show.
    pub fn new(file: AnalysedFile) -> Self {
        Self {
            reach: view::reach(&file),
            cursor: None,
            now: file.end,
            focus: None,
            speed: REAL_TIME,
            paused: true,
            notice: None,
            failure: None,
            file,
        }
    }

    /// Whether the last seconds before the position have yet to be charted.
    pub fn is_seeking(&self) -> bool {
        self.progress(RECENT).is_some()
    }

    /// Whether anything has yet to be charted, such as the left part of a wide timeline.
    pub fn has_work(&self) -> bool {
        self.progress(self.reach).is_some()
    }

    pub fn is_playing(&self) -> bool {
        !self.paused
    }

    pub fn control(&mut self, command: PlayerCommand) {
        // With the whole file on show, playing and the next stall both start from its beginning.
        let at_end = self.now >= self.file.end && self.focus.is_none();
        let pivot = self.focus.map_or(self.now, |(_, at)| at);
        match command {
            PlayerCommand::TogglePause if self.paused => {
                self.paused = false;
                self.seek(if self.now >= self.file.end { self.file.start } else { self.now });
            }
            PlayerCommand::TogglePause => self.paused = true,
            PlayerCommand::Faster => self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            PlayerCommand::Slower => self.speed = self.speed.saturating_sub(1),
            PlayerCommand::SeekBy(length) => self.seek(self.now + length),
            PlayerCommand::SeekTo(moment) => self.seek(moment),
            PlayerCommand::NextStall => {
                let is_start = self.now <= self.file.start && self.focus.is_none();
                let after = if at_end || is_start { Moment(i64::MIN) } else { pivot };
                let found = self.file.stalls.first_after(after);
                self.jump(found, if at_end { "The file has no stalls" } else { "No later stall" });
            }
            PlayerCommand::PreviousStall => {
                let found = self.file.stalls.before(pivot);
                self.jump(found.map(|found| found.last().copied()), "No earlier stall");
            }
        }
    }

    pub fn pass(&mut self, wall_time: Nanos) {
        if !self.paused {
            self.seek(self.now + wall_time.scaled(SPEEDS[self.speed]));
        }
    }

    /// Charts one more event.
    pub fn work(&mut self) {
        let Some(cursor) = &mut self.cursor else { return };
        let done = match cursor.until < self.now {
            true => cursor.step_on(&self.file, self.now),
            false => cursor.step_back(&self.file),
        };
        done.unwrap_or_else(|failure| self.fail(failure));
    }

    pub fn live(&mut self) -> Live {
        let stalls = self.file.stalls.before(self.now + Nanos(1));
        let stalls = stalls.map_err(|error| self.fail(no_room(error))).unwrap_or_default();
        let (file, cursor) = (&self.file, self.cursor.as_ref());
        let halted = cursor.is_some_and(|cursor| cursor.halted);
        let health = if halted { Health::Halted } else { Health::Measuring };
        let report = cursor.map(|cursor| view::report(file, cursor, &stalls, self.now));
        Live {
            report: report.unwrap_or_else(|| file.report.clone()),
            charts: cursor.map_or_else(|| file.charts.clone(), |cursor| view::charts(file, cursor)),
            now: self.now,
            health: self.failure.clone().map_or(health, Health::Failed),
            pending: None,
            notice: self.notice.clone(),
            recording: None,
            has_knobs: false,
            child: None,
            playback: Some(Playback {
                name: file.name.clone(),
                end: file.end,
                speed: SPEEDS[self.speed],
                paused: self.paused,
                focus: self.focus,
                progress: self.progress(self.reach),
            }),
        }
    }

    fn seek(&mut self, target: Moment) {
        let now = target.clamp(self.file.start, self.file.end);
        let usable = self.cursor.take().filter(|cursor| cursor.can_go_on_to(&self.file, now));
        let at_end = now >= self.file.end;
        self.cursor = (!at_end).then(|| usable.unwrap_or_else(|| Cursor::before(&self.file, now)));
        (self.now, self.focus, self.paused) = (now, None, self.paused || at_end);
    }

    fn jump(&mut self, found: std::io::Result<Option<Entry>>, otherwise: &str) {
        self.paused = true;
        let text = match found {
            Ok(Some((segment, stall))) => {
                self.seek(stall.at + stall.length);
                self.focus = Some((segment, stall.at));
                describe(&self.file.report, segment, &stall)
            }
            Ok(None) => otherwise.to_owned(),
            Err(error) => return self.fail(no_room(error)),
        };
        self.notice = Some((self.notice.as_ref().map_or(1, |(serial, _)| serial + 1), text));
    }

    /// The share that is charted of so much time before the position, unless all of it is.
    fn progress(&self, length: Nanos) -> Option<f64> {
        let cursor = self.cursor.as_ref()?;
        let (from, wanted) =
            (cursor.charted_from(&self.file), (self.now - length).max(self.file.start));
        let charted = cursor.until.max(wanted) - from.max(wanted);
        let share = charted.as_f64() / (self.now - wanted).as_f64().max(1.0);
        (cursor.until < self.now || from > wanted).then_some(share)
    }

    fn fail(&mut self, failure: Failure) {
        (self.failure, self.cursor, self.paused) = (Some(failure), None, true);
    }
}

fn describe(report: &Report, id: SegmentId, stall: &Stall) -> String {
    let phase = stall.phase.map(|phase| format!(", {}", phase.in_words())).unwrap_or_default();
    let when = report.segments.iter().rfind(|segment| segment.id == id);
    let when = when.map(|segment| format!(" at {}", segment.when_stalled(stall)));
    format!("Stall of {}{}{phase}", stall.length, when.unwrap_or_default())
}
