use std::collections::BTreeMap;

use hetra::{Data, Portable};

use super::*;
use crate::features::testing::*;
use crate::features::{SharedLabel, checked_labels};

/// The pixels of each object to keep, found one pixel at a time.
fn plain(labels: &Image<u32>, tile: &Tile, select: Select) -> Vec<Vec<(u64, u64)>> {
    let mut objects = BTreeMap::<u32, Vec<_>>::new();
    for (row, y) in labels.rows().zip(0..) {
        for (&label, x) in row.iter().zip(0..).filter(|&(&label, _)| label != 0) {
            objects.entry(label).or_default().push((x, y));
        }
    }
    let Tile { core, window, .. } = *tile;
    let keep = |pixels: &Vec<(u64, u64)>| {
        let mean = |sum: u64| sum as f64 / pixels.len() as f64 + 0.5;
        let x = mean(pixels.iter().map(|pixel| pixel.0).sum());
        let y = mean(pixels.iter().map(|pixel| pixel.1).sum());
        let radius =
            pixels.iter().map(|&(u, v)| u.abs_diff(x as u64).max(v.abs_diff(y as u64))).max();
        let (x, y) = (window.x as f64 + x, window.y as f64 + y);
        pixels.len() >= select.min_area as usize
            && radius <= Some(select.max_radius.into())
            && (core.x as f64..core.right() as f64).contains(&x)
            && (core.y as f64..core.bottom() as f64).contains(&y)
    };
    objects.into_values().filter(keep).collect()
}

fn assert_plain(labels: &Image<u32>, tile: &Tile, min_area: u32) {
    for max_radius in [5, u32::MAX] {
        assert_selects_plainly(labels, tile, Select { max_radius, ..Select::at_least(min_area) });
    }
}

fn assert_selects_plainly(labels: &Image<u32>, tile: &Tile, select: Select) {
    let objects = select.apply(labels, tile);
    let expected = plain(labels, tile, select);
    assert_eq!(objects.len(), expected.len(), "{labels:?}");
    assert!(
        objects.bytes()
            <= select.output_memory().whole(labels.dimensions().padded_area() as u64) as usize
    );
    for ((runs, shape), pixels) in objects.runs().zip(objects.shapes()).zip(expected) {
        let found = runs.iter().flat_map(|r| (r.start..r.end).map(|x| (x.into(), r.y.into())));
        assert!(found.eq(pixels.iter().copied()));
        assert!(runs.is_sorted_by(|a, b| (a.y, a.end) < (b.y, b.start)));
        let sum = |term: fn(u64, u64) -> u64| pixels.iter().map(|&(x, y)| term(x, y)).sum();
        let columns = || pixels.iter().map(|pixel| pixel.0 as u32);
        let expected = Shape {
            sum_x: sum(|x, _| x),
            sum_y: sum(|_, y| y),
            sum_xx: sum(|x, _| x * x),
            sum_xy: sum(|x, y| x * y),
            sum_yy: sum(|_, y| y * y),
            area: pixels.len() as u32,
            left: columns().min().unwrap(),
            right: columns().max().unwrap() + 1,
            top: pixels[0].1 as u32,
            bottom: pixels[pixels.len() - 1].1 as u32 + 1,
            label: labels.get(pixels[0].0 as usize, pixels[0].1 as usize),
            ..*shape
        };
        assert_eq!(*shape, expected);
    }
}

#[test]
fn matches_a_pixel_by_pixel_search() {
    for labels in label_images() {
        assert_plain(&labels, &whole(labels.dimensions()), 0);
        assert_plain(&labels, &with_halo(labels.dimensions()), 1);
        assert_plain(&labels, &with_halo(labels.dimensions()), 20);
    }
}

#[test]
fn every_pixel_may_be_an_object() {
    let labels = labels_from(Dimensions::new(130, 70), |x, y| Some(y * 130 + x));
    assert_plain(&labels, &whole(labels.dimensions()), 1);
}

#[test]
fn holds_more_objects_than_sixteen_bits_count() {
    let labels = many_squares();
    assert_eq!(all_objects(&labels).len(), 70_000);
    assert_plain(&labels, &with_halo(labels.dimensions()), 4);
}

#[test]
fn reaches_the_longest_side() {
    for size in [Dimensions::new(Select::MAX_SIDE, 3), Dimensions::new(3, Select::MAX_SIDE)] {
        assert_plain(&labels_from(size, |_, _| Some(0)), &whole(size), 1);
    }
}

