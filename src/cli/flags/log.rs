//! Flags that say how to read a loop's own log.

use super::positive_time;
use crate::model::{LogOptions, Nanos, TimeUnit};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a log")]
pub struct LogFlags {
    /// The loop's schedule, such as 10ms: it places a log without times, and holds others to it
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    period: Option<Nanos>,
    /// The column with each cycle's time, by name or number; also A+B+C, or END-START
    #[arg(long, value_name = "COLUMN")]
    total: Option<String>,
    /// The column that says when each cycle ran
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// ns, us, ms or s, for columns whose headings give no unit or a wrong one
    #[arg(long, value_parser = str::parse::<TimeUnit>)]
    unit: Option<TimeUnit>,
    /// The column that tells several loops apart, such as cameras; none reads all rows as one
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
}

impl LogFlags {
    pub fn options(&self) -> LogOptions {
        let Self { period, unit, .. } = *self;
        let [total, time, by] = [&self.total, &self.time, &self.by].map(Option::clone);
        LogOptions { period, total, time, unit, by }
    }
}
