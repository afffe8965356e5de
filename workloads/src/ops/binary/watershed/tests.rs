use std::cmp::Reverse;
use std::collections::HashSet;

use rand::RngExt;

use super::*;
use crate::image::Dimensions;
use crate::mask::Mask;
use crate::ops::binary::DistanceTransform;
use crate::testing::grey::simd_levels;
use crate::testing::masks::{self, within};
use crate::testing::{oracle, seeded};

/// The pixels that `start` reaches by 8-connected steps onto members, up to just past `most`.
fn flood(
    size: Dimensions,
    start: usize,
    most: usize,
    is_member: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let (mut found, mut done) = (vec![start], 0);
    while done < found.len() && found.len() <= most {
        for pixel in around(size, found[done]) {
            if is_member(pixel) && !found.contains(&pixel) {
                found.push(pixel);
            }
        }
        done += 1;
    }
    found
}

fn around(size: Dimensions, pixel: usize) -> impl Iterator<Item = usize> {
    within(size, pixel % size.width, pixel / size.width, 1).map(move |(x, y)| y * size.width + x)
}

/// The definition, word for word.
fn plain_watershed(heights: &Image<u16>, limits: Watershed) -> Vec<u32> {
    let (size, pixels) = (heights.dimensions(), heights.pixels());
    let rank = |&pixel: &usize| (pixels[pixel], Reverse(pixel));
    let mut parents: Vec<_> = (0..pixels.len() as u32).collect();
    for pixel in (0..pixels.len()).filter(|&pixel| pixels[pixel] > 0) {
        let is_higher = |other: usize| rank(&other) > rank(&pixel);
        let is_near_and_low = |&other: &usize| {
            let across = (other % size.width).abs_diff(pixel % size.width);
            let down = (other / size.width).abs_diff(pixel / size.width);
            across.max(down) <= usize::from(limits.summit_radius)
                && pixels[other] - pixels[pixel] <= limits.depth
        };
        let higher: Vec<_> = around(size, pixel).filter(|&other| is_higher(other)).collect();
        let Some(highest) = higher.iter().copied().max_by_key(rank) else { continue };
        let mut joined = vec![highest];
        if flood(size, highest, 8, |other| higher.contains(&other)).len() < higher.len() {
            let (minor, major): (Vec<_>, Vec<_>) = higher.iter().partition(|&&neighbour| {
                let is_member = |other| is_higher(other) && is_near_and_low(&other);
                let part = flood(size, neighbour, Watershed::MOST_SUMMIT_PIXELS, is_member);
                let rim = part.iter().flat_map(|&member| around(size, member));
                part.len() <= Watershed::MOST_SUMMIT_PIXELS
                    && rim.filter(|&other| is_higher(other)).all(is_member)
            });
            joined.extend(minor.into_iter().chain(major.into_iter().max_by_key(rank)));
        }
        for other in joined {
            let [own, other] = [pixel, other].map(|member| find_root(&mut parents, member));
            parents[own] = other as u32;
        }
    }
    let number = |pixel| (find_root(&mut parents, pixel) as u32 + 1) * u32::from(pixels[pixel] > 0);
    masks::by_first_pixel(&(0..pixels.len()).map(number).collect::<Vec<_>>())
}

fn split(mask: &Mask) -> Image<u32> {
    let squares = DistanceTransform::new(32).unwrap().apply(mask);
    Watershed::new(0.6, 12).unwrap().apply(&SmoothDistance::new(1.0).unwrap().apply(&squares))
}

fn count(labels: &Image<u32>) -> usize {
    labels.pixels().iter().filter(|&&label| label != 0).collect::<HashSet<_>>().len()
}

#[test]
fn matches_the_definition() {
    for heights in masks::reliefs() {
        for (depth, summit_radius) in [(0, 128), (1, 1), (77, 12), (20_000, 7), (20_000, 16)] {
            let limits = Watershed { depth, summit_radius };
            let expected = plain_watershed(&heights, limits);
            for level in simd_levels() {
                assert_eq!(
                    dispatch!(level, simd => divide(simd, &heights, limits)).pixels(),
                    expected
                );
            }
        }
    }
}

#[test]
fn a_thin_ridge_is_minor_if_it_ends_within_the_radius_on_either_side_of_the_window() {
    let size = Dimensions::new(50, 50);
    for (length, summit_radius) in (12..=18).flat_map(|n| (12..=18).map(move |r| (n, r))) {
        for [dx, dy] in [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1], [1, -1], [-1, 1]] {
            // A saddle at the centre, between a high peak and a ridge that rises away from it.
            let mut heights = Image::zeroed(size);
            for step in -1..=length {
                let [x, y] = [dx, dy].map(|delta| (25 + delta * step) as usize);
                heights.row_mut(y)[x] = if step < 0 { 999 } else { 1 + step as u16 };
            }
            let labels = Watershed { depth: 50, summit_radius }.apply(&heights);
            assert_eq!(count(&labels), if length <= i32::from(summit_radius) { 1 } else { 2 });
        }
    }
}

#[test]
fn keeps_apart_the_deep_maxima_that_scikit_image_finds() {
    let reliefs = masks::reliefs();
    // The background is sunk so that even the lowest clump has a maximum.
    let lambda = "lambda image: ndimage.label(skimage.morphology.local_maxima(\
        skimage.morphology.reconstruction(\
            (sunk := np.pad(np.where(image, image, -99.0), 1, constant_values=-99)) - 77, sunk)\
        )[1:-1, 1:-1] & (image > 0), np.ones((3, 3)))[0]";
    let mut with_no_broad_summit = 0;
    for (heights, maxima) in reliefs.iter().zip(oracle::<_, u32>(lambda, &reliefs)) {
        let labels = Watershed { depth: 77, summit_radius: 128 }.apply(heights);
        let pairs = maxima.iter().zip(labels.pixels()).filter(|(maximum, _)| **maximum != 0);
        let pairs: HashSet<_> = pairs.collect();
        let holders: HashSet<_> = pairs.iter().map(|(_, label)| label).collect();
        let expected = *maxima.iter().max().unwrap() as usize;
        // A maximum that is too broad to be minor may be divided, but none are ever merged.
        assert!(holders.len() == pairs.len() && pairs.len() >= expected);
        with_no_broad_summit += usize::from(count(&labels) == expected);
    }
    assert!(with_no_broad_summit > reliefs.len() * 3 / 4, "{with_no_broad_summit}");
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
fn heights_beyond_the_reach_cannot_change_an_object() {
    let (size, mut random) = (Dimensions::new(40, 40), seeded(1));
    for (top, radius) in [(2, 1), (3, 2), (4, 3), (9, 2)].repeat(20) {
        let watershed = Watershed { depth: top / 2, summit_radius: radius };
        let heights = Image::from_fn(size, |_, _| random.random_range(0..=top));
        let object_in = |heights: &Image<u16>| {
            let labels = watershed.apply(heights);
            let centre = labels.get(20, 20);
            Mask::from_fn(size, |x, y| centre != 0 && labels.get(x, y) == centre)
        };
        let object = object_in(&heights);
        let changed = Image::from_fn(size, |x, y| {
            let is_near = within(size, x, y, watershed.reach()).any(|(u, v)| object.get(u, v));
            let is_kept = is_near || (x, y) == (20, 20);
            if is_kept { heights.get(x, y) } else { random.random_range(0..=top) }
        });
        assert_eq!(object_in(&changed), object);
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
        assert!(Watershed::new(depth, 12).is_err());
    }
}
