//! The report of a run as blocks: the short form, the full one, the page and the dashboard's summary.
//!
//! `short`, `full`, `page` and `summary` choose and order the sections. Each of the other files
//! holds the sentences of one section.

mod answer;
mod chart;
mod findings;
mod full;
mod loops;
mod overview;
mod page;
mod pictures;
mod program;
mod room;
mod setup;
mod short;
mod stalls;
mod summary;
mod tegrastats;
#[cfg(test)]
mod tests;
mod timing;

pub use self::full::full;
pub use self::page::{MOST_CHARTED, page, page_body, runs_on_one_scale};
pub use self::pictures::Charted;
pub use self::room::{MOST_LINES, first_that_fits};
pub use self::short::short;
pub use self::summary::{Emphasis, summary};
