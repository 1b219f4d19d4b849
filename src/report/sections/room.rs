//! How much of each section a report has room for.

use crate::report::document::Document;

pub const MOST_LINES: usize = 60;

/// The most items of each kind. Doubts and failed budgets have no limit.
#[derive(Clone, Copy)]
pub struct Room {
    pub verdicts: usize,
    /// In the table of loops.
    pub rows: usize,
    pub findings: usize,
    /// For each finding.
    pub culprits: usize,
    pub evidence: usize,
    /// The findings whose side effects and undo are given.
    pub small_print: usize,
    pub met_budgets: usize,
    pub warnings: usize,
    pub advice: usize,
    pub notes: usize,
    /// Functions and kernels of a usual cycle.
    pub costliest: usize,
    /// Loops whose usual cycle is given.
    pub usual_cycles: usize,
    /// Whether a finding says again what the verdict has said.
    pub repeats: bool,
}

type Limit = fn(&mut Room) -> &mut usize;

/// What gives way first, and how far.
const CUTS: [(Limit, usize); 17] = [
    (|room| &mut room.notes, 1),
    (|room| &mut room.evidence, 1),
    (|room| &mut room.costliest, 2),
    (|room| &mut room.met_budgets, 0),
    (|room| &mut room.rows, 8),
    (|room| &mut room.costliest, 0),
    (|room| &mut room.usual_cycles, 0),
    (|room| &mut room.evidence, 0),
    (|room| &mut room.notes, 0),
    (|room| &mut room.advice, 1),
    (|room| &mut room.warnings, 2),
    (|room| &mut room.verdicts, 1),
    (|room| &mut room.culprits, 1),
    (|room| &mut room.small_print, 1),
    (|room| &mut room.findings, 1),
    (|room| &mut room.rows, 1),
    (|room| &mut room.warnings, 0),
];

impl Room {
    pub const FULL: Self = Self::of(usize::MAX);
    /// It keeps the page of a run with thousands of segments small.
    pub const PAGE: Self = Self { verdicts: 8, findings: 24, ..Self::of(200) };
    const SHORT: Self = Self {
        verdicts: 4,
        rows: 16,
        findings: 8,
        small_print: 8,
        evidence: 2,
        met_budgets: 8,
        warnings: 6,
        notes: 2,
        usual_cycles: 1,
        repeats: false,
        ..Self::of(3)
    };

    const fn of(most: usize) -> Self {
        Self {
            verdicts: most,
            rows: most,
            findings: most,
            culprits: most,
            evidence: most,
            small_print: most,
            met_budgets: most,
            warnings: most,
            advice: most,
            notes: most,
            costliest: most,
            usual_cycles: most,
            repeats: true,
        }
    }

    /// The room of the short report, and then ever less, one item at a time.
    pub fn shrinking() -> impl Iterator<Item = Self> {
        std::iter::successors(Some(Self::SHORT), |&(mut room)| {
            let (limit, _) = CUTS.into_iter().find(|(limit, least)| *limit(&mut room) > *least)?;
            *limit(&mut room) -= 1;
            Some(room)
        })
    }
}

/// The first whose text is short enough, or else the last.
pub fn first_that_fits(candidates: impl Iterator<Item = Document>) -> Document {
    let fits = |document: &Document| document.text().lines().count() <= MOST_LINES;
    itertools::Itertools::find_or_last(candidates, fits).unwrap_or_default()
}
