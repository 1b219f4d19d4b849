//! Every key, in one table that also makes the help.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::action::PlaybackControl;
use super::selection::View;
use crate::model::Direction::{self, Backward, Forward};
use crate::model::Knob;
use crate::report::Live;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    Turn(Knob, Direction),
    Halt,
    Freeze,
    Snapshot,
    SaveLastMinute,
    StepView(Direction),
    Show(View),
    StepMetric(Direction),
    ToggleWindow,
    /// Forward zooms in.
    Zoom(Direction),
    AutoZoom,
    /// By this many rows.
    Move(i32),
    ToggleOrder,
    Pin,
    NextSeries,
    Play(PlaybackControl),
    Back,
    Help,
    Redraw,
    Suspend,
    Quit,
}

/// The help's headings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Knobs,
    Measuring,
    Replay,
    Looking,
}

pub struct Binding {
    pub group: Group,
    pub label: &'static str,
    pub about: &'static str,
    keys: &'static [(KeyCode, Intent)],
}

macro_rules! bind {
    ($group:ident, $label:expr, $about:expr, $($key:expr => $intent:expr),+) => {
        Binding { group: Group::$group, label: $label, about: $about, keys: &[$(($key, $intent)),+] }
    };
}

macro_rules! knob {
    ($key:literal, $knob:ident, $about:literal) => {
        bind!(Knobs, concat!($key), $about,
            Char($key) => Intent::Turn(Knob::$knob, Forward),
            Char($key.to_ascii_uppercase()) => Intent::Turn(Knob::$knob, Backward))
    };
}

/// Answers to a prompt on screen. They are in no binding, and so not in the help.
pub const YES: char = 'y';
pub const DEMO: char = 'd';
pub const END_PROGRAM: char = 'e';
pub const LEAVE_PROGRAM: char = 'l';

pub const BINDINGS: &[Binding] = &[
    knob!('m', Memory, "memory: where vectors live"),
    knob!('s', Streams, "streams in a round"),
    knob!('c', Connections, "connections to the GPU"),
    knob!('k', Kernel, "kernel: ours or cuBLAS"),
    knob!('g', Graph, "graph of this many nodes"),
    knob!('w', Wait, "wait: poll, sync or block"),
    knob!('r', Rate, "rate of launches"),
    knob!('l', Load, "load beside the probe"),
    bind!(Knobs, "h", "halt or resume all GPU work", Char('h') => Intent::Halt),
    bind!(Measuring, "space", "freeze the view", Char(' ') => Intent::Freeze),
    bind!(Measuring, "f", "save the last minute", Char('f') => Intent::SaveLastMinute),
    bind!(Replay, "space", "pause or play", Char(' ') => Intent::Play(PlaybackControl::Pause)),
    bind!(Replay, "← →", "back or on 5 s",
        KeyCode::Left => Intent::Play(PlaybackControl::Skip(-5)),
        KeyCode::Right => Intent::Play(PlaybackControl::Skip(5))),
    bind!(Replay, "[ ]", "back or on a minute",
        Char('[') => Intent::Play(PlaybackControl::Skip(-60)),
        Char(']') => Intent::Play(PlaybackControl::Skip(60))),
    bind!(Replay, "Home End", "to the start or the end",
        KeyCode::Home => Intent::Play(PlaybackControl::Start),
        KeyCode::End => Intent::Play(PlaybackControl::End)),
    bind!(Replay, "< >", "slower or faster",
        Char('<') => Intent::Play(PlaybackControl::Slower), Char(',') => Intent::Play(PlaybackControl::Slower),
        Char('>') => Intent::Play(PlaybackControl::Faster), Char('.') => Intent::Play(PlaybackControl::Faster)),
    bind!(Replay, "n N", "next or previous stall",
        Char('n') => Intent::Play(PlaybackControl::NextStall),
        Char('N') => Intent::Play(PlaybackControl::PreviousStall)),
    bind!(Looking, "Tab 1 2…", "change view",
        KeyCode::Tab => Intent::StepView(Forward), KeyCode::BackTab => Intent::StepView(Backward),
        Char('1') => Intent::Show(View::Overview), Char('2') => Intent::Show(View::Timeline),
        Char('3') => Intent::Show(View::Periods), Char('4') => Intent::Show(View::Stalls),
        Char('5') => Intent::Show(View::Findings), Char('6') => Intent::Show(View::Segments),
        Char('7') => Intent::Show(View::System), Char('8') => Intent::Show(View::Output)),
    bind!(Looking, "t", "which time to chart",
        Char('t') => Intent::StepMetric(Forward), Char('T') => Intent::StepMetric(Backward)),
    bind!(Looking, "a", "all, or the last 10 s", Char('a') => Intent::ToggleWindow),
    bind!(Looking, "+ - 0", "zoom in, out, to fit",
        Char('+') => Intent::Zoom(Forward), Char('=') => Intent::Zoom(Forward),
        Char('-') => Intent::Zoom(Backward), Char('0') => Intent::AutoZoom),
    bind!(Looking, "↑ ↓", "choose or scroll",
        KeyCode::Up => Intent::Move(-1), KeyCode::Down => Intent::Move(1),
        KeyCode::PageUp => Intent::Move(-10), KeyCode::PageDown => Intent::Move(10)),
    bind!(Looking, "Esc", "back to the latest", KeyCode::Esc => Intent::Back),
    bind!(Looking, "o", "order stalls by length", Char('o') => Intent::ToggleOrder),
    bind!(Looking, "b", "pin segment as baseline", Char('b') => Intent::Pin),
    bind!(Looking, "d", "next GPU or loop", Char('d') => Intent::NextSeries),
    bind!(Looking, "p", "save a picture: txt, svg", Char('p') => Intent::Snapshot),
    bind!(Looking, "?", "this help", Char('?') => Intent::Help, KeyCode::F(1) => Intent::Help),
    bind!(Looking, "q", "quit", Char('q') => Intent::Quit, Char('Q') => Intent::Quit),
];

