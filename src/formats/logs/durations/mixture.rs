//! Notices a table whose rows are of several kinds, such as stages or cameras.

use std::collections::BTreeMap;

use super::column::{Column, median};
use super::quantity::Quantity;
use crate::formats::logs::Refusal;
use crate::formats::text::{quoted, to_text};
use crate::model::text::shell_word;
use crate::model::{LogOptions, Nanos};

/// Kinds whose medians differ by less than this ratio may as well be one loop.
const DISTINCT: f64 = 1.2;
/// A kind has at least one row in so many, and four rows.
const MOST_KINDS: usize = 16;

/// Gives a note if a column of text goes with different durations. If its values also take turns,
/// the rows are parts of cycles or of several loops, and are refused unless the user says otherwise.
pub fn check(
    columns: &[Column],
    total: &Quantity,
    options: &LogOptions,
) -> Result<Option<String>, Refusal> {
    let lengths = total.values(columns);
    let Some((column, [(low, fast), (high, slow)])) =
        columns.iter().find_map(|it| Some((it, extremes(it, &lengths)?)))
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
        column.texts.iter().zip(column.texts.iter().skip(kinds)).all(|(one, next)| one == next)
    };
    if options.total.is_some() || !(2..=MOST_KINDS).any(takes_turns) {
        return Ok(Some(format!("All rows are read as one loop, but {difference}.")));
    }
    let [header, kind] =
        [columns[total.columns()[0]].name.as_str(), &to_text(slow)].map(shell_word);
    let message = format!(
        "it mixes several things: {difference}. Keep one kind with `grep -F -e {header} -e {kind} \
         FILE | gpulat analyze -`, or read them all as one loop"
    );
    Err(Refusal::new(
        message,
        vec![LogOptions { total: Some(total.option(columns)), ..options.clone() }],
    ))
}

/// The fastest kind and the slowest, each with its median, if they are distinct.
fn extremes<'a>(column: &'a Column, lengths: &[Option<f64>]) -> Option<[(f64, &'a [u8]); 2]> {
    let mut kinds: BTreeMap<&[u8], Vec<f64>> = BTreeMap::new();
    for (text, length) in column.texts.iter().zip(lengths).filter(|(text, _)| !text.is_empty()) {
        kinds.entry(text).or_default().extend(length);
    }
    kinds.retain(|_, own| own.len() >= 4 && own.len() * MOST_KINDS >= lengths.len());
    let medians =
        kinds.iter().filter_map(|(&kind, own)| Some((median(own.iter().copied())?, kind)));
    let fastest = medians.clone().min_by(|one, other| one.0.total_cmp(&other.0))?;
    let slowest = medians.max_by(|one, other| one.0.total_cmp(&other.0))?;
    (slowest.0 > DISTINCT * fastest.0).then_some([fastest, slowest])
}
