use std::collections::BTreeSet;

use super::*;
use crate::features::Ring;
use crate::features::log2::count_log;
use crate::features::testing::*;
use crate::ops::grey::Gradient;
use crate::ops::pixel_test::Unlabelled;
use crate::testing::masks::within;

fn plain(runs: &[Run], plane: &Image<u8>, edge_level: u8) -> Summary {
    let mut levels: Vec<u8> = (runs.iter())
        .flat_map(|run| &plane.row(run.y as usize)[run.start.into()..run.end.into()])
        .copied()
        .collect();
    levels.sort_unstable();
    let counts = || levels.chunk_by(u8::eq).map(|equal| equal.len() as u64);
    let area = levels.len();
    Summary {
        powers: [1, 2, 3, 4].map(|power| levels.iter().map(|&v| u64::from(v).pow(power)).sum()),
        count_squares: counts().map(|count| count * count).sum(),
        count_logs: counts().map(|count| count_log(count as u32)).sum(),
        area: area as u32,
        edge_pixels: levels.iter().filter(|&&level| level >= edge_level).count() as u32,
        min: levels[0].into(),
        max: levels[area - 1].into(),
        middle: [levels[(area - 1) / 2].into(), levels[area / 2].into()],
    }
}

#[test]
fn matches_sorting_each_object_s_pixels() {
    for (labels, seed) in label_images().chain([many_squares()]).zip(0..) {
        let (objects, plane) = (all_objects(&labels), plane(labels.dimensions(), seed));
        let edge_level = [0, 7, 100, 255][seed as usize % 4];
        let summaries = Summarize { edge_level: edge_level.into() }.apply(&objects, &plane);
        let expected = objects.runs().map(|runs| plain(runs, &plane, edge_level));
        assert_eq!(summaries.records, expected.collect(), "{labels:?}");
        assert!(
            summaries.bytes()
                <= Summarize::output_memory(1).whole(labels.dimensions().padded_area() as u64)
                    as usize
        );
    }
}

#[test]
fn a_ring_is_the_free_pixels_near_an_object() {
    for labels in label_images().filter(|labels| labels.dimensions().area() < 10_000) {
        let (size, objects) = (labels.dimensions(), all_objects(&labels));
        let (free, plane) = (Unlabelled.apply(&labels), plane(size, 1));
        let rings = Ring::new(3).unwrap().apply(&objects, &free, &plane);
        for (runs, ring) in objects.runs().zip(rings.iter()) {
            let pixels =
                runs.iter().flat_map(|r| (r.start..r.end).map(|x| (x.into(), r.y as usize)));
            let disk = |(x, y)| {
                within(size, x, y, 3)
                    .filter(move |&(u, v)| u.abs_diff(x).pow(2) + v.abs_diff(y).pow(2) <= 9)
            };
            let near = BTreeSet::from_iter(pixels.flat_map(disk).filter(|&(x, y)| free.get(x, y)));
            let as_run = |&(x, y)| Run { start: x as u16, end: x as u16 + 1, y: y as u32 };
            match Vec::from_iter(near.iter().map(as_run)) {
                none if none.is_empty() => assert_eq!(ring.area, 0),
                runs => assert_eq!(*ring, Summary { edge_pixels: 0, ..plain(&runs, &plane, 0) }),
            }
        }
    }
}

#[test]
fn no_objects_have_the_empty_summaries() {
    let plane = plane(Dimensions::new(5, 4), 0);
    assert_eq!(Summarize::intensity().apply(&Objects::empty(), &plane), Summaries::empty());
}

#[test]
fn a_ramp_is_an_edge_if_its_slope_is_enough() {
    // 17 levels a pixel of half a micron are 0.2 of optical density a micron.
    let size = Dimensions::new(12, 5);
    let gradient = Gradient.apply(&Image::from_fn(size, |x, _| 17 * x as u8));
    let objects = all_objects(&labels_from(size, |x, _| (1..11).contains(&x).then_some(0)));
    let edge_pixels =
        |slope| Summarize::gradient(slope, 0.5).apply(&objects, &gradient).records[0].edge_pixels;
    assert_eq!([0.0, 0.2, 0.201, f64::INFINITY].map(edge_pixels), [50, 50, 0, 0]);
}
