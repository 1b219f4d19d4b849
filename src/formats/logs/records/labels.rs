//! Decides which labels of printed numbers recur, and so become columns.

use super::fields::{Field, Fields};
use crate::formats::logs::durations::Heading;
use crate::formats::text::column_key;

/// The name of a number that has no label.
const UNLABELLED: &str = "duration";

/// How much of a label tells one column from another. The rest varies from line to line.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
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
    /// The column that the user asked for.
    pub wanted: Option<usize>,
}

impl Labels {
    /// `total` is the column that the user named, which is kept however rare it is.
    pub fn of(lines: &[Fields], total: Option<&str>) -> Option<Self> {
        let details = [Detail::All, Detail::PlainWords, Detail::LastPlainWord, Detail::Nothing];
        let tried = details.map(|detail| Self::with(detail, lines, total));
        let best = tried.iter().map(|(_, covered)| *covered).max()?;
        // Less detail always covers more, but merges what may be different things.
        let enough = |(labels, covered): &(Self, usize)| {
            !labels.names.is_empty() && (covered * 2 >= best || labels.wanted.is_some())
        };
        tried.into_iter().find(enough).map(|(labels, _)| labels)
    }

    /// The labels, and how many numbers they cover.
    fn with(detail: Detail, lines: &[Fields], total: Option<&str>) -> (Self, usize) {
        let mut counts: Vec<(String, usize, bool)> = Vec::new();
        for (name, field) in lines.iter().flat_map(|line| named(line, detail)) {
            match counts.iter_mut().find(|(other, ..)| *other == name) {
                Some((_, count, _)) => *count += 1,
                None => counts.push((name, 1, field.unit.is_some())),
            }
        }
        let wanted: Vec<_> = total.iter().flat_map(|total| total.split('+')).collect();
        let is_wanted = |name: &str| wanted.iter().any(|part| is_same(name, part));
        let is_time = |name: &str, has_unit| has_unit || Heading::new(name).is_about_time();
        let times = || counts.iter().filter(|(name, _, has_unit)| is_time(name, *has_unit));
        let most = times().map(|&(_, count, _)| count).max();
        let least = (most.or(counts.iter().map(|it| it.1).max()).unwrap_or(0) / 8).max(2);
        counts.retain(|(name, count, has_unit)| {
            *count >= least && (most.is_none() || is_time(name, *has_unit)) || is_wanted(name)
        });
        let covered = counts.iter().map(|&(_, count, _)| count).sum();
        let names: Vec<_> = counts.into_iter().map(|(name, ..)| name).collect();
        let wanted = names.iter().position(|name| is_wanted(name));
        (Self { detail, names, wanted }, covered)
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
        if detail != Detail::All {
            words.retain(|word| word.chars().all(|c| c.is_alphabetic() || c == '_'));
        }
        // A summary keeps its label, or it would be taken for a cycle.
        let is_aggregate = || Heading::new(&words.join(" ")).is_aggregate();
        let kept = match detail {
            Detail::LastPlainWord if !is_aggregate() => 1,
            Detail::Nothing if !is_aggregate() => 0,
            _ => words.len(),
        };
        let name = words[words.len().saturating_sub(kept)..].join(" ").to_lowercase();
        let name = if name.is_empty() { UNLABELLED.to_owned() } else { name };
        let is_taken = named.iter().any(|(other, _)| *other == name);
        named.push((if is_taken { format!("{name} {}", named.len() + 1) } else { name }, field));
    }
    named
}
