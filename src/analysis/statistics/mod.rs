//! The arithmetic and the bounded memory that the rest of analysis shares.

mod chance;
mod distribution;
mod order;

pub use self::chance::{divergence, is_more_frequent, leads};
pub use self::distribution::Distribution;
pub use self::order::{partition_near, percentile};
pub use crate::model::push_bounded;
pub use crate::model::quantiles::{median, quantile, quantiles};
