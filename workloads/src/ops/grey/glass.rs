//! Recognises tiles that need no further work.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::Deconvolve;
use crate::image::{Image, Rgb};

/// Whether the amount of `stain` varies by at most `threshold` over the whole tile.
///
/// Smoothing, opening and reconstruction all stay within the range of their input. So in such a
/// tile no pixel stands more than `threshold` above its background, and skipping it loses nothing.
/// Tissue is usually recognised within its first row.
pub fn is_glass(tile: &Image<Rgb>, stain: &Deconvolve, threshold: u8) -> bool {
    dispatch!(Level::new(), simd => is_flat(simd, tile.pixels(), stain, threshold))
}

#[simd]
fn is_flat<S: Simd>(simd: S, colours: &[Rgb], stain: &Deconvolve, threshold: u8) -> bool {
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

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::image::Dimensions;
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
