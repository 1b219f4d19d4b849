//! Tells apart the rows of several loops in one log, such as those of cameras or models.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::column::{Column, median};
use crate::formats::logs::cycle::Refusal;
use crate::formats::logs::heading::Heading;
use crate::formats::logs::records::Shape;
use crate::formats::text::{Row, column_key, quoted, to_text};
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::text::printable;
use crate::model::{Failure, LogOptions, MOST_LOOPS, Measure, Nanos};

/// The value of `--by` that reads all rows as one loop.
const NONE: &str = "none";
const POOL: &str = "all others";
/// A column with more values than this in its first rows names something else, such as files.
const MOST_KINDS: usize = 16;
/// A loop has at least so many rows.
const FEWEST_ROWS: usize = 4;
/// Kinds whose medians differ by less than this ratio may as well be one loop.
const DISTINCT: f64 = 1.2;

#[derive(Default)]
pub struct Loops {
    /// The columns that name a row's loop, each with the words that go before its cell.
    keys: Vec<(usize, String)>,
    /// What the times of a loop with a name measure.
    measure: Measure,
    /// The user named the key, so its loops are never pooled.
    is_asked_for: bool,
    numbers: FxHashMap<Vec<u8>, usize>,
    loops: Vec<Loop>,
    /// The cells of `keys` in the latest row.
    cells: Vec<u8>,
}

struct Loop {
    name: Option<String>,
    rows: u64,
    last_line: u64,
}

impl Loops {
    /// By the column that the user names, or else by those with headings such as `camera`.
    pub fn find(shape: &Shape, rows: &[Row], options: &LogOptions) -> Result<Self, Refusal> {
        let columns = 0..shape.names.len();
        let keys = match options.by.as_deref() {
            Some(NONE) => Vec::new(),
            Some(name) => {
                let key = column_key(name.as_bytes());
                let is_named = |&index: &usize| {
                    column_key(shape.names[index].as_bytes()) == key
                        || name.parse() == Ok(index + 1)
                };
                let unknown = || {
                    let name = printable(name);
                    Failure::input(format!("it has no column called `{name}`. Check --by"))
                };
                vec![columns.into_iter().find(is_named).or(shape.key).ok_or_else(unknown)?]
            }
            None if shape.key.is_some() => Vec::from_iter(shape.key),
            None => {
                let is_key = |&index: &usize| {
                    let cells = || rows.iter().filter_map(|row| row.cell(index));
                    let kinds = cells().unique().count();
                    Heading::new(&shape.names[index]).names_a_loop()
                        && kinds <= MOST_KINDS.min(rows.len() / FEWEST_ROWS)
                        && cells().filter(|cell| cell.is_empty()).count() * 2 < rows.len()
                };
                columns.filter(is_key).collect()
            }
        };
        Ok(Self { is_asked_for: options.by.is_some(), ..Self::by(keys, shape) })
    }

    pub fn by(columns: Vec<usize>, shape: &Shape) -> Self {
        let with_words = |index: usize| match shape.key == Some(index) {
            true => (index, String::new()),
            false => (index, format!("{} ", shape.names[index])),
        };
        let measure = shape.tool.as_ref().map(|tool| tool.measure).unwrap_or_default();
        Self { keys: columns.into_iter().map(with_words).collect(), measure, ..Self::default() }
    }

    /// The columns that name a row's loop.
    pub fn keys(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().map(|&(index, _)| index)
    }

