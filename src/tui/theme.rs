//! The colours, by meaning. All are mid-tones, so they read on dark and on light backgrounds.

use ratatui::style::{Color, Modifier, Style};

use crate::model::Phase;

/// One colour in each form that it is shown in.
pub struct Hue {
    /// In the 256-colour palette.
    index: u8,
    /// Its stand-in among 16 colours. Grey has none that every scheme shows, and is dimmed.
    pub basic: Color,
    pub rgb: &'static str,
}

const BLUE: Hue = Hue { index: 32, basic: Color::Cyan, rgb: "#0087d7" };
const TEAL: Hue = Hue { index: 37, basic: Color::Cyan, rgb: "#00afaf" };
const GREEN: Hue = Hue { index: 35, basic: Color::Green, rgb: "#00af5f" };
const AMBER: Hue = Hue { index: 172, basic: Color::Yellow, rgb: "#d78700" };
const RED: Hue = Hue { index: 203, basic: Color::Red, rgb: "#ff5f5f" };
const VIOLET: Hue = Hue { index: 135, basic: Color::Magenta, rgb: "#af5fff" };
const GREY: Hue = Hue { index: 244, basic: Color::Reset, rgb: "#808080" };
const SLATE: Hue = Hue { index: 60, basic: Color::Reset, rgb: "#5f5f87" };

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const MUTED: Style = GREY.style();
pub const FRAME: Style = SLATE.style();
pub const KEY: Style = TEAL.style().add_modifier(Modifier::BOLD);
/// Samples that took about as long as usual.
pub const USUAL: Style = BLUE.style();
pub const STALL: Style = RED.style();
pub const GOOD: Style = GREEN.style();
pub const WARN: Style = AMBER.style();
pub const PINNED: Style = VIOLET.style();
/// Clocks, temperatures and other readings of the machine.
pub const GAUGE: Style = TEAL.style();

impl Hue {
    const fn style(&self) -> Style {
        Style::new().fg(Color::Indexed(self.index))
    }

    pub fn of(color: Color) -> Option<Self> {
        let hues = [BLUE, TEAL, GREEN, AMBER, RED, VIOLET, GREY, SLATE];
        hues.into_iter().find(|hue| color == Color::Indexed(hue.index))
    }
}

pub fn badge(style: Style) -> Style {
    style.add_modifier(Modifier::BOLD | Modifier::REVERSED)
}

pub fn phase(phase: Phase) -> Style {
    match phase {
        Phase::Wake => VIOLET,
        Phase::Call => TEAL,
        Phase::Queue => AMBER,
        Phase::Exec => GREEN,
        Phase::Notify => BLUE,
    }
    .style()
}
