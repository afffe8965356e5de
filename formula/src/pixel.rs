//! How pixels are stored, and what lies beyond an image's edges.

use std::fmt;
use std::str::FromStr;

use bytemuck::Pod;
use hetra::DataType;

use crate::Rgb;

/// How an input or output stores its pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pixel {
    /// A [`Mask`](crate::Mask), read as 0 or 1.
    Mask,
    /// An `Image<u8>`.
    U8,
    /// An `Image<u16>`.
    U16,
    /// An `Image<i16>`.
    I16,
    /// An `Image<i32>`.
    I32,
    /// An `Image<f32>`.
    F32,
    /// An `Image<Rgb>`, which a formula can read but not write.
    Rgb,
}

/// Evaluates an expression with a name for the type that holds such pixels.
macro_rules! with_raster {
    ($pixel:expr, $name:ident => $body:expr) => {
        with_raster!($pixel, $name, $body, Mask: $crate::Mask, U8: $crate::Image<u8>,
            U16: $crate::Image<u16>, I16: $crate::Image<i16>, I32: $crate::Image<i32>,
            F32: $crate::Image<f32>, Rgb: $crate::Image<$crate::Rgb>)
    };
    ($pixel:expr, $name:ident, $body:expr, $($variant:ident: $type:ty),*) => {
        match $pixel {
            $($crate::Pixel::$variant => {
                type $name = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_raster;

impl Pixel {
    /// The pixels that a task's value of this type holds, if a formula can read it.
    pub fn of(data_type: DataType) -> Option<Self> {
        Self::NAMES.iter().map(|&(pixel, _)| pixel).find(|pixel| pixel.data_type() == data_type)
    }

    /// The type of a task's value that holds such pixels.
    pub fn data_type(self) -> DataType {
        with_raster!(self, R => DataType::of::<R>())
    }

    /// The memory that one pixel takes.
    pub fn bytes(self) -> f64 {
        self.bits() as f64 / 8.0
    }

    pub(crate) fn bits(self) -> usize {
        match self {
            Self::Mask => 1,
            Self::U8 => 8,
            Self::U16 | Self::I16 => 16,
            Self::Rgb => 24,
            Self::I32 | Self::F32 => 32,
        }
    }

    pub(crate) fn row_bytes(self, width: usize) -> usize {
        if self == Self::Mask { width.div_ceil(64) * 8 } else { width * (self.bits() / 8) }
    }
}

/// What a neighbour beyond the image's edge is taken to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Border {
    /// The image reflected about its outermost pixels: `c b | a b c`.
    #[default]
    Mirror,
    /// The nearest pixel: `a a | a b c`.
    Nearest,
    /// Zero: `0 0 | a b c`.
    Zero,
}

impl Border {
    /// The place in `0..len` that stands for `position`, unless that is a zero.
    #[inline]
    pub(crate) fn locate(self, position: isize, len: usize) -> Option<usize> {
        match self {
            _ if (0..len as isize).contains(&position) => Some(position as usize),
            Self::Mirror => {
                let period = (2 * len - 2).max(1);
                let phase = position.unsigned_abs() % period;
                Some(phase.min(period - phase))
            }
            Self::Nearest => Some(if position < 0 { 0 } else { len - 1 }),
            Self::Zero => None,
        }
    }
}

macro_rules! named {
    ($type:ident: $($variant:ident $name:literal),*) => {
        impl $type {
            const NAMES: &[(Self, &str)] = &[$((Self::$variant, $name)),*];
        }

        impl fmt::Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(match self { $(Self::$variant => $name),* })
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::NAMES.iter().find(|(_, name)| *name == text);
                let unknown = || format!("`{text}` is not one of {}", [$($name),*].join(", "));
                found.map(|&(value, _)| value).ok_or_else(unknown)
            }
        }
    };
}

named!(Pixel: Mask "mask", U8 "u8", U16 "u16", I16 "i16", I32 "i32", F32 "f32", Rgb "rgb");
named!(Border: Mirror "mirror", Nearest "nearest", Zero "zero");

/// The element of an image or array that a formula can read.
pub trait Stored: Pod + Send + Sync {
    /// Its name at run time.
    const PIXEL: Pixel;
}

/// A type that an input or output of a [`Builder`](crate::Builder) can have. `bool` is a mask.
pub trait Sample {
    /// What expressions compute it as: `i32`, `f32` or `bool`.
    type Value;
    /// Its name at run time.
    const PIXEL: Pixel;
}

macro_rules! samples {
    ($($type:ty, $pixel:ident, $value:ty);*) => {$(
        impl Stored for $type {
            const PIXEL: Pixel = Pixel::$pixel;
        }

        impl Sample for $type {
            type Value = $value;
            const PIXEL: Pixel = Pixel::$pixel;
        }
    )*};
}

samples!(u8, U8, i32; u16, U16, i32; i16, I16, i32; i32, I32, i32; f32, F32, f32);

impl Stored for Rgb {
    const PIXEL: Pixel = Pixel::Rgb;
}

impl Sample for bool {
    type Value = bool;
    const PIXEL: Pixel = Pixel::Mask;
}
