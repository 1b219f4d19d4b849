//! The dashboard as a whole: keys in, frames out.

mod frames;
mod keys;
mod sample;
mod saving;

use crossterm::event::KeyCode;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::look::Colours;
use super::{Action, Dashboard, Look, Snapshot};
use crate::report::Live;

const RICH: Look = Look { colours: Colours::Many, unicode: true, light: false };

fn open(live: Live) -> Dashboard {
    Dashboard::new(live, None)
}

/// Gives what the last key asked for.
fn press(dashboard: &mut Dashboard, keys: &str) -> Option<Action> {
    let code = |key| match key {
        '↑' => KeyCode::Up,
        '↓' => KeyCode::Down,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    keys.chars().fold(None, |_, key| dashboard.press(code(key).into()))
}

fn frame(dashboard: &mut Dashboard, width: u16, height: u16) -> Buffer {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| dashboard.render(frame.buffer_mut())).unwrap();
    terminal.backend().buffer().clone()
}

fn text(dashboard: &mut Dashboard, width: u16, height: u16) -> String {
    Snapshot::of(frame(dashboard, width, height), RICH).text
}

/// The frame at 120x40, which must have all of these.
#[track_caller]
fn shows(dashboard: &mut Dashboard, parts: &[&str]) -> String {
    let screen = text(dashboard, 120, 40);
    for part in parts {
        assert!(screen.contains(part), "no {part:?} in\n{screen}");
    }
    screen
}
