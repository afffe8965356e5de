//! The operators, and what each does to single values. Both back ends must agree with this.
//!
//! Processors differ in the bits of a NaN, and in which zero `min` and `max` pick. Neither may show:
//! 0.0 is added to divisors and outputs, which makes a zero positive, and outputs have one NaN.

use std::hash::{Hash, Hasher};

/// The bits of every NaN in an output.
pub(crate) const NAN_BITS: u32 = 0x7FC0_0000;

/// A value of a formula.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer.
    Int(i32),
    /// A float.
    Float(f32),
}

impl Number {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Int(value) => value.cast_unsigned(),
            Self::Float(value) => value.to_bits(),
        }
    }
}

/// Numbers are equal if their types and bits are.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && self.bits() == other.bits()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

impl From<i32> for Number {
    fn from(value: i32) -> Self {
        Self::Int(value)
    }
}

impl From<f32> for Number {
    fn from(value: f32) -> Self {
        Self::Float(value)
    }
}

impl From<bool> for Number {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Abs,
    ToFloat,
    ToInt,
    Floor,
    Round,
    Sqrt,
    /// The same bits as another type. Users have neither, since they would show the sign of a zero.
    ToBits,
    FromBits,
}

impl Unary {
    pub(crate) fn apply(self, operand: Number) -> Number {
        match (self, operand) {
            (Self::Abs, Number::Int(a)) => a.wrapping_abs().into(),
            (Self::ToFloat, Number::Int(a)) => (a as f32).into(),
            (Self::Abs, Number::Float(a)) => a.abs().into(),
            (Self::ToInt, Number::Float(a)) => (a as i32).into(),
            (Self::Floor, Number::Float(a)) => a.floor().into(),
            (Self::Round, Number::Float(a)) => a.round_ties_even().into(),
            (Self::Sqrt, Number::Float(a)) => a.sqrt().into(),
            (Self::ToBits, Number::Float(a)) => a.to_bits().cast_signed().into(),
            (Self::FromBits, Number::Int(a)) => f32::from_bits(a.cast_unsigned()).into(),
            _ => unreachable!("the graph converts operands first"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    /// `max(a - b, 0)`, which needs no wider lanes than its operands.
    Excess,
    /// `abs(a - b)`, likewise.
    Gap,
    /// `min(a + b, top)`, likewise. The top is that of `u8` or `u16`, and both operands are of that type.
    SumUpTo(u16),
}

impl Binary {
    #[inline]
    pub(crate) fn apply(self, a: Number, b: Number) -> Number {
        match (a, b) {
            (Number::Int(a), Number::Int(b)) => Number::Int(match self {
                Self::Add => a.wrapping_add(b),
                Self::Sub => a.wrapping_sub(b),
                Self::Mul => a.wrapping_mul(b),
                Self::Div | Self::Rem if b == 0 => 0,
                Self::Div => a.wrapping_div(b),
                Self::Rem => a.wrapping_rem(b),
                Self::Min => a.min(b),
                Self::Max => a.max(b),
                Self::And => a & b,
                Self::Or => a | b,
                Self::Xor => a ^ b,
                Self::Shl => a << (b & 31),
                Self::Shr => a >> (b & 31),
                Self::Excess => a.max(b).wrapping_sub(b),
                Self::Gap => a.abs_diff(b).cast_signed(),
                Self::SumUpTo(top) => (a + b).min(top.into()),
                _ => self.compare(a, b).into(),
            }),
            (Number::Float(a), Number::Float(b)) => match self {
                Self::Add => (a + b).into(),
                Self::Sub => (a - b).into(),
                Self::Mul => (a * b).into(),
                Self::Div => (a / (b + 0.0)).into(),
                Self::Min => a.min(b).into(),
                Self::Max => a.max(b).into(),
                _ => self.compare(a, b).into(),
            },
            _ => unreachable!("the graph converts operands first"),
        }
    }

    fn compare<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Less => a < b,
            Self::Greater => a > b,
            Self::AtMost => a <= b,
            Self::AtLeast => a >= b,
            Self::Equal => a == b,
            _ => unreachable!("{self:?} takes integers"),
        }
    }

    pub(crate) fn compares(self) -> bool {
        matches!(self, Self::Less | Self::Greater | Self::AtMost | Self::AtLeast | Self::Equal)
    }

    /// The operator that gives the same result with the operands exchanged.
    pub(crate) fn swapped(self) -> Option<Self> {
        match self {
            Self::Sub | Self::Div | Self::Rem | Self::Shl | Self::Shr | Self::Excess => None,
            Self::Less => Some(Self::Greater),
            Self::Greater => Some(Self::Less),
            Self::AtMost => Some(Self::AtLeast),
            Self::AtLeast => Some(Self::AtMost),
            _ => Some(self),
        }
    }
}
