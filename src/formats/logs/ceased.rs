//! Sees when one of a log's loops ceases or pauses while another goes on, as a failing camera does.

/// A loop with fewer rows has shown no habit of coming, unless it began in turns with another.
const FEWEST_ROWS: u64 = 4;
/// A loop has ceased once it is silent for so many rows, and so many times longer than ever before.
const SILENT_ROWS: u64 = 16;
const LONGER: u64 = 3;
/// An outage is so many times longer than the usual gap. Rows that come at random stay below it.
const OUTAGE: u64 = 20;

/// Where a loop's rows lie among those of all loops. Counting in rows rather than in time leaves
/// out the pauses that all loops share, and suits a log without times too.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    rows: u64,
    first: u64,
    last: u64,
    longest_gap: u64,
    /// The longest gap whose frames were not counted as lost, and the place after it.
    silence: (u64, u64),
}

impl Extent {
    /// Takes the loop's next row, which has this place among all rows. `follows_loss` says that
    /// the frames before it are counted as lost.
    #[inline]
    pub fn add(&mut self, place: u64, follows_loss: bool) {
        if self.rows == 0 {
            (self.first, self.last) = (place, place);
        }
        let gap = place.saturating_sub(self.last);
        self.longest_gap = self.longest_gap.max(gap);
        if gap > self.silence.0 && !follows_loss {
            self.silence = (gap, place);
        }
        (self.rows, self.last) = (self.rows + 1, place);
    }

    /// Whether `other` ran beside this loop and went on long after it. Loops that follow one
    /// another do not, and loops with as many rows are a benchmark's, which ran each so often.
    pub fn is_outlived_by(&self, other: &Self) -> bool {
        let began_in_turns = self.longest_gap > 1 && self.first.abs_diff(other.first) < SILENT_ROWS;
        (self.rows >= FEWEST_ROWS || began_in_turns)
            && self.rows != other.rows
            && other.first <= self.first.midpoint(self.last)
            && other.last.saturating_sub(self.last) > SILENT_ROWS.max(LONGER * self.longest_gap)
    }

    /// The places before and after an outage of this loop, if `other` went on steadily through it.
    pub fn outage_beside(&self, other: &Self) -> Option<(u64, u64)> {
        let (gap, to) = self.silence;
        let usual = self.last.saturating_sub(self.first + gap) / self.rows.saturating_sub(2).max(1);
        let is_outage = self.rows >= FEWEST_ROWS
            && self.rows != other.rows
            && gap > OUTAGE * (usual + 1)
            && gap > LONGER * other.longest_gap
            && other.first <= (self.first + SILENT_ROWS).max(to - gap)
            && other.last > to - gap / 2;
        is_outage.then(|| (to - gap, to))
    }
}
