//! Recognises tiles that need no further work.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::Deconvolve;
use crate::image::{Image, Rect, Rgb};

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

/// Whether all that stands out by about `threshold` in `stain` is specks, as on real glass.
///
/// That holds if each square of 2 x 2 cells, of `side` pixels each, has under three quarters of a
/// cell's worth of pixels that stand out by three quarters of the threshold. A compact object of
/// two cells' area has well over that in one square, wherever it lies. They must also not stretch as
/// far as such an object is wide, since a thin rim becomes one when its hole is filled.
pub fn has_only_specks(tile: &Image<Rgb>, stain: &Deconvolve, threshold: u8, side: u8) -> bool {
    let side = usize::from(side.max(1));
    dispatch!(Level::new(), simd => counts_are_small(simd, tile, stain, threshold, side))
}

#[simd]
fn counts_are_small<S: Simd>(
    simd: S,
    tile: &Image<Rgb>,
    stain: &Deconvolve,
    threshold: u8,
    side: usize,
) -> bool {
    let width = tile.width();
    let (mut amounts, mut columns) = (vec![0; width], vec![0_u8; width]);
    // The least amount is guessed from the first row, so that tissue is refused without a full pass.
    stain.convert(simd, tile.row(0), &mut amounts);
    let floor = amounts.iter().min().map_or(0, |least| least.saturating_sub(threshold / 4));
    let level = floor.saturating_add(threshold - threshold.div_ceil(4));
    // Each count covers two cells side by side, in the band above.
    let mut above = vec![0; width.div_ceil(side)];
    for (band, top) in tile.pixels().chunks(side * width).zip((0_usize..).step_by(side)) {
        let (mut least, mut most) = (u8::MAX, u8::MIN);
        columns.fill(0);
        for colours in band.chunks(width) {
            stain.convert(simd, colours, &mut amounts);
            for (count, &amount) in columns.iter_mut().zip(&amounts) {
                *count += u8::from(amount > level);
                (least, most) = (least.min(amount), most.max(amount));
            }
        }
        if least < floor {
            return false;
        } else if most <= level {
            above.fill(0);
            continue;
        }
        for (x, above) in (0..).step_by(side).zip(&mut above) {
            let count = columns[x..width.min(x + 2 * side)].iter().map(|&n| usize::from(n)).sum();
            let total = std::mem::replace(above, count) + count;
            // A line that long crosses some square, and then shows its length in the cells around.
            let around = || {
                let (x, y) = (x.saturating_sub(side), top.saturating_sub(2 * side));
                let (wide, high) = (width - x, tile.height() - y);
                Rect { x, y, width: wide.min(4 * side), height: high.min(4 * side) }
            };
            if 4 * total >= 3 * side * side
                || total >= side && 3 * extent(tile, around(), stain, level) >= 4 * side
            {
                return false;
            }
        }
    }
    true
}

/// The most consecutive rows, or columns if more, that have a pixel of `area` above `level`.
/// No connected line stretches farther.
fn extent(tile: &Image<Rgb>, area: Rect, stain: &Deconvolve, level: u8) -> usize {
    let stands_out = |x, y| stain.unclamped(tile.get(x, y)) > level.into();
    let (xs, ys) = (area.x..area.right(), area.y..area.bottom());
    let rows = ys.clone().map(|y| xs.clone().any(|x| stands_out(x, y)));
    let columns = xs.clone().map(|x| ys.clone().any(|y| stands_out(x, y)));
    let stretches = rows.chain([false]).chain(columns).scan(0, |length, marked| {
        *length = if marked { *length + 1 } else { 0 };
        Some(*length)
    });
    stretches.max().unwrap_or(0)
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

    #[test]
    fn a_thin_rim_is_no_speck() {
        let stain = Deconvolve::new(Deconvolve::HAEMATOXYLIN, Deconvolve::EOSIN).unwrap();
        for (radius, centre) in [6.0, 18.0].into_iter().flat_map(|r| (24..32).map(move |c| (r, c)))
        {
            let tile = Image::from_fn(Dimensions::new(60, 60), |x, y| {
                let distance = (x.abs_diff(centre) as f64).hypot(y.abs_diff(centre) as f64);
                if (distance - radius).abs() < 0.6 { [60, 50, 120] } else { [243; 3] }
            });
            assert!(!has_only_specks(&tile, &stain, 20, 8), "{radius} at {centre}");
        }
    }

    #[test]
    fn a_dark_speck_passes_for_glass_and_the_least_object_never_does() {
        let stain = Deconvolve::new(Deconvolve::HAEMATOXYLIN, Deconvolve::EOSIN).unwrap();
        let (glass, faint, dark) = ([243; 3], [200, 198, 223], [60, 50, 120]);
        let threshold = (stain.unclamped(faint) - stain.unclamped(glass) - 1) as u8;
        let with_patch = |left, top, (width, height), colour| {
            let tile = Image::from_fn(Dimensions::new(19, 19), |x, y| {
                let inside = (left..left + width).contains(&x) && (top..top + height).contains(&y);
                if inside { colour } else { glass }
            });
            has_only_specks(&tile, &stain, threshold, 4)
        };
        for (left, top) in (0..12).flat_map(|left| (0..12).map(move |top| (left, top))) {
            assert!(with_patch(left, top, (3, 3), dark));
            for shape in [(5, 6), (4, 8), (8, 4)] {
                assert!(!with_patch(left, top, shape, faint), "{shape:?} at {left}, {top}");
            }
        }
    }
}
