//! Decides which labels of printed numbers recur, and so become columns.

use super::fields::{Field, Fields};
use crate::formats::logs::durations::Heading;
use crate::formats::text::column_key;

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
        // Less detail always matches more lines, but merges what may be different things.
        let is_enough = |labels: &Self| {
            let timed = lines.iter().filter(|line| line.numbers.iter().any(|it| it.unit.is_some()));
            let is_matched = |line: &&Fields| {
                labels
                    .columns(line)
                    .iter()
                    .all(|(column, it)| column.is_some() || it.unit.is_none())
            };
            !labels.names.is_empty()
                && timed.clone().filter(is_matched).count() * 2 >= timed.count()
        };
        let mut tried = details.into_iter().map(|detail| Self::with(detail, lines, total));
        tried.find(|labels| labels.wanted.is_some() || is_enough(labels))
    }

    fn with(detail: Detail, lines: &[Fields], total: Option<&str>) -> Self {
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
        let names: Vec<_> = counts.into_iter().map(|(name, ..)| name).collect();
        let wanted = names.iter().position(|name| is_wanted(name));
        Self { detail, names, wanted }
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
        let unlabelled = if field.unit.is_some() { "duration" } else { "value" };
        let name = if name.is_empty() { unlabelled.to_owned() } else { name };
        let is_taken = named.iter().any(|(other, _)| *other == name);
        named.push((if is_taken { format!("{name} {}", named.len() + 1) } else { name }, field));
    }
    named
}
