//! A kernel or a function whose time in a usual cycle has changed.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::model::Nanos;
use crate::model::text::printable;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PartChange {
    pub kind: PartKind,
    pub name: String,
    /// Absent where it is not among that run's costliest.
    #[serde(rename = "a_ns")]
    pub a: Option<Nanos>,
    #[serde(rename = "b_ns")]
    pub b: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum PartKind {
    Kernel,
    Function,
}

/// A whole sentence.
impl Display for PartChange {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "The {} `{}` ", self.kind, printable(&self.name))?;
        let [a, b] = [self.a, self.b].map(|time| time.map(|time| time.with_digits(2)));
        match (a, b) {
            (Some(a), Some(b)) => {
                let how = if self.b > self.a { "slower" } else { "faster" };
                write!(f, "got {how}: {a} of a usual cycle in A, and {b} in B.")
            }
            (a, b) => {
                let (run, time) = if a.is_some() { ("A", a) } else { ("B", b) };
                write!(
                    f,
                    "takes a noticeable time only in {run}: {} of a usual cycle.",
                    time.unwrap_or_default()
                )
            }
        }
    }
}