impl Group {
    /// Those whose keys do something with this source.
    pub fn of(live: &Live) -> &'static [Self] {
        match live.playback {
            Some(_) => &[Self::Replay, Self::Looking],
            None if live.has_knobs => &[Self::Knobs, Self::Measuring, Self::Looking],
            None => &[Self::Measuring, Self::Looking],
        }
    }
}

pub fn intent(key: KeyEvent, groups: &[Group]) -> Option<Intent> {
    if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
        // In raw mode the terminal leaves these to us.
        return match (key.modifiers, key.code) {
            (KeyModifiers::CONTROL, Char('c')) => Some(Intent::Quit),
            (KeyModifiers::CONTROL, Char('z')) => Some(Intent::Suspend),
            (KeyModifiers::CONTROL, Char('l')) => Some(Intent::Redraw),
            _ => None,
        };
    }
    let bindings = BINDINGS.iter().filter(|binding| groups.contains(&binding.group));
    bindings.flat_map(|binding| binding.keys).find(|(code, _)| *code == key.code).map(|key| key.1)
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    const PROBE: &[Group] = &[Group::Knobs, Group::Measuring, Group::Looking];
    const REPLAY: &[Group] = &[Group::Replay, Group::Looking];

    #[test]
    fn no_key_is_shadowed_by_another() {
        for groups in [PROBE, REPLAY] {
            let bindings = BINDINGS.iter().filter(|binding| groups.contains(&binding.group));
            for &(code, meant) in bindings.flat_map(|binding| binding.keys) {
                assert_eq!(intent(code.into(), groups), Some(meant));
            }
        }
    }

    /// The header relies on this when it marks the first letter of each knob.
    #[test]
    fn a_knob_turns_on_its_first_letter_and_back_on_the_capital() {
        for &knob in Knob::VARIANTS {
            let letter = knob.to_string().remove(0);
            assert_eq!(intent(Char(letter).into(), PROBE), Some(Intent::Turn(knob, Forward)));
            let capital = KeyEvent::new(Char(letter.to_ascii_uppercase()), KeyModifiers::SHIFT);
            assert_eq!(intent(capital, PROBE), Some(Intent::Turn(knob, Backward)));
            assert_eq!(intent(Char(letter).into(), REPLAY), None);
        }
    }
}