#[test]
#[should_panic(expected = "a side may be 16384 at most")]
fn refuses_a_longer_side() {
    all_objects(&Image::zeroed(Dimensions::new(Select::MAX_SIDE + 1, 1)));
}

#[test]
fn values_that_name_no_first_pixel_are_background() {
    let row = |values: [u32; 8]| Image::new(Dimensions::new(8, 1), values[..].into());
    let stray = all_objects(&row([6, 2, 2, 3, u32::MAX, 6, 9, 1]));
    assert_eq!(stray, all_objects(&row([0, 2, 2, 0, 0, 6, 0, 0])));
}

#[test]
fn discs_on_seams_and_corners_are_owned_once_and_whole() {
    // A disc at each corner of the cores and each side's middle, its centre exactly on the seam
    // or half a pixel to either side.
    let slide = Dimensions::new(160, 160);
    for offset in [-0.5, 0.0, 0.5] {
        let labels = labels_from(slide, |x, y| {
            let (column, row) = ((x + 10) / 20, (y + 10) / 20);
            let distance = |at: usize, cell: usize| at as f64 + 0.5 - 20.0 * cell as f64 - offset;
            (distance(x, column).hypot(distance(y, row)) < 7.0).then_some(row * 9 + column)
        });
        let mut canvas = Image::zeroed(slide);
        let mut count = 0;
        for objects in objects_by_tile(&labels, 40, 10) {
            objects.paint(&mut canvas, (0, 0), count + 1);
            count += objects.len() as u32;
        }
        assert_eq!(count, 81);
        assert_eq!(labels_from(slide, |x, y| (canvas.get(x, y) as usize).checked_sub(1)), labels);
    }
}

#[test]
fn painting_is_clipped_to_the_canvas() {
    let labels = blobs(Dimensions::new(90, 80), 1);
    let objects = all_objects(&labels);
    let mut all = Image::zeroed(labels.dimensions());
    objects.paint(&mut all, (0, 0), 7);
    let mut part = Image::zeroed(Dimensions::new(31, 40));
    objects.paint(&mut part, (25, 17), 7);
    assert_eq!(part, Image::from_fn(part.dimensions(), |x, y| all.get(25 + x, 17 + y)));
    assert_eq!(all.pixels().iter().max(), Some(&(6 + objects.len() as u32)));
}

#[test]
fn objects_survive_a_copy_as_bytes() {
    for objects in [all_objects(&blobs(Dimensions::new(90, 80), 2)), Objects::empty()] {
        assert_eq!(Objects::from_parts(objects.header(), objects.payload().into()), objects);
    }
}

#[test]
fn objects_above_the_largest_area_are_dropped() {
    let size = Dimensions::new(6, 6);
    let rows = labels_from(size, |x, y| (x <= y).then_some(y));
    let objects = Select { max_area: 4, ..Select::at_least(2) }.apply(&rows, &whole(size));
    assert!(objects.shapes().iter().map(|shape| shape.area).eq(2..=4));
}

#[test]
fn given_labels_may_be_any_numbers() {
    let scramble = |label: u32| label.wrapping_mul(u32::MAX - 2_654_435_760);
    for labels in label_images() {
        let (size, tile) = (labels.dimensions(), with_halo(labels.dimensions()));
        let given = given_objects(&Image::from_fn(size, |x, y| scramble(labels.get(x, y))), &tile);
        let own = Select::at_least(1).apply(&labels, &tile);
        assert!(given.runs().eq(own.runs()) && given.labels().eq(own.labels().map(scramble)));
    }
}

#[test]
fn pieces_of_one_label_must_lie_near_the_largest() {
    // A U of three rows, and a pixel with four columns between them.
    let rows = ["#.#....#", "#.#.....", ".#......"].map(str::as_bytes);
    let labels = Image::from_fn(Dimensions::new(8, 3), |x, y| 9 * u32::from(rows[y][x] == b'#'));
    let objects = given_objects(&labels, &whole(labels.dimensions()));
    assert_eq!(*checked_labels(&objects, 4).unwrap(), [9]);
    assert_eq!(
        checked_labels(&objects, 3),
        Err(SharedLabel { label: 9, places: [(0, 0), (7, 0)] })
    );
}
