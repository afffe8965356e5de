//! Recognises tiles that need no further work.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::Deconvolve;
use crate::image::{Dimensions, Image, Rgb};

/// Whether the amount of `stain` varies by at most `threshold` over the whole tile.
///
/// Smoothing, opening and reconstruction all stay within the range of their input. So in such a
/// tile no pixel stands more than `threshold` above its background, and skipping it loses nothing.
/// Tissue is usually recognised within its first row.
pub fn is_glass(tile: &Image<Rgb>, stain: &Deconvolve, threshold: u8) -> bool {
    dispatch!(Level::new(), simd => varies_little(simd, tile.pixels(), stain, threshold))
}

#[simd]
fn varies_little<S: Simd>(simd: S, colours: &[Rgb], stain: &Deconvolve, threshold: u8) -> bool {
    let mut amounts = [0; 4096];
    let (mut least, mut most) = (u8::MAX, u8::MIN);
    for colours in colours.chunks(amounts.len()) {
        let amounts = &mut amounts[..colours.len()];
        stain.convert(simd, colours, amounts);
        for &amount in &*amounts {
            (least, most) = (least.min(amount), most.max(amount));
        }
        if most - least > threshold {
            return false;
        }
    }
    true
}

/// Whether the amount of `stain` varies by at most `limit` over the pieces of a reduced image.
///
/// Amounts below zero count, since on tinted glass an object that is averaged with its
/// surroundings may stay below zero. It takes no more pieces than it needs to tell.
pub fn is_flat(
    mut pieces: impl Iterator<Item = Image<Rgb>>,
    stain: &Deconvolve,
    limit: u8,
) -> bool {
    let (mut least, mut most) = (i16::MAX, i16::MIN);
    pieces.all(|piece| {
        for amount in piece.pixels().iter().map(|&colour| stain.unclamped(colour)) {
            (least, most) = (least.min(amount), most.max(amount));
        }
        most.abs_diff(least) <= limit.into()
    })
}

/// The mean colours of squares of `side` pixels, a row of squares at a time. A side over 16 counts
/// as 16, and the squares at the right and the bottom may be cut short.
pub fn shrunk_rows(image: &Image<Rgb>, side: usize) -> impl Iterator<Item = Image<Rgb>> {
    // Sums then fit in 16 bits.
    let (side, width) = (side.clamp(1, 16), image.width());
    let mut columns = vec![[0_u16; 3]; width];
    image.pixels().chunks(side * width).map(move |band| {
        columns.fill([0; 3]);
        for row in band.chunks(width) {
            for (sum, &value) in columns.as_flattened_mut().iter_mut().zip(row.as_flattened()) {
                *sum += u16::from(value);
            }
        }
        let rows = band.len() / width;
        let mean = |square: &[[u16; 3]]| {
            let add = |a: [u16; 3], b: &[u16; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
            let share = 1.0 / (rows * square.len()) as f32;
            square.iter().fold([0; 3], add).map(|sum| (f32::from(sum) * share + 0.5) as u8)
        };
        let mut means = Image::for_overwrite(Dimensions::new(width.div_ceil(side), 1));
        for (pixel, square) in means.pixels_mut().iter_mut().zip(columns.chunks(side)) {
            *pixel = mean(square);
        }
        means
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn one_stained_pixel_anywhere_keeps_a_tile() {
        let stain = Deconvolve::new(Deconvolve::HAEMATOXYLIN, Deconvolve::EOSIN).unwrap();
        let mut random = seeded(1);
        let glass = Image::from_fn(Dimensions::new(131, 67), |_, _| {
            [(); 3].map(|()| random.random_range(232..248))
        });
        assert!(is_glass(&glass, &stain, 20));
        for position in [0, 4095, 4096, 131 * 67 - 1] {
            let mut tile = glass.clone();
            tile.pixels_mut()[position] = [170, 160, 200];
            let amounts = stain.apply(&tile);
            let amounts = amounts.pixels().iter();
            let range = amounts.clone().max().unwrap() - amounts.min().unwrap();
            assert!(range > 20 && !is_glass(&tile, &stain, range - 1));
            assert!(is_glass(&tile, &stain, range));
        }
    }
}
