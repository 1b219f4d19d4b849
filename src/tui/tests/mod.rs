//! The dashboard as a whole: keys in, frames out.

mod charts;
mod frames;
mod keys;
mod program;
mod sample;
mod saving;

use std::num::NonZero;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::look::Colours;
use super::terminal::painter::paint;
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
    let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
    dashboard.render(&mut frame);
    frame
}

/// What a terminal shows once it has taken the frame's escape sequences.
fn text(dashboard: &mut Dashboard, width: u16, height: u16) -> String {
    let [rows, columns] = [height, width].map(|cells| NonZero::new(cells).unwrap());
    let mut terminal = vt100::Parser::new(rows, columns, 0);
    terminal.process(paint(&Buffer::default(), &frame(dashboard, width, height)).as_bytes());
    terminal.screen().rows(0, width).map(|row| format!("{}\n", row.trim_end())).collect()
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
