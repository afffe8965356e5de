//! The values that an integer can take, from which the narrowest lanes for it follow.

use super::Binary;
use crate::Pixel;

/// Bounds, both included. They are wider than values, so that overflow shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub(crate) low: i64,
    pub(crate) high: i64,
}

impl Range {
    pub(crate) const ALL: Self = Self::new(i32::MIN as i64, i32::MAX as i64);
    pub(crate) const TRUTH: Self = Self::new(0, 1);

    pub(crate) const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    /// What such a pixel holds, unless it is a float.
    pub(crate) fn of(pixel: Pixel) -> Option<Self> {
        match pixel {
            Pixel::Mask => Some(Self::TRUTH),
            Pixel::U8 | Pixel::Rgb => Some(Self::new(0, 255)),
            Pixel::U16 => Some(Self::new(0, 65_535)),
            Pixel::I16 => Some(Self::new(-32_768, 32_767)),
            Pixel::I32 => Some(Self::ALL),
            Pixel::F32 => None,
        }
    }

    /// The narrowest type that holds it.
    pub(crate) fn lane(self) -> Pixel {
        let holds = |&lane: &Pixel| Self::of(lane).is_some_and(|range| range.holds(self));
        [Pixel::U8, Pixel::U16, Pixel::I16].into_iter().find(holds).unwrap_or(Pixel::I32)
    }

    pub(crate) fn holds(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub(crate) fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// What is left once values have wrapped around to 32 bits.
    pub(super) fn wrapped(self) -> Self {
        if Self::ALL.holds(self) { self } else { Self::ALL }
    }

    pub(super) fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0), self.high.max(-self.low))
    }

    /// The results of an operator, before they wrap around.
    pub(super) fn after(operator: Binary, a: Self, b: Self) -> Self {
        let corners = |apply: fn(i64, i64) -> i64| {
            let along = |a| Self::new(apply(a, b.low), apply(a, b.low)).with(apply(a, b.high));
            along(a.low).join(along(a.high))
        };
        let is_shift = Self::new(0, 31).holds(b);
        match operator {
            Binary::Add => corners(|a, b| a + b),
            Binary::Sub => corners(|a, b| a - b),
            Binary::Mul => corners(|a, b| a * b),
            Binary::Min => corners(i64::min),
            Binary::Max => corners(i64::max),
            Binary::Excess => corners(|a, b| (a - b).max(0)),
            Binary::Gap => corners(|a, b| a - b).abs(),
            Binary::SumUpTo(top) => {
                Self::new((a.low + b.low).min(top.into()), (a.high + b.high).min(top.into()))
            }
            Binary::Div if b.low > 0 || b.high < 0 => corners(|a, b| a / b),
            Binary::Div => Self::new(-a.abs().high, a.abs().high),
            Binary::Rem => {
                let most = (b.abs().high - 1).max(0);
                Self::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
            }
            Binary::Shl if is_shift => corners(|a, b| a << b),
            Binary::Shr if is_shift => corners(|a, b| a >> b),
            Binary::Shl => Self::ALL,
            Binary::Shr => a.with(0),
            Binary::And if a.low >= 0 || b.low >= 0 => {
                let bound = |range: Self| if range.low >= 0 { range.high } else { i64::MAX };
                Self::new(0, bound(a).min(bound(b)))
            }
            Binary::And | Binary::Or | Binary::Xor => {
                let Self { low, high } = a.join(b);
                let ones = (1 << (64 - high.max(!low).leading_zeros())) - 1;
                Self::new(if low < 0 { !ones } else { 0 }, ones)
            }
            Binary::Less | Binary::Greater | Binary::AtMost | Binary::AtLeast | Binary::Equal => {
                Self::TRUTH
            }
        }
    }

    pub(super) fn with(self, value: i64) -> Self {
        self.join(Self::new(value, value))
    }
}
