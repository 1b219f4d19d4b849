//! Chooses the columns that give a cycle's time, or says which options would.

use strum::VariantArray;

use super::column::{Column, Kind};
use super::quantity::Quantity;
use super::stages::{adding_up_to, clocks_in_order};
use crate::formats::logs::cycle::Refusal;
use crate::formats::logs::heading::Heading;
use crate::formats::logs::records::longest_time_in;
use crate::formats::text::{column_key, to_text};
use crate::model::text::printable;
use crate::model::{LogOptions, Nanos, TimeUnit};

const MOST_LISTED: usize = 24;
const MOST_REMEDIES: usize = 5;
/// A unit is offered if it puts the median cycle in this range of nanoseconds.
const USUAL_CYCLES: std::ops::Range<f64> = 2e3..5e9;
/// A median cycle outside this range shows that the unit is wrong.
const POSSIBLE_CYCLES: std::ops::Range<f64> = 100.0..1e12;

/// Also gives the columns that it uses their unit.
pub fn total(
    columns: &mut [Column],
    options: &LogOptions,
    notes: &mut Vec<String>,
) -> Result<Quantity, Refusal> {
    let states_none = |column: &Column| column.unit.is_none() && column.kind == Kind::Number;
    let any_unit = columns.iter().any(|column| column.is_duration() && column.unit.is_some());
    for column in columns.iter_mut().filter(|it| states_none(it) && (it.is_duration() || !any_unit))
    {
        column.unit = options.unit;
    }
    let has_times = |column: &&Column| {
        let timed = column.texts.iter().filter(|text| longest_time_in(&to_text(text)).is_some());
        timed.count() * 2 > column.texts.len()
    };
    if options.total.is_none()
        && !columns.iter().any(Column::is_duration)
        && let Some(column) = columns.iter().find(has_times)
    {
        let message = format!(
            "its durations are inside the text of `{}`. Give that text as plain lines, or as JSON \
             with one object on each line",
            column.name
        );
        return Err(Refusal::new(message, Vec::new()));
    }
    let total = match &options.total {
        Some(name) => named(name, columns).ok_or_else(|| {
            let problem = format!("it has no column of numbers called `{}`", printable(name));
            ambiguous(&problem, columns, options)
        })?,
        None => evident(columns).ok_or_else(|| {
            ambiguous("it is not clear which column is a cycle's time", columns, options)
        })?,
    };
    settle_unit(&total, columns, options, notes)?;
    Ok(total)
}

/// By its heading, in any letter case and with or without its unit, or by its number from 1.
pub fn find(name: &str, columns: &[Column]) -> Option<usize> {
    let key = column_key(name.as_bytes());
    let has_key = |text: &str| !key.is_empty() && column_key(text.as_bytes()) == key;
    let only = |matches: &dyn Fn(&Column) -> bool| {
        let mut found = columns.iter().filter(|column| matches(column));
        found.next().filter(|_| found.next().is_none()).map(|column| column.index)
    };
    only(&|column| column.name == name)
        .or_else(|| only(&|column| has_key(&column.name)))
        .or_else(|| only(&|column| has_key(&Heading::stage_name(&column.name))))
        .or_else(|| only(&|column| name.parse() == Ok(column.index + 1)))
        .filter(|&index| columns[index].kind != Kind::Text)
}

/// A column, `a+b+c` or `end-start`.
fn named(name: &str, columns: &[Column]) -> Option<Quantity> {
    let is_clock = |index: usize| columns[index].kind == Kind::Clock;
    let one = find(name, columns).map(|index| {
        match is_clock(index) && !columns[index].heading.is_duration() {
            true => Quantity::Interval(index),
            false => Quantity::column(index),
        }
    });
    let sum = || name.split('+').map(|part| find(part.trim(), columns)).collect::<Option<_>>();
    let between = |(at, _): (usize, &str)| {
        Some(Quantity::Between(find(&name[at + 1..], columns)?, find(&name[..at], columns)?))
    };
    one.or_else(|| sum().map(Quantity::Sum)).or_else(|| name.match_indices('-').find_map(between))
}

