//! Learns from a log's first lines how to read the rest.

use itertools::Itertools;

use super::fields::{Fields, fields};
use super::labels::Labels;
use super::lines::Line;
use super::outline::Outlines;
use super::tools::{Matcher, TOOLS, Tool};

/// No line that reports a time is longer.
const LONGEST_LINE: usize = 4096;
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
    Words { has_key: bool },
}

impl Syntax {
    /// The fields of each cycle that the line may have.
    pub fn split<'a>(&self, line: &'a str) -> Vec<Fields<'a>> {
        match self {
            _ if line.len() > LONGEST_LINE => Vec::new(),
            Self::Tool(matcher) => matcher.cycles(line),
            Self::Words { has_key } => vec![fields(line, *has_key)],
        }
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
    let matched = |matcher: Matcher| {
        (lines.iter().filter(|line| !matcher.cycles(&line.text).is_empty()).count(), matcher)
    };
    let is_marked = |tool: &&Tool| lines.iter().any(|line| line.text.contains(tool.mark));
    let tools: Vec<_> =
        TOOLS.iter().filter(is_marked).filter_map(Matcher::new).map(matched).collect();
    let most = tools.iter().map(|&(count, _)| count).max()?;
    let (count, matcher) = tools.into_iter().find(|&(count, _)| count >= 2.max(most / 16))?;
    // A program that also prints times of its own for each cycle is more than the tool.
    let is_own =
        |line: &&Line| matcher.cycles(&line.text).is_empty() && !matcher.is_other(&line.text);
    let own = lines.iter().filter(is_own).map(|line| fields(&line.text, false));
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
    let [keyed, plain] = [true, false].map(|has_key| Syntax::Words { has_key }.split_all(lines));
    let timed = || keyed.iter().filter(|line| line.numbers.iter().any(|it| it.unit.is_some()));
    let keys = || timed().filter_map(|line| line.key.as_ref());
    let has_keys = keys().count() * 10 >= timed().count() * 9
        && (1..=MOST_KEYS.min(keys().count() / 4)).contains(&keys().unique().count());
    let readings: &[&[Fields]] = if has_keys { &[&keyed, &plain] } else { &[&plain] };
    let (labels, chosen) = Labels::of(readings, total)?;
    Some((Syntax::Words { has_key: has_keys && chosen == 0 }, labels))
}
