//! Learns from a log's first lines how to read the rest.

use itertools::Itertools;

use super::fields::{Field, Fields, fields};
use super::keys::Keys;
use super::labels::Labels;
use super::lines::Line;
use super::outline::Outlines;
use super::tools::{Matcher, TOOLS, Tool};

/// A line with more numbers prints a list or a tensor, and naming them all would be slow.
const MOST_NUMBERS: usize = 256;
/// More names than this are no loops.
const MOST_KEYS: usize = 16;

pub struct Survey {
    pub syntax: Syntax,
    pub labels: Labels,
    pub outlines: Outlines,
    /// For each usual kind of line, the column of its first time, and how many times it has.
    pub kinds: Vec<(usize, usize)>,
    pub has_keys: bool,
    /// Whether the lines' own times are finer than seconds, and so better than an envelope's.
    pub has_fine_stamps: bool,
}

pub enum Syntax {
    Tool(Matcher),
    Words(Keys),
}

impl Syntax {
    /// The fields of each cycle that the line may have.
    pub fn split<'a>(&self, line: &'a str) -> Vec<Fields<'a>> {
        let mut cycles = match self {
            Self::Tool(matcher) => matcher.cycles(line),
            Self::Words(keys) => vec![fields(line, *keys)],
        };
        cycles.retain_mut(|cycle| {
            if cycle.numbers.len() > MOST_NUMBERS {
                cycle.numbers.retain(Field::is_a_time);
            }
            cycle.numbers.len() <= MOST_NUMBERS
        });
        cycles
    }

    fn split_all<'a>(&self, lines: &'a [Line]) -> Vec<Fields<'a>> {
        lines.iter().flat_map(|line| self.split(&line.text)).collect()
    }
}

impl Survey {
    /// `total` is the label that the user named.
    pub fn of(lines: &[Line], total: Option<&str>) -> Option<Self> {
        let (syntax, labels) = of_tool(lines, total).or_else(|| of_words(lines, total))?;
        let split: Vec<_> = lines.iter().map(|line| syntax.split(&line.text)).collect();
        let count =
            |cycle: &Fields| labels.columns(cycle).iter().filter(|it| it.0.is_some()).count();
        let kind = |cycles: &Vec<Fields>| {
            let mut columns = cycles.iter().flat_map(|it| labels.columns(it)).filter_map(|it| it.0);
            Some((columns.next()?, 1 + columns.count()))
        };
        let kinds = split.iter().filter_map(kind).duplicates().collect();
        let timed = lines.iter().zip(&split).map(|(line, cycles)| {
            (line.text.as_str(), cycles.first().filter(|first| count(first) > 0))
        });
        let cycles = || split.iter().flatten().filter(|cycle| count(cycle) > 0);
        Some(Self {
            outlines: Outlines::of(timed),
            kinds,
            has_keys: cycles().any(|cycle| cycle.key.is_some()),
            has_fine_stamps: cycles()
                .filter_map(|cycle| cycle.stamp.as_ref())
                .any(|it| is_fine(it)),
            syntax,
            labels,
        })
    }
}

fn is_fine(stamp: &str) -> bool {
    stamp.contains(['.', ',']) || !stamp.contains(':') && stamp.len() > 10
}

fn of_tool(lines: &[Line], total: Option<&str>) -> Option<(Syntax, Labels)> {
    let matched =
        |matcher: Matcher| (lines.iter().filter(|line| matcher.owns(&line.text)).count(), matcher);
    let is_marked = |tool: &&Tool| lines.iter().any(|line| line.text.contains(tool.mark));
    let tools: Vec<_> =
        TOOLS.iter().filter(is_marked).filter_map(Matcher::new).map(matched).collect();
    let most = tools.iter().map(|&(count, _)| count).max()?;
    let (count, matcher) = tools.into_iter().find(|&(count, _)| count >= 2.max(most / 16))?;
    // A program that also prints times of its own for each cycle is more than the tool.
    let is_own = |line: &&Line| !matcher.owns(&line.text) && !matcher.is_other(&line.text);
    let own = lines.iter().filter(is_own).map(|line| fields(&line.text, Keys::None));
    let timed =
        own.filter(|line| line.numbers.iter().any(|it| it.unit.is_some() && it.may_be_a_cycle()));
    if timed.count() > 8.max(count / 2) {
        return None;
    }
    let syntax = Syntax::Tool(matcher);
    let labels = Labels::of_tool(&syntax.split_all(lines), total);
    (total.is_none() || labels.wanted.is_some()).then_some((syntax, labels))
}

fn of_words(lines: &[Line], total: Option<&str>) -> Option<(Syntax, Labels)> {
    let split = |keys| (keys, Syntax::Words(keys).split_all(lines));
    let keyed =
        [Keys::Words, Keys::Tags].into_iter().map(split).find(|(keys, it)| tell_loops(*keys, it));
    let ways: Vec<_> = keyed.into_iter().chain([split(Keys::None)]).collect();
    let readings: Vec<_> = ways.iter().map(|(_, lines)| lines.as_slice()).collect();
    let (labels, chosen) = Labels::of(&readings, total)?;
    Some((Syntax::Words(ways[chosen].0), labels))
}

/// Whether nearly all lines with a time have one of a few names.
fn tell_loops(keys: Keys, lines: &[Fields]) -> bool {
    let timed = || lines.iter().filter(|line| line.numbers.iter().any(|it| it.unit.is_some()));
    let names = || timed().filter_map(|line| line.key.as_ref());
    // A tag may be anything, so the lines must be alike but for it.
    let labels = timed().map(|line| line.numbers.iter().map(|it| &it.label).collect_vec()).counts();
    let are_alike = labels.values().any(|count| count * 10 >= timed().count() * 9);
    let fewest = if keys == Keys::Tags { 2 } else { 1 };
    names().count() * 10 >= timed().count() * 9
        && (fewest..=MOST_KEYS.min(names().count() / 4)).contains(&names().unique().count())
        && (are_alike || keys != Keys::Tags)
}