/// The columns that could be the cycle's time, the longest first.
fn candidates(columns: &[Column]) -> Vec<usize> {
    let mut left: Vec<_> =
        columns.iter().filter(|it| it.kind == Kind::Number && !it.heading.is_no_cycle()).collect();
    let preferences: [fn(&&Column) -> bool; 3] =
        [|it| it.is_duration(), |it| !it.heading.is_secondary(), |it| !it.is_constant()];
    // Where no heading speaks of time, whole numbers beside fractions are counts.
    let guesses: [fn(&&Column) -> bool; 2] =
        [|it| it.present().any(|value| value.fract() != 0.0), |it| it.heading.is_whole_cycle()];
    let guesses = guesses.into_iter().filter(|_| !columns.iter().any(Column::is_duration));
    for preferred in preferences.into_iter().chain(guesses) {
        if left.iter().any(preferred) {
            left.retain(preferred);
        }
    }
    // Of two columns that say the same, the later one stays: a printed line labels it better.
    let all = left.clone();
    left.retain(|one| !all.iter().any(|other| other.index > one.index && is_copy(one, other)));
    let mut left: Vec<_> =
        left.iter().map(|it| (Quantity::column(it.index).median(columns), it.index)).collect();
    left.sort_by(|one, other| other.0.total_cmp(&one.0));
    left.into_iter().map(|(_, index)| index).collect()
}

/// Whether the columns agree in every row, but for the rounding of another unit.
fn is_copy(one: &Column, other: &Column) -> bool {
    let tolerance = if one.unit == other.unit { 0.0 } else { 0.01 };
    let mut pairs = one
        .nanos()
        .into_iter()
        .zip(other.nanos())
        .filter_map(|(one, other)| one.zip(other))
        .peekable();
    pairs.peek().is_some() && pairs.all(|(one, other)| (one - other).abs() <= tolerance * one)
}

/// From the first instant of a row to its last, if it has several.
fn span(columns: &[Column]) -> Option<Quantity> {
    let clocks = columns.iter().filter(|column| column.kind == Kind::Clock);
    let chain = clocks.map(|first| clocks_in_order(columns, first.index)).max_by_key(Vec::len)?;
    match chain[..] {
        [first, .., last] => Some(Quantity::Between(first, last)),
        _ => None,
    }
}

fn evident(columns: &[Column]) -> Option<Quantity> {
    let candidates = candidates(columns);
    let any_duration = columns.iter().any(Column::is_duration);
    if let Some(span @ Quantity::Between(from, to)) = span(columns) {
        let is_named = columns[from].heading.is_start() && columns[to].heading.is_end();
        // A duration that says the same is often the more exact.
        let is_longer = |&longest: &usize| {
            Quantity::column(longest).median(columns) > 0.97 * span.median(columns)
        };
        let has_unit = columns[from].unit.is_some();
        if !any_duration || is_named && has_unit && !candidates.first().is_some_and(is_longer) {
            return Some(span);
        }
    }
    let Some((&longest, others)) = candidates.split_first() else {
        let mut clocks = columns.iter().filter(|column| column.kind == Kind::Clock);
        // A column of durations that is empty or ever rising must not be passed over.
        let any_named = columns.iter().any(|column| column.heading.is_duration());
        let clock = clocks.next().filter(|_| !any_named)?;
        return Some(Quantity::Interval(clock.index));
    };
    let (total, column) = (Quantity::column(longest), &columns[longest]);
    let comparable = others.iter().all(|&it| columns[it].unit.is_some() == column.unit.is_some());
    let is_evident = match others {
        // Beside a clock, a column of unknown meaning may be any reading.
        [] => {
            column.is_duration()
                || column.unit.is_some()
                || !columns.iter().any(|it| it.kind == Kind::Clock)
        }
        _ if !comparable => false,
        _ => column.heading.is_whole_cycle() || adding_up_to(&total, columns).is_some(),
    };
    let is_histogram = columns.iter().any(|it| it.heading.is_count())
        && column.present().zip(column.present().skip(1)).all(|(one, next)| one < next);
    (is_evident && !is_histogram).then_some(total)
}

