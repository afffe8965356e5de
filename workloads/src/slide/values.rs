//! The samples of an image of one channel, as whole numbers.

use super::Cause;
use super::samples::Depth;

/// What the bits of a sample mean. Whichever it is, the value must fit a `u32`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Number {
    Unsigned,
    /// As NumPy's usual integers are.
    Signed,
    /// As ImageJ's 32-bit images are.
    Float,
}

impl Number {
    /// Fills a row from its stored samples, which may be `differenced` from left to right.
    pub(super) fn decode(
        self,
        stored: &[u8],
        depth: Depth,
        differenced: bool,
        row: &mut [u32],
    ) -> Result<(), Cause> {
        let decode = match depth.bytes {
            1 => Self::decode_wide::<1>,
            2 => Self::decode_wide::<2>,
            4 => Self::decode_wide::<4>,
            _ => Self::decode_wide::<8>,
        };
        let all_fit = decode(self, stored, depth.big_endian, differenced, row);
        all_fit.then_some(()).ok_or_else(|| {
            Cause::Values(format!("a pixel is not a whole number from 0 to {}", u32::MAX))
        })
    }

    fn decode_wide<const N: usize>(
        self,
        stored: &[u8],
        big_endian: bool,
        differenced: bool,
        row: &mut [u32],
    ) -> bool {
        let used_bits = u64::MAX >> (64 - 8 * N);
        let (mut bits, mut any_bits) = (0, 0);
        for (value, sample) in row.iter_mut().zip(stored.as_chunks::<N>().0) {
            let mut bytes = [0; 8];
            bytes[..N].copy_from_slice(sample);
            let sample = match big_endian {
                true => u64::from_be_bytes(bytes) >> (64 - 8 * N),
                false => u64::from_le_bytes(bytes),
            };
            bits = if differenced { sample.wrapping_add(bits) & used_bits } else { sample };
            any_bits |= bits;
            *value = bits as u32;
        }
        match self {
            Self::Unsigned => any_bits >> 32 == 0,
            Self::Signed => any_bits >> (8 * N - 1).min(32) == 0,
            Self::Float => row.iter_mut().all(|value| {
                let float = f32::from_bits(*value);
                *value = float as u32;
                f64::from(*value) == f64::from(float)
            }),
        }
    }
}
