//! Label images and planes for the tests of every step.

use std::collections::HashMap;

use rand::RngExt;

use super::{Objects, Select};
use crate::image::{Dimensions, Image, Rect, Tile};
use crate::testing::{odd_sizes, seeded};

/// Labels in which the pixels that `object` gives one key are one object.
pub(super) fn labels_from(
    dimensions: Dimensions,
    mut object: impl FnMut(usize, usize) -> Option<usize>,
) -> Image<u32> {
    let mut labels = HashMap::new();
    Image::from_fn(dimensions, |x, y| {
        let label_if_first = (y * dimensions.width + x + 1) as u32;
        object(x, y).map_or(0, |key| *labels.entry(key).or_insert(label_if_first))
    })
}

/// Tilted ellipses that cover and cut each other, a few of them riddled with holes.
pub(super) fn blobs(dimensions: Dimensions, seed: u64) -> Image<u32> {
    let mut random = seeded(seed);
    let mut keys = Image::<u32>::zeroed(dimensions);
    for key in 1..=1 + dimensions.area() as u32 / 300 {
        let centre = [dimensions.width, dimensions.height].map(|side| random.random_range(0..side));
        let radii = [(); 2].map(|()| random.random_range(0.6..12.0));
        let (sine, cosine) = random.random_range(0.0..3.2f64).sin_cos();
        for y in centre[1].saturating_sub(12)..dimensions.height.min(centre[1] + 13) {
            for x in centre[0].saturating_sub(12)..dimensions.width.min(centre[0] + 13) {
                let (dx, dy) = (x as f64 - centre[0] as f64, y as f64 - centre[1] as f64);
                let (u, v) = (dx * cosine + dy * sine, dy * cosine - dx * sine);
                let is_hole = key % 5 == 0 && random.random_bool(0.2);
                if (u / radii[0]).hypot(v / radii[1]) <= 1.0 && !is_hole {
                    keys.row_mut(y)[x] = key;
                }
            }
        }
    }
    labels_from(dimensions, |x, y| (keys.get(x, y) as usize).checked_sub(1))
}

/// Each pixel at random is background or belongs to one of `objects`, which are thus scattered.
pub(super) fn scattered(dimensions: Dimensions, objects: usize, seed: u64) -> Image<u32> {
    let mut random = seeded(seed);
    labels_from(dimensions, |_, _| random.random_range(0..=objects).checked_sub(1))
}

/// At each odd size: blobs, a few scattered objects, many tiny ones, one that fills it, and none.
pub(super) fn label_images() -> impl Iterator<Item = Image<u32>> {
    odd_sizes().zip(0..).flat_map(|(size, seed)| {
        [
            blobs(size, seed),
            scattered(size, 3, seed),
            scattered(size, size.area().min(400), seed),
            labels_from(size, |_, _| Some(0)),
            Image::zeroed(size),
        ]
    })
}

/// 70,000 squares of four pixels.
pub(super) fn many_squares() -> Image<u32> {
    let object = |x, y| (x % 3 < 2 && y % 3 < 2).then_some(y / 3 * 280 + x / 3);
    labels_from(Dimensions::new(840, 750), object)
}

/// Noise whose range changes from place to place, down to none and up to every level.
pub(super) fn plane(dimensions: Dimensions, seed: u64) -> Image<u8> {
    let mut random = seeded(seed);
    let ranges = [0..=255, 90..=140, 254..=255, 7..=7, 0..=20];
    Image::from_fn(dimensions, |x, y| random.random_range(ranges[(x / 29 + y / 23) % 5].clone()))
}

/// The tile that is a whole slide.
pub(super) fn whole(slide: Dimensions) -> Tile {
    Tile { core: slide.into(), window: slide.into(), slide }
}

/// A tile far into a slide, with a halo of a fifth of its window on each side.
pub(super) fn with_halo(Dimensions { width, height }: Dimensions) -> Tile {
    let window = Rect { x: 150_001, y: 70_003, width, height };
    let (dx, dy) = (width / 5, height / 5);
    let (x, y) = (window.x + dx, window.y + dy);
    let core = Rect { x, y, width: width - 2 * dx, height: height - 2 * dy };
    Tile { core, window, slide: Dimensions::new(200_000, 100_000) }
}

/// Every object of the labels.
pub(super) fn all_objects(labels: &Image<u32>) -> Objects {
    Select::at_least(1).apply(labels, &whole(labels.dimensions()))
}

/// The objects of each tile, when the slide is cut into cores of `side` pixels.
pub(super) fn objects_by_tile(labels: &Image<u32>, side: usize, halo: usize) -> Vec<Objects> {
    let slide = labels.dimensions();
    let grown = |x: usize, y: usize, margin: usize| {
        let (left, top) = (x.saturating_sub(margin), y.saturating_sub(margin));
        let width = slide.width.min(x + side + margin) - left;
        Rect { x: left, y: top, width, height: slide.height.min(y + side + margin) - top }
    };
    let corners = (0..slide.height)
        .step_by(side)
        .flat_map(|y| (0..slide.width).step_by(side).map(move |x| (x, y)));
    corners
        .map(|(x, y)| {
            let (core, window) = (grown(x, y, 0), grown(x, y, halo));
            let seen = labels_from(window.dimensions(), |x, y| {
                (labels.get(window.x + x, window.y + y) as usize).checked_sub(1)
            });
            Select::at_least(1).apply(&seen, &Tile { core, window, slide })
        })
        .collect()
}
