//! Binary images, a bit a pixel.

pub use hetra_formula::Mask;

/// The positions of a word's set bits, from the lowest.
#[inline(always)]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = std::num::NonZero::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(bit as usize)
    })
}

/// [`list_ones`] writes this many entries whether their bits exist or not, which costs less than a
/// branch that cannot be predicted.
pub(crate) const GUESSED_ONES: usize = 6;

/// Starts `list` with an `entry` for the position of each set bit, and returns their number.
#[inline(always)]
pub(crate) fn list_ones<T>(mut word: u64, list: &mut [T], entry: impl Fn(u32) -> T) -> usize {
    let count = word.count_ones() as usize;
    let mut store = |slot: &mut T| {
        *slot = entry(word.trailing_zeros());
        word &= word.wrapping_sub(1);
    };
    list[..GUESSED_ONES].iter_mut().for_each(&mut store);
    if count > GUESSED_ONES {
        list[GUESSED_ONES..count].iter_mut().for_each(store);
    }
    count
}
