//! A duration that the columns of a row give.

use super::column::{Column, median};
use crate::model::Nanos;

/// The numbers are the indices of columns.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantity {
    /// One column of durations, or several added up.
    Sum(Vec<usize>),
    /// From one instant to another.
    Between(usize, usize),
    /// From the previous row's instant to this row's.
    Interval(usize),
}

impl Quantity {
    pub fn column(index: usize) -> Self {
        Self::Sum(vec![index])
    }

    pub fn columns(&self) -> Vec<usize> {
        match *self {
            Self::Sum(ref parts) => parts.clone(),
            Self::Between(from, to) => vec![from, to],
            Self::Interval(clock) => vec![clock],
        }
    }

    /// `row` and `previous` have a value for each column.
    #[inline]
    pub fn read(&self, row: &[Option<Nanos>], previous: &[Option<Nanos>]) -> Option<Nanos> {
        match *self {
            // A negative part makes the whole as impossible as itself.
            Self::Sum(ref parts) => parts.iter().try_fold(Nanos::ZERO, |sum, &part| {
                let least = sum.min(row[part]?);
                Some(if least < Nanos::ZERO { least } else { sum + row[part]? })
            }),
            Self::Between(from, to) => Some(row[to]? - row[from]?),
            Self::Interval(clock) => Some(row[clock]? - previous[clock]?),
        }
    }

    /// Its value in each surveyed row, in nanoseconds.
    pub fn values(&self, columns: &[Column]) -> Vec<Option<f64>> {
        let parts: Vec<_> = self.columns().iter().map(|&part| columns[part].nanos()).collect();
        let value = |row: usize| match self {
            Self::Sum(_) => parts.iter().map(|part| part[row]).sum(),
            Self::Between(..) => Some(parts[1][row]? - parts[0][row]?),
            Self::Interval(_) => Some(parts[0][row]? - parts[0][row.checked_sub(1)?]?),
        };
        (0..parts[0].len()).map(value).collect()
    }

    pub fn median(&self, columns: &[Column]) -> f64 {
        median(self.values(columns).into_iter().flatten()).unwrap_or(0.0)
    }

    /// As `--total` takes it.
    pub fn option(&self, columns: &[Column]) -> String {
        let name = |&index: &usize| columns[index].name.as_str();
        match self {
            Self::Between(from, to) => format!("{}-{}", name(to), name(from)),
            _ => self.columns().iter().map(name).collect::<Vec<_>>().join("+"),
        }
    }

    pub fn describe(&self, columns: &[Column]) -> String {
        match *self {
            Self::Sum(_) => format!("`{}`", self.option(columns)),
            Self::Between(from, to) => {
                format!("`{}` to `{}`", columns[from].name, columns[to].name)
            }
            Self::Interval(clock) => format!("one `{}` to the next", columns[clock].name),
        }
    }
}
