use std::collections::HashSet;

use super::*;
use crate::image::Dimensions;
use crate::mask::Mask;
use crate::ops::binary::{AreaFilter, DistanceTransform, FillHoles, Opening};
use crate::testing::grey::simd_levels;
use crate::testing::masks::{self, within};
use crate::testing::oracle;

/// The definition, word for word.
fn plain_watershed(heights: &Image<u16>, depth: u16) -> Vec<u32> {
    let (width, pixels) = (heights.width(), heights.pixels());
    let rank = |pixel: usize| (pixels[pixel], Reverse(pixel));
    let mut order: Vec<_> = (0..pixels.len()).filter(|&pixel| pixels[pixel] > 0).collect();
    order.sort_by_key(|&pixel| Reverse(rank(pixel)));
    let mut parents: Vec<_> = (0..pixels.len()).collect();
    let peak = |parents: &[usize], mut pixel: usize| {
        while parents[pixel] != pixel {
            pixel = parents[pixel];
        }
        pixel
    };
    for pixel in order {
        let higher: Vec<_> = within(heights.dimensions(), pixel % width, pixel / width, 1)
            .map(|(x, y)| y * width + x)
            .filter(|&neighbour| rank(neighbour) > rank(pixel))
            .collect();
        if let Some(&highest) = higher.iter().max_by_key(|&&neighbour| rank(neighbour)) {
            parents[pixel] = peak(&parents, highest);
        }
        for neighbour in higher {
            let mut peaks = [peak(&parents, pixel), peak(&parents, neighbour)];
            peaks.sort_by_key(|&peak| rank(peak));
            if pixels[peaks[0]] - pixels[pixel] <= depth {
                parents[peaks[0]] = peaks[1];
            }
        }
    }
    let number = |pixel| if pixels[pixel] == 0 { 0 } else { peak(&parents, pixel) as u32 + 1 };
    masks::by_first_pixel(&(0..pixels.len()).map(number).collect::<Vec<_>>())
}

fn split(mask: &Mask) -> Image<u32> {
    let squares = DistanceTransform::new(32).unwrap().apply(mask);
    Watershed::new(0.6).unwrap().apply(&SmoothDistance::new(1.0).unwrap().apply(&squares))
}

fn count(labels: &Image<u32>) -> usize {
    labels.pixels().iter().filter(|&&label| label != 0).collect::<HashSet<_>>().len()
}

#[test]
fn matches_the_definition() {
    for heights in masks::reliefs() {
        for depth in [0, 1, 77, 20_000] {
            let expected = plain_watershed(&heights, depth);
            for level in simd_levels() {
                assert_eq!(
                    dispatch!(level, simd => divide(simd, &heights, depth)).pixels(),
                    expected
                );
            }
        }
    }
}

#[test]
fn each_object_holds_one_of_the_deep_maxima_that_scikit_image_finds() {
    let reliefs = masks::reliefs();
    // The background is sunk so that even the lowest clump has a maximum.
    let lambda = "lambda image: ndimage.label(skimage.morphology.local_maxima(\
        skimage.morphology.reconstruction(\
            (sunk := np.pad(np.where(image, image, -99.0), 1, constant_values=-99)) - 77, sunk)\
        )[1:-1, 1:-1] & (image > 0), np.ones((3, 3)))[0]";
    for (heights, maxima) in reliefs.iter().zip(oracle::<_, u32>(lambda, &reliefs)) {
        let labels = Watershed { depth: 77 }.apply(heights);
        let pairs = maxima.iter().zip(labels.pixels()).filter(|(maximum, _)| **maximum != 0);
        let pairs: HashSet<_> = pairs.collect();
        let holders: HashSet<_> = pairs.iter().map(|(_, label)| label).collect();
        let expected = *maxima.iter().max().unwrap() as usize;
        assert_eq!([pairs.len(), holders.len(), count(&labels)], [expected; 3]);
    }
}

#[test]
fn splits_overlapping_discs_at_their_waist() {
    let near =
        |x: usize, y: usize, centre| x.abs_diff(centre).pow(2) + y.abs_diff(20).pow(2) <= 200;
    let mask = Mask::from_fn(Dimensions::new(70, 41), |x, y| near(x, y, 20) || near(x, y, 43));
    let labels = split(&mask);
    let expected = Image::from_fn(mask.dimensions(), |x, y| {
        u32::from(mask.get(x, y)) * labels.get(if x < 32 { 20 } else { 43 }, 20)
    });
    assert_eq!((count(&labels), labels), (2, expected));
}

#[test]
fn a_window_divides_its_core_as_the_whole_image_does() {
    const HALO: usize = 64;
    let whole = masks::discs(Dimensions::new(400, 350), 600, 8);
    let core = Dimensions::new(150, 120);
    let core_of = |mask: &Mask, left: usize, top: usize| {
        let opened = Opening::new(2).unwrap().apply(&FillHoles::new(Some(10)).apply(mask));
        let labels = split(&AreaFilter::new(30).apply(&opened));
        let core = Image::from_fn(core, |x, y| labels.get(left + x, top + y));
        assert!(count(&core) > 20);
        masks::by_first_pixel(core.pixels())
    };
    for (left, top) in [(2, 1), (31, 8), (63, 33), (100, 90)] {
        let size = Dimensions::new(core.width + 2 * HALO, core.height + 2 * HALO);
        let window = Mask::from_fn(size, |x, y| whole.get(left + x, top + y));
        assert_eq!(core_of(&window, HALO, HALO), core_of(&whole, left + HALO, top + HALO));
    }
}

#[test]
fn seventy_thousand_objects_get_as_many_labels() {
    let mask = Mask::from_fn(Dimensions::new(1120, 1000), |x, y| x % 4 != 0 && y % 4 != 0);
    assert_eq!(count(&split(&mask)), 70_000);
}

#[test]
fn refuses_a_depth_out_of_range() {
    for depth in [-1.0, 256.0, f64::NAN] {
        assert!(Watershed::new(depth).is_err());
    }
}
