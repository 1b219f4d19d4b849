//! Tells whether a line that could not be read is one of the usual lines, torn or garbled.

use itertools::Itertools;

use super::fields::Fields;

/// A kind of line comes at least so often among the first lines.
const RECURRING: usize = 3;
const MOST_KINDS: usize = 16;

/// A line without its spaces, and with "0" for each run of digits.
fn outline(line: &str) -> String {
    let letters = line.chars().map(|it| if it.is_ascii_digit() { '0' } else { it });
    letters
        .dedup_by(|one, next| (*one, *next) == ('0', '0'))
        .filter(|it| !it.is_whitespace())
        .collect()
}

/// The kinds of line that a log usually has.
pub struct Outlines {
    timed: Vec<String>,
    /// What stands before the first time in those lines.
    leads: Vec<String>,
    /// The lines without a cycle.
    others: Vec<String>,
}

impl Outlines {
    /// Takes the first lines, each with its fields if it has a cycle.
    pub fn of<'a>(lines: impl Iterator<Item = (&'a str, Option<&'a Fields<'a>>)> + Clone) -> Self {
        let timed = lines.clone().filter_map(|(text, fields)| Some((text, fields?)));
        let others = lines.filter(|(_, fields)| fields.is_none());
        Self {
            timed: recurring(timed.clone().map(|(text, _)| outline(text))),
            leads: recurring(timed.filter_map(|(text, fields)| lead(text, fields))),
            others: recurring(others.map(|(text, _)| outline(text))),
        }
    }

    /// Whether it starts as the lines with a cycle do, up to their first time.
    pub fn starts_as_usual(&self, line: &str) -> bool {
        let own = outline(line);
        self.leads.iter().any(|lead| own.starts_with(lead))
    }

    /// Whether it is one half of such a line, or one with a few other characters.
    pub fn is_nearly_usual(&self, line: &str) -> bool {
        let own = outline(line);
        let resembles = |usual: &String| {
            let allowed = if usual.len() < 8 { 1 } else { 2 };
            usual.starts_with(&own)
                || usual.ends_with(&own) && own.contains('0')
                || usual.len().abs_diff(own.len()) <= allowed
                    && strsim::levenshtein(usual, &own) <= allowed
        };
        !own.is_empty() && !self.others.contains(&own) && self.timed.iter().any(resembles)
    }
}

fn recurring(outlines: impl Iterator<Item = String>) -> Vec<String> {
    let counts = outlines.counts().into_iter().filter(|&(_, count)| count >= RECURRING);
    let common = counts.map(|(outline, count)| (count, outline)).k_largest(MOST_KINDS);
    common.map(|(_, outline)| outline).collect()
}

/// `None` where that says too little: a logger's prefix, such as "[node]:", starts every line.
fn lead(line: &str, fields: &Fields) -> Option<String> {
    let time = fields.numbers.iter().find(|field| field.unit.is_some())?;
    let offset = time.number.as_ptr().addr().checked_sub(line.as_ptr().addr())?;
    let lead = outline(line.get(..offset)?);
    let words = lead.trim_end_matches([':', '=', '0', '"']);
    (!time.label.is_empty() && words.ends_with(|last: char| last.is_alphabetic() || last == ')'))
        .then_some(lead)
}
