//! Masks and reliefs to test on, and plain versions of what several tests need.

use std::collections::HashMap;

use rand::RngExt;

use super::{odd_sizes, seeded};
use crate::image::{Dimensions, Image};
use crate::mask::Mask;
use crate::ops::binary::{Connectivity, DistanceTransform, SmoothDistance};

/// Random discs, which overlap into clumps.
pub(crate) fn discs(size: Dimensions, count: usize, most_radius: usize) -> Mask {
    let mut random = seeded(size.area() as u64);
    let mut covered = Image::<u8>::zeroed(size);
    for _ in 0..count {
        let (x, y) = (random.random_range(0..size.width), random.random_range(0..size.height));
        let radius = random.random_range(1..=most_radius);
        for (u, v) in within(size, x, y, radius) {
            covered.row_mut(v)[u] |=
                u8::from(u.abs_diff(x).pow(2) + v.abs_diff(y).pow(2) <= radius * radius);
        }
    }
    Mask::from_fn(size, |x, y| covered.get(x, y) == 1)
}

/// One line that winds inwards, with a gap of a pixel between its turns.
fn spiral(size: Dimensions) -> Mask {
    Mask::from_fn(size, |x, y| {
        let ring = x.min(y).min(size.width - 1 - x).min(size.height - 1 - y);
        (ring % 2 == 0) != (x == ring && y == ring + 1)
    })
}

/// Empty, full, chequered, winding, clumped and noisy masks of this size.
pub(crate) fn assorted_of(size: Dimensions) -> Vec<Mask> {
    let mut random = seeded(size.area() as u64);
    let mut masks = vec![
        Mask::empty(size),
        Mask::from_fn(size, |_, _| true),
        Mask::from_fn(size, |x, y| (x + y) % 2 == 0),
        spiral(size),
        discs(size, size.area() / 150, 9),
        discs(size, size.area() / 2000, 40),
    ];
    masks.extend(
        [0.4, 0.6, 0.97].map(|share| Mask::from_fn(size, |_, _| random.random_bool(share))),
    );
    masks
}

/// Assorted masks at each odd size.
pub(crate) fn assorted() -> Vec<Mask> {
    odd_sizes().flat_map(assorted_of).collect()
}

/// Smoothed distances, and noise with many ties and with few, of this size.
pub(crate) fn reliefs_of(size: Dimensions) -> Vec<Image<u16>> {
    let (distance, smooth) =
        (DistanceTransform::new(20).unwrap(), SmoothDistance::new(0.7).unwrap());
    let mut reliefs: Vec<_> =
        assorted_of(size).iter().map(|mask| smooth.apply(&distance.apply(mask))).collect();
    let mut random = seeded(size.area() as u64);
    reliefs.extend(
        [3, 200, u16::MAX].map(|top| Image::from_fn(size, |_, _| random.random_range(0..=top))),
    );
    reliefs
}

/// Reliefs at each odd size.
pub(crate) fn reliefs() -> Vec<Image<u16>> {
    odd_sizes().flat_map(reliefs_of).collect()
}

/// The pixels within `reach` of a pixel along each axis, in row order.
pub(crate) fn within(
    size: Dimensions,
    x: usize,
    y: usize,
    reach: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let around =
        move |centre: usize, end: usize| centre.saturating_sub(reach)..end.min(centre + reach + 1);
    around(y, size.height).flat_map(move |v| around(x, size.width).map(move |u| (u, v)))
}

/// Labels by flooding from each pixel in turn.
pub(crate) fn plain_labels(mask: &Mask, connectivity: Connectivity) -> Image<u32> {
    let size = mask.dimensions();
    let mut labels = Image::zeroed(size);
    for first in 0..size.area() {
        let mut pending = vec![(first % size.width, first / size.width)];
        while let Some((x, y)) = pending.pop() {
            if mask.get(x, y) && labels.get(x, y) == 0 {
                labels.row_mut(y)[x] = first as u32 + 1;
                pending.extend(
                    within(size, x, y, 1)
                        .filter(|&(u, v)| connectivity == Connectivity::Eight || u == x || v == y),
                );
            }
        }
    }
    labels
}

/// Renumbers objects as a label image does.
pub(crate) fn by_first_pixel(numbers: &[u32]) -> Vec<u32> {
    let mut labels = HashMap::from([(0, 0)]);
    numbers.iter().zip(1..).map(|(&number, label)| *labels.entry(number).or_insert(label)).collect()
}

/// Masks as images of zeros and ones, for an oracle.
pub(crate) fn as_bytes(masks: &[Mask]) -> Vec<Image<u8>> {
    masks
        .iter()
        .map(|mask| Image::from_fn(mask.dimensions(), |x, y| mask.get(x, y).into()))
        .collect()
}

/// Compares masks with an oracle's answers.
pub(crate) fn assert_equal(masks: &[Mask], expected: &[Vec<u8>]) {
    assert_eq!(masks.len(), expected.len());
    for (mask, expected) in masks.iter().zip(expected) {
        let size = mask.dimensions();
        assert_eq!(*mask, Mask::from_fn(size, |x, y| expected[y * size.width + x] != 0));
    }
}