    /// The rows of the loop that has the most. Only one loop's times follow one another.
    pub fn main_rows<'a>(&self, mut rows: Vec<Row<'a>>) -> Vec<Row<'a>> {
        let key = |row: &Row<'a>| self.keys.iter().map(|(index, _)| row.cell(*index)).collect_vec();
        let counts = rows.iter().map(key).counts();
        let main = rows.iter().map(key).rev().max_by_key(|key| counts[key]);
        rows.retain(|row| Some(key(row)) == main);
        rows
    }

    /// The number of the row's loop, from 0.
    #[inline]
    pub fn of(&mut self, row: &Row) -> Result<usize, Failure> {
        if self.keys.is_empty() { Ok(0) } else { self.by_keys(row) }
    }

    fn by_keys(&mut self, row: &Row) -> Result<usize, Failure> {
        let cell = |index: usize| row.cell(index).unwrap_or_default();
        self.cells.clear();
        self.keys.iter().for_each(|(index, _)| self.cells.extend(cell(*index).iter().chain(b"\n")));
        if let Some(&number) = self.numbers.get(&self.cells) {
            return Ok(number);
        }
        if self.loops.len() >= MOST_LOOPS && !self.is_asked_for {
            let pool = || Loop { name: Some(POOL.to_owned()), rows: 0, last_line: 0 };
            self.loops.resize_with(MOST_LOOPS + 1, pool);
            return Ok(MOST_LOOPS);
        }
        if self.loops.len() == MOST_LOOPS {
            return Err(row.failure(format_args!(
                "the rows belong to over {MOST_LOOPS} loops. Read them as one with --by {NONE}"
            )));
        }
        let named = self.keys.iter().filter(|(index, _)| !cell(*index).is_empty());
        let name =
            named.map(|(index, words)| format!("{words}{}", to_text(cell(*index)))).join(", ");
        let name = (!name.is_empty()).then(|| printable(&name));
        self.numbers.insert(self.cells.clone(), self.loops.len());
        self.loops.push(Loop { name, rows: 0, last_line: 0 });
        Ok(self.loops.len() - 1)
    }

    #[inline]
    pub fn count(&mut self, number: usize, line: u64) {
        if let Some(own) = self.loops.get_mut(number) {
            (own.rows, own.last_line) = (own.rows + 1, line);
        }
    }

    pub fn describe(&self, number: usize) -> (Option<String>, Measure) {
        let name = self.loops.get(number).and_then(|own| own.name.clone());
        let measure = if name.is_some() { self.measure } else { Measure::Work };
        (name, measure)
    }

    pub fn warning(&self) -> Option<String> {
        (self.loops.len() > MOST_LOOPS).then(|| {
            format!(
                "The rows seem to belong to over {MOST_LOOPS} loops, so the later ones are pooled \
                 as `{POOL}`. Read all rows as one loop with --by {NONE}."
            )
        })
    }

    /// A loop of one cycle beside long ones is a line whose name was torn or changed.
    pub fn doubt(&self) -> Option<Doubt> {
        self.loops.iter().find(|own| own.rows > MOST_KINDS as u64)?;
        let lone = self.loops.iter().find(|own| own.rows == 1)?;
        let text = format!("line {} is the only one of its loop, and may be torn", lone.last_line);
        Some(Doubt::new(Flaw::Unreadable, 1, text))
    }
}

/// A column of text that goes with different durations, under a heading that says nothing of loops.
pub enum Mixture {
    /// Its values take turns, so they are loops.
    Loops(usize),
    /// They do not, like those of a status. The text is a note.
    OneLoop(String),
}

/// Rows that name the stages of a cycle are refused: none of them is a cycle.
pub fn mixture(
    columns: &[Column],
    lengths: &[Option<f64>],
    options: &LogOptions,
) -> Result<Option<Mixture>, Refusal> {
    let Some((column, [(low, fast), (high, slow)])) =
        columns.iter().find_map(|it| Some((it, extremes(it, lengths)?)))
    else {
        return Ok(None);
    };
    let difference = format!(
        "rows whose `{}` is {} take {}, and those with {} take {}",
        column.name,
        quoted(fast),
        Nanos::from_f64(low),
        quoted(slow),
        Nanos::from_f64(high)
    );
    let takes_turns = |kinds: usize| {
        let pairs = column.texts.iter().zip(column.texts.iter().skip(kinds));
        pairs.filter(|(one, next)| one == next).count() * 10
            >= (column.texts.len().saturating_sub(kinds)) * 9
            && column.texts.iter().tuple_windows().filter(|(one, next)| one != next).count() * 2
                > column.texts.len()
    };
    if options.by.is_some() || !(2..=MOST_KINDS).any(takes_turns) {
        let advice = format!("If they are several loops, give --by {}", column.name);
        let note = format!("All rows are read as one loop, but {difference}. {advice}.");
        return Ok(Some(Mixture::OneLoop(note)));
    }
    let is_part = |text: &Vec<u8>| Heading::new(&to_text(text)).is_part();
    if options.total.is_some() || !column.heading.is_part() && !column.texts.iter().any(is_part) {
        return Ok(Some(Mixture::Loops(column.index)));
    }
    let message = format!(
        "it mixes several things: {difference}. For whole cycles, put each cycle's stages in one \
         row. Or see each stage by itself"
    );
    Err(Refusal::new(
        message,
        vec![LogOptions { by: Some(column.name.clone()), ..options.clone() }],
    ))
}

/// The fastest kind and the slowest, each with its median, if they are distinct.
fn extremes<'a>(column: &'a Column, lengths: &[Option<f64>]) -> Option<[(f64, &'a [u8]); 2]> {
    let mut kinds: BTreeMap<&[u8], Vec<f64>> = BTreeMap::new();
    for (text, length) in column.texts.iter().zip(lengths).filter(|(text, _)| !text.is_empty()) {
        kinds.entry(text).or_default().extend(length);
    }
    kinds.retain(|_, own| own.len() >= FEWEST_ROWS && own.len() * MOST_KINDS >= lengths.len());
    let medians =
        kinds.iter().filter_map(|(&kind, own)| Some((median(own.iter().copied())?, kind)));
    let fastest = medians.clone().min_by(|one, other| one.0.total_cmp(&other.0))?;
    let slowest = medians.max_by(|one, other| one.0.total_cmp(&other.0))?;
    (slowest.0 > DISTINCT * fastest.0).then_some([fastest, slowest])
}
