//! Notices printed lines that were left out, but may be slow cycles in other words.

use super::fields::Field;
use crate::formats::logs::durations::Heading;
use crate::formats::text::{Numbers, quoted};
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::text::counted;

/// A time this many times the latest cycle's is something else, such as an uptime.
const FAR_LONGER: f64 = 1_000.0;

#[derive(Default)]
pub struct Suspects {
    /// The longest time in the latest line that was read, in nanoseconds.
    latest: f64,
    /// Those since that line. They count only if another follows, since a summary comes last.
    pending: u64,
    count: u64,
    first: Option<String>,
}

impl Suspects {
    pub fn read<'a>(&mut self, fields: impl Iterator<Item = &'a Field<'a>>) {
        self.latest = fields.filter_map(nanos).fold(0.0, f64::max);
        self.count += std::mem::take(&mut self.pending);
    }

    pub fn left_out(&mut self, fields: &[Field], line: u64, text: &[u8]) {
        let is_slow_cycle = |field: &Field| {
            nanos(field).is_some_and(|time| time > self.latest && time < FAR_LONGER * self.latest)
                && !Heading::new(&field.label.join(" ")).is_aggregate()
        };
        if fields.iter().any(is_slow_cycle) {
            self.pending += 1;
            self.first.get_or_insert_with(|| format!("line {line}: {}", quoted(text)));
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        let first = self.first.as_ref().filter(|_| self.count > 0)?;
        let text = format!(
            "{} left out, and may be slow cycles ({first}). If they are not, name the cycle's \
             label with --total",
            counted(self.count, "line in other words was", "lines in other words were")
        );
        Some(Doubt::new(Flaw::Unreadable, self.count, text))
    }
}

fn nanos(field: &Field) -> Option<f64> {
    Some(Numbers::new(b' ').float(field.number.as_bytes()).ok()? * field.unit?.nanos())
}