fn ambiguous(problem: &str, columns: &[Column], options: &LogOptions) -> Refusal {
    let candidates = candidates(columns);
    let mut totals: Vec<_> = candidates.iter().copied().map(Quantity::column).collect();
    if candidates.len() > 1 && candidates.iter().all(|&index| columns[index].is_duration()) {
        let mut parts = candidates;
        parts.sort_unstable();
        // One stage alone would hide what goes wrong in the others.
        let are_stages = parts.iter().any(|&index| columns[index].heading.is_part());
        totals.truncate(if are_stages { 0 } else { MOST_REMEDIES - 1 });
        totals.push(Quantity::Sum(parts));
    }
    let clock = columns.iter().find(|column| column.kind == Kind::Clock);
    if !columns.iter().any(|it| it.is_duration() || it.heading.is_duration()) {
        totals.extend(span(columns).or(clock.map(|clock| Quantity::Interval(clock.index))));
    }
    let remedy = |total: &Quantity| {
        let lacks_unit = total.columns().iter().any(|&index| columns[index].unit.is_none());
        let unit = units_for(total, columns).first().copied().filter(|_| lacks_unit);
        LogOptions {
            total: Some(total.option(columns)),
            unit: options.unit.or(unit),
            ..options.clone()
        }
    };
    let message = format!("{problem}. {}. Name the cycle's time with --total", list(columns));
    Refusal::new(message, totals.iter().take(MOST_REMEDIES).map(remedy).collect())
}

pub fn list(columns: &[Column]) -> String {
    let seen = columns
        .iter()
        .filter(|it| it.kind != Kind::Text || it.texts.iter().any(|text| !text.is_empty()));
    let mut names: Vec<_> = seen.map(|column| format!("`{}`", column.name)).collect();
    if names.len() > MOST_LISTED {
        let more = names.split_off(MOST_LISTED).len();
        names.push(format!("and {more} more"));
    }
    format!("Its columns are {}", names.join(", "))
}

/// The units that would make a usual cycle of `total`, the likeliest first.
fn units_for(total: &Quantity, columns: &[Column]) -> Vec<TimeUnit> {
    let stated = columns[total.columns()[0]].unit.map_or(1.0, TimeUnit::nanos);
    let nanos = |unit: &TimeUnit| total.median(columns) / stated * unit.nanos();
    let mut units = TimeUnit::VARIANTS.to_vec();
    if units.iter().any(|unit| USUAL_CYCLES.contains(&nanos(unit))) {
        units.retain(|unit| USUAL_CYCLES.contains(&nanos(unit)));
    }
    let from_5_ms = |unit: &TimeUnit| (nanos(unit) / 5e6).ln().abs();
    units.sort_by(|one, other| from_5_ms(one).total_cmp(&from_5_ms(other)));
    units
}

fn settle_unit(
    total: &Quantity,
    columns: &mut [Column],
    options: &LogOptions,
    notes: &mut Vec<String>,
) -> Result<(), Refusal> {
    // Where a heading lacks a unit, --unit is meant for that one. Otherwise it corrects them.
    let is_bare = |it: &Column| it.heading.unit.is_none() && !it.unit_is_certain;
    let corrects =
        !columns.iter().any(|it| is_bare(it) && (it.is_duration() || it.kind == Kind::Clock));
    let stated = columns[total.columns()[0]].heading.unit;
    if let (Some(unit), Some(stated), true) = (options.unit, stated, corrects)
        && unit != stated
    {
        let wrong = |it: &&mut Column| it.heading.unit == Some(stated) && !it.unit_is_certain;
        columns.iter_mut().filter(wrong).for_each(|column| column.unit = Some(unit));
        notes.push(format!("The headings say {stated}, but are read in {unit} as --unit says."));
    }
    if matches!(total, Quantity::Between(..) | Quantity::Interval(_)) {
        let clocks = columns.iter_mut().filter(|column| column.kind == Kind::Clock);
        clocks.for_each(|column| column.unit = column.unit.or(options.unit));
    }
    for index in total.columns() {
        columns[index].unit = columns[index].unit.or(options.unit);
    }
    let median = total.median(columns);
    let problem = match total.columns().into_iter().find(|&index| columns[index].unit.is_none()) {
        Some(bare) => format!("the column `{}` has no unit. {}", columns[bare].name, list(columns)),
        None if median > 0.0 && !POSSIBLE_CYCLES.contains(&median) => format!(
            "by {} a cycle would take {}, so the unit is wrong",
            total.describe(columns),
            if median < 1.0 {
                "under 1 ns".to_owned()
            } else {
                Nanos::from_f64(median).to_string()
            }
        ),
        None => return Ok(()),
    };
    let with = |unit| LogOptions { unit: Some(unit), ..options.clone() };
    let remedies = units_for(total, columns).into_iter().map(with).collect();
    Err(Refusal::new(format!("{problem}. Give the unit with --unit"), remedies))
}
