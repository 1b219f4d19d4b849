//! A dot chart on a logarithmic time axis, which shows the noise beside each figure.

use unicode_width::UnicodeWidthStr;

use crate::model::Nanos;

const GLYPHS: [char; 4] = ['●', '○', '◆', '◇'];
const COINCIDING: char = '*';
const WIDTH: usize = 78;

#[derive(Clone, Debug, PartialEq)]
pub struct DotChart {
    pub title: String,
    /// The name of each series.
    pub legend: Vec<String>,
    /// A label, and a mark for each series that was measured there.
    pub lines: Vec<(String, Vec<Option<Mark>>)>,
}

/// The lowest, the median and the highest repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub low: Nanos,
    pub typical: Nanos,
    pub high: Nanos,
}

impl DotChart {
    /// A line without a mark is left out.
    pub fn new<const N: usize>(
        title: &str,
        legend: [&str; N],
        lines: impl IntoIterator<Item = (impl ToString, [Option<Mark>; N])>,
    ) -> Self {
        let lines = lines.into_iter().filter(|(_, marks)| marks.iter().any(Option::is_some));
        Self {
            title: title.to_owned(),
            legend: legend.map(str::to_owned).to_vec(),
            lines: lines.map(|(label, marks)| (label.to_string(), marks.to_vec())).collect(),
        }
    }

    /// The chart as text, without its title.
    pub(super) fn draw(&self) -> String {
        let marks = || self.lines.iter().flat_map(|(_, marks)| marks.iter().flatten());
        let label_width = self.lines.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
        let axis = Axis::new(
            marks().map(|mark| mark.low).min().unwrap_or_default(),
            marks().map(|mark| mark.high).max().unwrap_or_default(),
            WIDTH.saturating_sub(label_width + 10).max(20),
        );
        let mut drawn = String::new();
        for (label, marks) in &self.lines {
            let pad = " ".repeat(label_width - label.width());
            drawn += format!("{pad}{label} │{}", axis.plot(marks)).trim_end();
            drawn.push('\n');
        }
        let (rule, names) = axis.ruler();
        let pad = " ".repeat(label_width);
        let mut key: Vec<_> = (self.legend.iter().zip(GLYPHS).enumerate())
            .filter(|(series, _)| self.lines.iter().any(|(_, marks)| marks[*series].is_some()))
            .map(|(_, (name, glyph))| format!("{glyph} {name}"))
            .collect();
        if self.lines.iter().any(|(_, marks)| axis.plot(marks).contains(COINCIDING)) {
            key.push(format!("{COINCIDING} several"));
        }
        format!("{drawn}{pad} └{rule}\n{pad}  {names}\n{}  ─ range of repeats\n", key.join("  "))
    }
}

struct Axis {
    ticks: Vec<Nanos>,
    low: f64,
    high: f64,
    columns: usize,
}

impl Axis {
    /// An axis between round times: 1, 2 or 5 times a power of ten.
    fn new(low: Nanos, high: Nanos, columns: usize) -> Self {
        let round = || (0..18).flat_map(|power| [1, 2, 5].map(|step| step * 10_i64.pow(power)));
        let from = round().take_while(|&tick| tick <= low.0).last().unwrap_or(1);
        let to = round().find(|&tick| tick >= high.0 && tick > from).unwrap_or(i64::MAX);
        let wide = to / from > 200;
        let ticks = round().filter(|&tick| (from..=to).contains(&tick));
        let ticks = ticks.filter(|&tick| !wide || tick == 10_i64.pow(tick.ilog10()));
        let (low, high) = ((from as f64).ln(), (to as f64).ln());
        Self { ticks: ticks.map(Nanos).collect(), low, high, columns }
    }

    fn column(&self, time: Nanos) -> usize {
        let share = (time.as_f64().max(1.0).ln() - self.low) / (self.high - self.low);
        (share.clamp(0.0, 1.0) * (self.columns - 1) as f64).round() as usize
    }

    fn plot(&self, marks: &[Option<Mark>]) -> String {
        let mut cells = vec![' '; self.columns];
        for mark in marks.iter().flatten() {
            cells[self.column(mark.low)..=self.column(mark.high)].fill('─');
        }
        for (mark, glyph) in marks.iter().zip(GLYPHS) {
            if let Some(mark) = mark {
                let cell = &mut cells[self.column(mark.typical)];
                *cell = if *cell == '─' { glyph } else { COINCIDING };
            }
        }
        cells.into_iter().collect()
    }

    /// Each name begins under its tick.
    fn ruler(&self) -> (String, String) {
        let (mut rule, mut names) = (vec!['─'; self.columns], String::new());
        for &tick in &self.ticks {
            let column = self.column(tick);
            if names.is_empty() || names.width() < column {
                rule[column] = '┬';
                names += &" ".repeat(column - names.width());
                names += &tick.chosen();
            }
        }
        (rule.into_iter().collect(), names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_stand_over_their_ticks() {
        let mark = |micros| {
            let time = Nanos::micros(micros);
            Some(Mark { low: time, typical: time, high: time })
        };
        let lines = [
            ("a", [mark(10), mark(50), None]),
            ("b", [mark(100), mark(100), None]),
            ("c", [None, None, None]),
        ];
        let drawn = DotChart::new("", ["spin", "sleep", "unused"], lines).draw();
        let lines: Vec<_> = drawn.lines().collect();
        let column = |line: &str, text: &str| line[..line.find(text).unwrap()].width();
        assert_eq!(column(lines[0], "●"), column(lines[3], "10 µs"));
        assert_eq!(column(lines[0], "○"), column(lines[3], "50 µs"));
        assert_eq!(column(lines[1], "*"), column(lines[3], "100 µs"));
        assert_eq!(lines[4], "● spin  ○ sleep  * several  ─ range of repeats");
    }
}
