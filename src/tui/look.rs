//! What the terminal can show. Panels draw for the best one, and this steps the result down.

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use super::theme::Hue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Look {
    pub colours: Colours,
    pub unicode: bool,
    /// Whether the background is light. A saved picture copies that.
    pub light: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    None,
    Sixteen,
    Many,
}

impl Look {
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| lookup(name).filter(|value| !value.is_empty());
        let term = variable("TERM").unwrap_or_default();
        let many = ["256", "direct", "kitty", "alacritty", "ghostty", "wezterm", "foot"];
        let colours = if variable("NO_COLOR").is_some() {
            Colours::None
        } else if variable("COLORTERM").is_some() || many.iter().any(|name| term.contains(name)) {
            Colours::Many
        } else {
            Colours::Sixteen
        };
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let utf8 = locale.is_some_and(|name| name.to_lowercase().replace('-', "").contains("utf8"));
        Self {
            colours,
            // The kernel's console speaks UTF-8, but its font lacks the blocks that bars need.
            unicode: utf8 && term != "linux",
            light: variable("COLORFGBG").is_some_and(|v| v.ends_with(";7") || v.ends_with(";15")),
        }
    }

    pub fn fit_characters(self, buffer: &mut Buffer) {
        if !self.unicode {
            for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
                cell.set_char(cell.symbol().chars().next().map_or('?', ascii));
            }
        }
    }

    pub fn fit_colours(self, buffer: &mut Buffer) {
        if self.colours != Colours::Many {
            buffer.content.iter_mut().for_each(|cell| self.step_down(cell));
        }
    }

    pub fn fit_text(self, text: &str) -> String {
        if self.unicode { text.to_owned() } else { text.chars().map(ascii).collect() }
    }

    fn step_down(self, cell: &mut Cell) {
        let basic = |color| Hue::of(color).map(|hue| hue.basic);
        if basic(cell.fg) == Some(Color::Reset) {
            cell.modifier |= Modifier::DIM;
        }
        for color in [&mut cell.fg, &mut cell.bg] {
            *color = basic(*color).filter(|_| self.colours == Colours::Sixteen).unwrap_or_default();
        }
    }
}

fn ascii(character: char) -> char {
    match character {
        _ if character.is_ascii() => character,
        'µ' | 'μ' => 'u',
        '▁' | '▂' => '_',
        '▃' | '▄' | '▅' | '▒' => '=',
        '▆' | '▇' | '█' | '■' => '#',
        '░' => ':',
        '▓' => '%',
        '─' | '–' | '—' | '−' | '╌' | '·' => '-',
        '│' | '╎' => '|',
        '╭' | '╮' | '╰' | '╯' | '┤' | '┬' | '└' | '✓' => '+',
        '●' | '•' => '*',
        '○' => 'o',
        '▲' | '✗' => '!',
        '↑' => '^',
        '↓' | '▾' => 'v',
        '←' | '≤' => '<',
        '→' | '▸' | '▶' | '≥' => '>',
        '…' | '±' | '≈' => '~',
        '×' => 'x',
        '°' => ' ',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ => '?',
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look(variables: &[(&str, &str)]) -> Look {
        let value = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|pair| pair.1);
        Look::from_variables(|name| value(name).map(str::to_owned))
    }

    #[test]
    fn the_environment_decides() {
        assert_eq!(look(&[("TERM", "tmux-256color")]).colours, Colours::Many);
        assert_eq!(look(&[("TERM", "screen"), ("NO_COLOR", "")]).colours, Colours::Sixteen);
        assert_eq!(look(&[("COLORTERM", "truecolor"), ("NO_COLOR", "1")]).colours, Colours::None);
        assert!(look(&[("LC_ALL", ""), ("LANG", "de_DE.utf8")]).unicode);
        assert!(!look(&[("LC_ALL", "C"), ("LANG", "en_US.UTF-8")]).unicode);
        assert!(!look(&[]).unicode);
        assert!(look(&[("COLORFGBG", "0;15")]).light);
    }
}
