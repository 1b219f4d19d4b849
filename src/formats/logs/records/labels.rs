//! Decides which labels of printed numbers recur, and so become columns.

use itertools::Itertools;

use super::fields::{Field, Fields};
use crate::formats::logs::heading::Heading;
use crate::formats::text::column_key;

/// How much of a label tells one column from another. The rest varies from line to line.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// With its capitals too.
    AsWritten,
    All,
    /// Without words such as "frame_017.jpg".
    PlainWords,
    LastPlainWord,
    /// Only the number's place in its line.
    Nothing,
}

pub struct Labels {
    detail: Detail,
    /// In order of appearance.
    pub names: Vec<String>,
    /// For each column, whether its numbers come with a unit.
    has_unit: Vec<bool>,
    /// The column that the user asked for.
    pub wanted: Option<usize>,
}

impl Labels {
    /// `total` is the column that the user named, which is kept however rare it is. `readings` are
    /// ways to split the same lines, the best first. Gives the place of the one that was used.
    pub fn of(readings: &[&[Fields]], total: Option<&str>) -> Option<(Self, usize)> {
        let details = [Detail::All, Detail::PlainWords, Detail::LastPlainWord, Detail::Nothing];
        details.into_iter().find_map(|detail| {
            let tried = readings.iter().map(|lines| Self::with(detail, lines, total));
            let tried: Vec<_> = tried.zip(0..).collect();
            let wanted = tried.iter().position(|(labels, _)| labels.wanted.is_some());
            let enough = || tried.iter().position(|(labels, at)| labels.is_enough(readings[*at]));
            let best = wanted.or_else(enough)?;
            tried.into_iter().nth(best)
        })
    }

    /// Every label that a known tool prints more than once.
    pub fn of_tool(lines: &[Fields], total: Option<&str>) -> Self {
        let names =
            lines.iter().flat_map(|line| named(line, Detail::AsWritten)).map(|(name, _)| name);
        let names: Vec<_> = names.duplicates().collect();
        let is_wanted =
            |name: &String| total.is_some_and(|it| it.split('+').any(|it| is_same(name, it)));
        let wanted = names.iter().position(is_wanted);
        Self { detail: Detail::AsWritten, has_unit: vec![true; names.len()], names, wanted }
    }

    /// Whether a number lacks the unit that the others in its column have, as in a torn line.
    pub fn lacks_unit(&self, column: usize, field: &Field) -> bool {
        self.has_unit[column] && field.unit.is_none()
    }

    /// Less detail always matches more lines, but merges what may be different things.
    fn is_enough(&self, lines: &[Fields]) -> bool {
        let timed = lines.iter().filter(|line| line.numbers.iter().any(|it| it.unit.is_some()));
        let is_matched = |line: &&Fields| {
            self.columns(line).iter().all(|(column, it)| column.is_some() || it.unit.is_none())
        };
        !self.names.is_empty() && timed.clone().filter(is_matched).count() * 2 >= timed.count()
    }

    fn with(detail: Detail, lines: &[Fields], total: Option<&str>) -> Self {
        // Each name, how often it came, and how often with a unit.
        let mut counts: Vec<(String, usize, usize)> = Vec::new();
        for (name, field) in lines.iter().flat_map(|line| named(line, detail)) {
            let unit = usize::from(field.unit.is_some());
            match counts.iter_mut().find(|(other, ..)| *other == name) {
                Some((_, count, units)) => (*count, *units) = (*count + 1, *units + unit),
                None => counts.push((name, 1, unit)),
            }
        }
        let mut counts: Vec<_> = counts
            .into_iter()
            .map(|(name, count, units)| (name, count, units * 2 > count))
            .collect();
        let wanted: Vec<_> = total.iter().flat_map(|total| total.split('+')).collect();
        let is_wanted = |name: &str| wanted.iter().any(|part| is_same(name, part));
        let is_time = |name: &str, has_unit| has_unit || Heading::new(name).is_about_time();
        let times = || counts.iter().filter(|(name, _, has_unit)| is_time(name, *has_unit));
        let most = times().map(|&(_, count, _)| count).max();
        let least = (most.or(counts.iter().map(|it| it.1).max()).unwrap_or(0) / 8).max(2);
        counts.retain(|(name, count, has_unit)| {
            *count >= least && (most.is_none() || is_time(name, *has_unit)) || is_wanted(name)
        });
        let (names, has_unit): (Vec<_>, _) =
            counts.into_iter().map(|(name, _, unit)| (name, unit)).unzip();
        let wanted = names.iter().position(|name| is_wanted(name));
        Self { detail, names, has_unit, wanted }
    }

    /// Each number of the line, with its column if it has one.
    pub fn columns<'a>(&self, line: &'a Fields) -> Vec<(Option<usize>, &'a Field<'a>)> {
        named(line, self.detail).into_iter().map(|(name, it)| (self.column(&name), it)).collect()
    }

    /// "slow frame took" belongs to "frame took", but "average frame took" does not.
    fn column(&self, name: &str) -> Option<usize> {
        let extends = |known: &String| {
            let more = name.strip_suffix(known.as_str()).filter(|more| more.ends_with(' '));
            more.is_some_and(|more| !Heading::new(more).is_aggregate())
        };
        let names = || self.names.iter();
        names().position(|known| known == name).or_else(|| names().position(extends))
    }
}

fn is_same(name: &str, wanted: &str) -> bool {
    let (name, wanted) = (column_key(name.as_bytes()), column_key(wanted.as_bytes()));
    !wanted.is_empty() && name == wanted
}

/// A label that comes twice in a line is numbered the second time.
fn named<'a>(line: &'a Fields, detail: Detail) -> Vec<(String, &'a Field<'a>)> {
    let mut named: Vec<(String, &Field)> = Vec::new();
    for field in &line.numbers {
        let mut words = field.label.clone();
        if !matches!(detail, Detail::AsWritten | Detail::All) {
            words.retain(|word| word.chars().all(|c| c.is_alphabetic() || c == '_'));
        }
        // A summary keeps its label, or it would be taken for a cycle.
        let is_aggregate = || Heading::new(&words.join(" ")).is_aggregate();
        let kept = match detail {
            Detail::LastPlainWord if !is_aggregate() => 1,
            Detail::Nothing if !is_aggregate() => 0,
            _ => words.len(),
        };
        let name = words[words.len().saturating_sub(kept)..].join(" ");
        let name = if detail == Detail::AsWritten { name } else { name.to_lowercase() };
        let unlabelled = if field.unit.is_some() { "duration" } else { "value" };
        let name = if name.is_empty() { unlabelled.to_owned() } else { name };
        let is_taken = named.iter().any(|(other, _)| *other == name);
        named.push((if is_taken { format!("{name} {}", named.len() + 1) } else { name }, field));
    }
    named
}
