//! Follows the numbers that a log gives its frames, to see which never came.

use itertools::Itertools;

use super::column::Column;
use crate::formats::text::Row;

/// Threads that share a log write their frames less than so many out of order.
const OUT_OF_ORDER: i64 = 16;

#[derive(Clone, Copy)]
pub struct FrameNumbers {
    column: usize,
    /// A log may have a row for every tenth frame only.
    step: i64,
}

impl FrameNumbers {
    /// `columns` have the main loop's values, and `rows` are those of all loops.
    pub fn find(columns: &[Column], rows: &[Row]) -> Option<Self> {
        let column = columns
            .iter()
            .find(|it| it.heading.numbers_frames() && it.present().next().is_some())?;
        let own = steps(column.present().map(|number| number as i64));
        let is_whole = column.present().all(|number| number.fract() == 0.0);
        let is_shuffled = own.iter().any(|step| (-OUT_OF_ORDER..0).contains(step));
        // One counter for several loops leaves gaps in each.
        let all = steps(rows.iter().filter_map(|row| number(row, column.index)));
        let is_shared = all.len() > own.len() + own.len() / 10
            && all.iter().filter(|&&step| step == 1).count() * 10 >= all.len() * 8;
        let rises = own.iter().filter(|&&step| step > 0).counts();
        let common = rises.into_iter().filter(|&(_, count)| count * 10 >= own.len());
        let step = *common.map(|(step, _)| step).min()?;
        (is_whole && !is_shuffled && !is_shared).then_some(Self { column: column.index, step })
    }

    /// How many frames are missing between the `previous` one of its loop and this row's.
    #[inline]
    pub fn missing_before(self, row: &Row, previous: &mut Option<i64>) -> u64 {
        let number = number(row, self.column);
        let Some((number, previous)) = number.zip(std::mem::replace(previous, number)) else {
            return 0;
        };
        let steps = number.saturating_sub(previous).saturating_add(self.step / 2) / self.step;
        u64::try_from(steps.saturating_sub(1)).unwrap_or(0)
    }
}

fn number(row: &Row, column: usize) -> Option<i64> {
    str::from_utf8(row.cell(column)?).ok()?.parse().ok()
}

fn steps(numbers: impl Iterator<Item = i64>) -> Vec<i64> {
    numbers.tuple_windows().map(|(one, next)| next.saturating_sub(one)).collect()
}
