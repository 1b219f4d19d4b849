//! What the dashboard remembers between frames, and what each key does to it.

mod knobs;
mod navigation;

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;

use self::knobs::{KnobStepper, Turn};
use super::action::{Action, PlaybackControl};
use super::keys::{self, Group, Intent};
use super::scene::{Prompts, Scene};
use super::selection::{Baseline, Selection};
use super::views::{self, Drawn};
use crate::model::{Direction, Knob, Knobs};
use crate::report::sections::Emphasis;
use crate::report::{Health, Live};

/// Long enough to read a path.
const NOTICE_STAYS: Duration = Duration::from_secs(12);

pub struct Dashboard {
    latest: Live,
    frozen: Option<Live>,
    pub(super) selection: Selection,
    prompts: Prompts,
    notice_since: Instant,
    stepper: KnobStepper,
    drawn: Drawn,
}

impl Dashboard {
    pub fn new(live: Live, baseline: Option<Baseline>) -> Self {
        Self {
            prompts: Prompts {
                notice: live.notice.clone().map(|(_, text)| text),
                ..Prompts::default()
            },
            notice_since: Instant::now(),
            latest: live,
            frozen: None,
            selection: Selection { baseline, ..Selection::default() },
            stepper: KnobStepper::default(),
            drawn: Drawn::default(),
        }
    }

    /// Says whether there is news that should not wait for the next frame.
    pub fn update(&mut self, live: Live) -> bool {
        let before = std::mem::replace(&mut self.latest, live);
        self.prompts.notice.take_if(|_| self.notice_since.elapsed() > NOTICE_STAYS);
        self.prompts.quitting &= self.child_runs();
        let notice = self.latest.notice.clone().filter(|_| self.latest.notice != before.notice);
        let news = |live: &Live| {
            let trouble = live.recording.as_ref().map(|recording| recording.trouble.is_some());
            // A paused replay moves only on a key, so the user is waiting to see it.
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
        busy && self.latest.has_knobs
    }

    pub fn tell(&mut self, text: String) {
        (self.prompts.notice, self.notice_since) = (Some(text), Instant::now());
    }

    /// Whether the user has halted the GPU work.
    pub fn halted(&self) -> bool {
        self.prompts.halt_wanted
    }

    /// What is on show, for the summary that follows the dashboard.
    pub fn emphasis(&self) -> Emphasis {
        let scene = self.scene();
        Emphasis {
            metric: Some(scene.metric),
            segment: scene.segment.map(|segment| segment.id),
            baseline: scene.baseline.map(|baseline| (baseline.file, baseline.segment)),
        }
    }

    pub fn render(&mut self, buffer: &mut Buffer) {
        self.drawn = views::render(&self.scene(), buffer);
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        let intent = keys::intent(key, Group::of(&self.latest));
        self.prompts.notice = None;
        if self.scene().failed_to_start().is_some() {
            return match intent {
                _ if key == KeyCode::Char(keys::DEMO).into() => Some(Action::StartDemo),
                Some(intent @ (Intent::Quit | Intent::Suspend | Intent::Snapshot)) => {
                    self.follow(intent)
                }
                _ => None,
            };
        }
        if std::mem::take(&mut self.prompts.quitting) {
            return match (key.code, key.modifiers == KeyModifiers::CONTROL) {
                (KeyCode::Char(keys::END_PROGRAM), false) => Some(Action::EndProgram),
                (KeyCode::Char('c'), true) => Some(Action::Interrupt),
                (KeyCode::Char(keys::LEAVE_PROGRAM), false) => Some(Action::LeaveProgram),
                _ => self.follow(intent.filter(|&intent| intent != Intent::Back)?),
            };
        }
        match (self.prompts.question.take(), intent) {
            (Some(question), _) if key == KeyCode::Char(keys::YES).into() => {
                Some(self.measure(question.knobs))
            }
            // The same key steps on, past the value in question.
            (Some(question), Some(Intent::Turn(knob, _))) if knob == question.knob => {
                self.follow(intent?)
            }
            (Some(_), _) => {
                self.stepper.forget();
                self.follow(intent.filter(|&intent| intent != Intent::Back)?)
            }
            (None, _) => self.follow(intent?),
        }
    }

    fn child_runs(&self) -> bool {
        self.latest.child.as_ref().is_some_and(|child| child.ending.is_none())
    }

    fn scene(&self) -> Scene<'_> {
        Scene::new(&self.latest, self.frozen.as_ref(), &self.selection, &self.prompts)
    }

    fn follow(&mut self, intent: Intent) -> Option<Action> {
        let failed = matches!(self.latest.health, Health::Failed(_));
        match intent {
            Intent::Turn(..) | Intent::Halt if failed => {}
            Intent::Turn(knob, direction) => return self.turn(knob, direction),
            Intent::Halt => {
                self.prompts.halt_wanted = !self.prompts.halt_wanted;
                return Some(Action::Halt(self.prompts.halt_wanted));
            }
            Intent::Freeze => self.frozen = self.frozen.is_none().then(|| self.latest.clone()),
            Intent::SaveLastMinute => {
                self.tell("Saving the last minute…".to_owned());
                return Some(Action::SaveLastMinute);
            }
            Intent::Play(control) => {
                use PlaybackControl::{Faster, NextStall, Pause, PreviousStall, Slower};
                // The next stall may be any segment's, and the view must follow it.
                self.selection.timeline.take_if(|_| matches!(control, NextStall | PreviousStall));
                if !matches!(control, Pause | Slower | Faster) {
                    self.selection.follow_latest();
                }
                return Some(Action::Play(control));
            }
            Intent::Snapshot => return Some(Action::Snapshot),
            Intent::Redraw => return Some(Action::Redraw),
            Intent::Suspend => return Some(Action::Suspend),
            Intent::Quit if self.child_runs() => self.prompts.quitting = true,
            Intent::Quit => return Some(Action::Quit),
            _ => self.selection = navigation::apply(intent, &self.scene(), self.drawn),
        }
        None
    }

    fn turn(&mut self, knob: Knob, direction: Direction) -> Option<Action> {
        match self.stepper.turn(knob, direction, &self.latest)? {
            Turn::Go(knobs) => return Some(self.measure(knobs)),
            Turn::Ask(question) => self.prompts.question = Some(question),
        }
        None
    }

    fn measure(&mut self, knobs: Knobs) -> Action {
        self.latest.pending = Some(knobs.clone());
        self.selection.follow_latest();
        Action::Measure(Box::new(knobs))
    }
}
