//! Sees when one of a log's loops ceases while another goes on, as a camera does that dies.

/// A loop with fewer rows has shown no habit of coming.
const FEWEST_ROWS: u64 = 4;
/// A loop has ceased once it is silent for so many rows, and so many times longer than ever before.
const SILENT_ROWS: u64 = 16;
const LONGER: u64 = 3;

/// Where a loop's rows lie among those of all loops. Counting in rows rather than in time leaves
/// out the pauses that all loops share, and suits a log without times too.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    rows: u64,
    first: u64,
    last: u64,
    longest_gap: u64,
}

impl Extent {
    /// Takes the loop's next row, which has this place among all rows.
    #[inline]
    pub fn add(&mut self, place: u64) {
        if self.rows == 0 {
            (self.first, self.last) = (place, place);
        }
        self.longest_gap = self.longest_gap.max(place.saturating_sub(self.last));
        (self.rows, self.last) = (self.rows + 1, place);
    }

    /// Whether `other` ran beside this loop and went on long after it. Loops that follow one
    /// another do not, and loops with as many rows are a benchmark's, which ran each so often.
    pub fn is_outlived_by(&self, other: &Self) -> bool {
        self.rows >= FEWEST_ROWS
            && self.rows != other.rows
            && other.first <= self.first.midpoint(self.last)
            && other.last.saturating_sub(self.last) > SILENT_ROWS.max(LONGER * self.longest_gap)
    }
}
