//! What the dashboard remembers between frames, and what each key does to it.

mod choosing;
mod turning;
mod viewing;

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;

pub use self::turning::Question;
use self::turning::{Turn, Turning};
pub use self::viewing::{Baseline, Extent, View, Viewing};
use super::keys::{self, Intent};
use super::scene::Scene;
use super::views;
use crate::model::{Direction, Knob, Knobs};
use crate::report::{Health, Live};

/// Long enough to read a path.
const NOTICE_STAYS: Duration = Duration::from_secs(12);

/// What a key asks of the world outside the dashboard.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Measure(Box<Knobs>),
    Halt(bool),
    SaveLastMinute,
    Play(Transport),
    Snapshot,
    Redraw,
    Suspend,
    StartDemo,
    Quit,
}

/// The controls of a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Pause,
    Slower,
    Faster,
    /// By this many seconds.
    Skip(i64),
    Start,
    End,
    NextStall,
    PreviousStall,
}

pub struct Dashboard {
    pub(super) latest: Live,
    pub(super) frozen: Option<Live>,
    pub(super) viewing: Viewing,
    pub(super) question: Option<Question>,
    pub(super) notice: Option<(Instant, String)>,
    pub(super) halt_wanted: bool,
    turning: Turning,
    extent: Extent,
}

impl Dashboard {
    pub fn new(live: Live, baseline: Option<Baseline>) -> Self {
        Self {
            notice: live.notice.clone().map(|(_, text)| (Instant::now(), text)),
            latest: live,
            frozen: None,
            viewing: Viewing { baseline, ..Viewing::default() },
            question: None,
            halt_wanted: false,
            turning: Turning::default(),
            extent: Extent::default(),
        }
    }

    /// Says whether there is news that should not wait for the next frame.
    pub fn update(&mut self, live: Live) -> bool {
        let before = std::mem::replace(&mut self.latest, live);
        self.notice.take_if(|(since, _)| since.elapsed() > NOTICE_STAYS);
        let notice = self.latest.notice.clone().filter(|_| self.latest.notice != before.notice);
        let news = |live: &Live| {
            let trouble = live.recording.as_ref().map(|recording| recording.trouble.is_some());
            // A replay that stands still changes only when a key has asked it to.
            let replay = live.playback.as_ref().map(|at| (at.speed, at.paused.then_some(live.now)));
            (live.health.clone(), live.pending.is_some(), trouble, replay)
        };
        let urgent = notice.is_some() || news(&before) != news(&self.latest);
        notice.into_iter().for_each(|(_, text)| self.tell(text));
        urgent
    }

    /// Whether a probe may be giving the GPU work.
    pub fn is_measuring(&self) -> bool {
        let busy = matches!(self.latest.health, Health::Starting | Health::Measuring);
        busy && self.latest.playback.is_none()
    }

    pub fn tell(&mut self, text: String) {
        self.notice = Some((Instant::now(), text));
    }

    /// Whether the user has halted the GPU work.
    pub fn halted(&self) -> bool {
        self.halt_wanted
    }

    pub fn render(&mut self, buffer: &mut Buffer) {
        self.extent = views::render(&Scene::new(self), buffer);
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        let intent = keys::intent(key, self.latest.playback.is_some());
        self.notice = None;
        if Scene::new(self).failed_to_start().is_some() {
            return match intent {
                _ if key == KeyCode::Char(keys::DEMO).into() => Some(Action::StartDemo),
                Some(intent @ (Intent::Quit | Intent::Suspend | Intent::Snapshot)) => {
                    self.follow(intent)
                }
                _ => None,
            };
        }
        match (self.question.take(), intent) {
            (Some(question), _) if key == KeyCode::Char(keys::YES).into() => {
                Some(self.measure(question.knobs))
            }
            // The same key steps on, past the value in question.
            (Some(question), Some(Intent::Turn(knob, _))) if knob == question.knob => {
                self.follow(intent?)
            }
            (Some(_), _) => {
                self.turning.forget();
                self.follow(intent.filter(|&intent| intent != Intent::Back)?)
            }
            (None, _) => self.follow(intent?),
        }
    }

    fn follow(&mut self, intent: Intent) -> Option<Action> {
        let failed = matches!(self.latest.health, Health::Failed(_));
        match intent {
            Intent::Turn(..) | Intent::Halt if failed => {}
            Intent::Turn(knob, direction) => return self.turn(knob, direction),
            Intent::Halt => {
                self.halt_wanted = !self.halt_wanted;
                return Some(Action::Halt(self.halt_wanted));
            }
            Intent::Freeze => self.frozen = self.frozen.is_none().then(|| self.latest.clone()),
            Intent::SaveLastMinute => {
                self.tell("Saving the last minute…".to_owned());
                return Some(Action::SaveLastMinute);
            }
            Intent::Play(transport) => {
                if !matches!(transport, Transport::Pause | Transport::Slower | Transport::Faster) {
                    self.viewing.follow_latest();
                }
                return Some(Action::Play(transport));
            }
            Intent::Snapshot => return Some(Action::Snapshot),
            Intent::Redraw => return Some(Action::Redraw),
            Intent::Suspend => return Some(Action::Suspend),
            Intent::Quit => return Some(Action::Quit),
            _ => self.viewing = choosing::after(intent, &Scene::new(self), self.extent),
        }
        None
    }

    fn turn(&mut self, knob: Knob, direction: Direction) -> Option<Action> {
        match self.turning.turn(knob, direction, &self.latest)? {
            Turn::Go(knobs) => return Some(self.measure(knobs)),
            Turn::Ask(question) => self.question = Some(question),
        }
        None
    }

    fn measure(&mut self, knobs: Knobs) -> Action {
        self.latest.pending = Some(knobs.clone());
        self.viewing.follow_latest();
        Action::Measure(Box::new(knobs))
    }
}
