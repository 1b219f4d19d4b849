//! Turns rows of named cells into cycles, whatever their layout: durations or instants.
//!
//! The first rows are surveyed to learn what each column holds. The layout follows from that and
//! from the user's options, or the log is refused with the options that would settle it.

mod choice;
mod coarse_clock;
mod column;
mod durations;
mod frames;
mod instant_columns;
mod instants;
mod left_out;
mod level;
mod loops;
mod quantity;
mod restarts;
mod rows;
mod stages;
mod survey;
mod timeline;

pub use self::durations::open as open_durations;
pub use self::instant_columns::InstantColumns;
pub use self::instants::open as open_instants;
