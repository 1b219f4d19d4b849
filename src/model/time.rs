//! Durations and instants, both in whole nanoseconds.
//!
//! Arithmetic saturates, so that no value read from a file can overflow.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A length of time.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Nanos(pub i64);

/// An instant, counted from the start of the run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Moment(pub i64);

impl Nanos {
    pub const ZERO: Self = Self(0);

    pub const fn micros(count: i64) -> Self {
        Self(count.saturating_mul(1_000))
    }

    pub const fn millis(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }

    pub const fn secs(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000_000))
    }

    pub fn from_f64(nanos: f64) -> Self {
        Self(nanos.round() as i64)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn as_secs_f64(self) -> f64 {
        self.as_f64() / 1e9
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::from_f64(self.as_f64() * factor)
    }

    /// A negative length becomes zero.
    pub fn to_duration(self) -> Duration {
        Duration::from_nanos(self.0.max(0).unsigned_abs())
    }

    /// Like `Display`, without the trailing zeros that only a measured time needs: "50 µs".
    pub fn chosen(self) -> String {
        self.to_string().replace(".00 ", " ").replace(".0 ", " ")
    }

    /// Like `Display`, with a chosen number of significant digits: four give "100.0 ms".
    pub fn with_digits(self, digits: usize) -> String {
        if self.0.unsigned_abs() < 1_000 {
            return format!("{} ns", self.0);
        }
        // Rounding comes first, so that 999.7 µs reads "1.00 ms" and not "1000 µs".
        let rounded = format!("{:.*e}", digits.max(3) - 1, self.as_f64());
        let rounded: f64 = rounded.parse().unwrap_or(self.as_f64());
        let (scale, unit) = match rounded.abs() {
            size if size < 1e6 => (1e3, "µs"),
            size if size < 1e9 => (1e6, "ms"),
            _ => (1e9, "s"),
        };
        let value = rounded / scale;
        let whole_digits = (value.abs().max(1.0) as u64).ilog10() as usize + 1;
        format!("{value:.*} {unit}", digits.saturating_sub(whole_digits))
    }
}

impl Moment {
    pub const START: Self = Self(0);

    pub fn since_start(self) -> Nanos {
        Nanos(self.0)
    }
}

/// Three significant digits and a unit: "6.12 µs". Width and alignment apply.
impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.with_digits(3))
    }
}

impl FromStr for Nanos {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice =
            || "give a number and a unit (ns, us, ms, s, m or h), such as 500us".to_owned();
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let number: f64 = number.trim().parse().map_err(|_| advice())?;
        let scale = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" | "min" => 60e9,
            "h" => 3_600e9,
            "" if number == 0.0 => 1.0,
            _ => return Err(advice()),
        };
        match number * scale {
            nanos if nanos < 0.0 => Err("a time cannot be negative".to_owned()),
            nanos if nanos > 1e18 => Err("a time can be 30 years at most".to_owned()),
            nanos => Ok(Self::from_f64(nanos)),
        }
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
    }
}

macro_rules! saturating {
    ($left:ty, $trait:ident, $method:ident, $right:ty => $out:ident, $op:ident) => {
        impl $trait<$right> for $left {
            type Output = $out;

            #[inline]
            fn $method(self, other: $right) -> $out {
                $out(self.0.$op(other.0))
            }
        }
    };
}

saturating!(Nanos, Add, add, Nanos => Nanos, saturating_add);
saturating!(Nanos, Sub, sub, Nanos => Nanos, saturating_sub);
saturating!(Moment, Add, add, Nanos => Moment, saturating_add);
saturating!(Moment, Sub, sub, Nanos => Moment, saturating_sub);
saturating!(Moment, Sub, sub, Moment => Nanos, saturating_sub);

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl AddAssign<Nanos> for Moment {
    fn add_assign(&mut self, other: Nanos) {
        *self = *self + other;
    }
}

impl Mul<i64> for Nanos {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<i64> for Nanos {
    type Output = Self;

    fn div(self, divisor: i64) -> Self {
        Self(self.0.saturating_div(divisor))
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(lengths: I) -> Self {
        lengths.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_three_digits_and_carries_into_the_next_unit() {
        let cases = [
            (999, "999 ns"),
            (6_124, "6.12 µs"),
            (9_996, "10.0 µs"),
            (999_700, "1.00 ms"),
            (100_000_000, "100 ms"),
            (-2_500, "-2.50 µs"),
            (4_200_000_000, "4.20 s"),
        ];
        for (nanos, text) in cases {
            assert_eq!(Nanos(nanos).to_string(), text);
        }
        assert_eq!(Nanos(99_998_000).with_digits(4), "100.0 ms");
        assert_eq!(Nanos(1_040_000).with_digits(2), "1.0 ms");
    }

    #[test]
    fn parses_units_and_refuses_the_rest() {
        assert_eq!("1.5ms".parse(), Ok(Nanos(1_500_000)));
        assert_eq!("500 µs".parse(), Ok(Nanos::micros(500)));
        assert_eq!("8h".parse(), Ok(Nanos::secs(28_800)));
        assert_eq!("0".parse(), Ok(Nanos::ZERO));
        for bad in ["10", "", "ms", "-1s", "NaNs", "inf", "1e3s", "99999999h"] {
            assert!(bad.parse::<Nanos>().is_err(), "{bad}");
        }
    }
}
