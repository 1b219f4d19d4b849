//! Groups of flags that several commands share.

mod filter;
mod format;
mod judging;
mod knobs;
mod log;
mod outputs;
mod record;
mod source;
mod tegrastats;

pub use filter::FilterFlags;
pub use format::{FormatFlags, PageFile};
pub use judging::{JudgingFlags, StallFlags};
pub use knobs::{KnobFlags, within};
pub use log::LogFlags;
pub use outputs::OutputFlags;
pub use record::RecordFlags;
pub use source::SourceFlags;
pub use tegrastats::TegrastatsFlag;

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::model::Nanos;

/// Parses one of an enum's names, and lists them all in help and in errors.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS.iter().copied()).try_map(|name| name.parse::<T>())
}

pub fn positive_time(text: &str) -> Result<Nanos, String> {
    match text.parse()? {
        Nanos::ZERO => Err("give a time above zero, such as 500us or 10s".to_owned()),
        time => Ok(time),
    }
}
