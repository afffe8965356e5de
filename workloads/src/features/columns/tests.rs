use hetra::Buffer;

use super::*;
use crate::features::objects::Layout;
use crate::features::shape::Shape;
use crate::features::summaries::Summary;
use crate::features::testing::*;
use crate::features::{
    Objects, Ring, Run, Select, Summaries, Summarize, Texture, log2::count_log, outline,
};
use crate::image::{Dimensions, Image};
use crate::ops::pixel_test::Unlabelled;
use crate::testing::oracle;

fn value(column: &Column, row: usize) -> f64 {
    match &column.values {
        Values::Flags(values) => u8::from(values[row]).into(),
        Values::Integers(values) => values[row].into(),
        Values::Floats(values) => values[row].into(),
        Values::Doubles(values) => values[row],
    }
}

fn named(columns: &[Column], name: &str) -> f64 {
    value(columns.iter().find(|column| column.name == name).unwrap(), 0)
}

fn all_columns(objects: &Objects, plane: &Image<u8>) -> Vec<Column> {
    let mut columns = shape_columns(objects, &outline(objects), 0.25);
    columns.extend(gradient_columns(
        "g",
        &Summarize::gradient(1.0, 0.25).apply(objects, plane),
        0.25,
    ));
    columns
}

/// Compares with a row of values for each object, one after the other.
fn assert_close(columns: &[Column], objects: usize, expected: &[f64]) {
    assert_eq!(objects * columns.len(), expected.len());
    for (row, expected) in expected.chunks(columns.len()).enumerate() {
        for (column, &expected) in columns.iter().zip(expected) {
            let found = value(column, row);
            let is_close = (found - expected).abs() <= 2e-6 * expected.abs().max(1.0);
            let both_undefined = found.is_nan() && expected.is_nan();
            assert!(is_close || both_undefined, "{}[{row}]: {found}, not {expected}", column.name);
            assert!(found != 0.0 || found.is_sign_positive());
        }
    }
}

fn oracle_images() -> Vec<Image<u32>> {
    let sizes = [(1, 1), (1, 37), (41, 1), (2, 3), (65, 33), (131, 67)];
    let images = sizes.into_iter().zip(0..).flat_map(|((width, height), seed)| {
        let size = Dimensions::new(width, height);
        [blobs(size, seed), scattered(size, 3, seed)]
    });
    images.chain([scattered(Dimensions::new(12, 9), 50, 0)]).collect()
}

#[test]
fn shapes_match_scikit_image() {
    // scikit-image's orientation is from the rows' axis, and it has no hull for pixels in a line.
    let regionprops = "lambda labels: [[
        r.centroid[1] + .5, r.centroid[0] + .5, r.area, r.area / 16, r.perimeter_crofton / 4,
        r.axis_major_length / 4, r.axis_minor_length / 4,
        r.eccentricity if r.area > 1 else np.nan,
        np.nan if r.eccentricity < 1e-6 else 90 - round(np.degrees(r.orientation), 9) % 180,
        r.area / (np.gcd(*np.ptp(r.coords, axis=0)) + 1 if r.axis_minor_length < 1e-5 else
            skimage.morphology.convex_hull_image(r.image, offset_coordinates=False).sum()),
        4 * np.pi * r.area / r.perimeter_crofton ** 2, r.extent,
        r.bbox[1], r.bbox[0], *r.image.shape[::-1],
        0 in r.bbox[:2] or r.bbox[2] == labels.shape[0] or r.bbox[3] == labels.shape[1],
    ] for r in skimage.measure.regionprops(labels)]";
    let images = oracle_images();
    for (labels, expected) in images.iter().zip(oracle::<u32, f64>(regionprops, &images)) {
        let objects = all_objects(labels);
        assert_close(&shape_columns(&objects, &outline(&objects), 0.25), objects.len(), &expected);
    }
}

/// Labels, a plane, and what a lambda makes of an image that holds the labels above the plane's bits.
fn with_planes(lambda: &str) -> impl Iterator<Item = (Image<u32>, Image<u8>, Vec<f64>)> + use<> {
    let images = oracle_images();
    let planes = Vec::from_iter(images.iter().map(|labels| plane(labels.dimensions(), 3)));
    let pack = |(labels, plane): (&Image<u32>, &Image<u8>)| {
        Image::from_fn(plane.dimensions(), |x, y| labels.get(x, y) << 8 | plane.get(x, y) as u32)
    };
    let expected = oracle(lambda, &Vec::from_iter(images.iter().zip(&planes).map(pack)));
    images.into_iter().zip(planes).zip(expected).map(|((labels, plane), row)| (labels, plane, row))
}

#[test]
fn rings_match_scipy() {
    for width in [1, 8, 40] {
        let scipy = format!(
            "lambda both: [
                [v.mean(), v.std(), v.min(), v.max(), np.median(v)] if v.size else [np.nan] * 5
                for label in np.unique(both >> 8) if label
                for near in [ndimage.distance_transform_edt(both >> 8 != label) <= {width}]
                for v in [both[near & (both >> 8 == 0)]]]"
        );
        for (labels, plane, expected) in with_planes(&scipy) {
            let (objects, free) = (all_objects(&labels), Unlabelled.apply(&labels));
            let rings = Ring::new(width).unwrap().apply(&objects, &free, &plane);
            assert_close(&grey_columns("r", &rings)[..5], objects.len(), &expected);
        }
    }
}

#[test]
fn texture_matches_scikit_image_and_haralick_s_definitions() {
    for distance in [1, 3] {
        // Pixels outside the object get a 33rd step, whose row and column are then dropped.
        let haralick = format!(
            "lambda both, H=lambda p: -(p[p > 0] * np.log2(p[p > 0])).sum(), k=np.arange(32): [[
                prop('ASM'), prop('contrast'), prop('correlation') if H(px) else np.nan,
                prop('variance'), prop('homogeneity'), (p * (k + k[:, None])).sum(),
                np.cov(np.arange(63), aweights=plus, ddof=0), H(plus), H(p),
                np.cov(k, aweights=minus, ddof=0), H(minus),
                (H(p) + (p[p > 0] * np.log2(q[p > 0])).sum()) / H(px) if H(px) else np.nan,
                np.sqrt(max(0, 1 - np.exp(-2 * np.log(2) * (H(q) - H(p))))),
            ] if counts.any() else [np.nan] * 13
            for label in np.unique(both >> 8) if label
            for steps in [np.where(both >> 8 == label, both >> 3 & 31, 32).astype('u1')]
            for counts in [sum(
                skimage.feature.graycomatrix(steps, [{distance} * length], angles, 33, True)
                for length, angles in [(1, [0, np.pi / 2]), (2 ** .5, [np.pi / 4, np.pi * .75])]
            ).sum(3, keepdims=True)[:32, :32]]
            for prop in [lambda name: skimage.feature.graycoprops(counts, name).item()]
            for p in [counts[..., 0, 0] / max(counts.sum(), 1)]
            for px in [np.round(p.sum(0), 15)] for q in [np.outer(px, px)]
            for plus in [np.bincount((k + k[:, None]).ravel(), p.ravel())]
            for minus in [np.bincount(abs(k - k[:, None]).ravel(), p.ravel())]]"
        );
        for (labels, plane, expected) in with_planes(&haralick) {
            let objects = all_objects(&labels);
            let records = Texture::new(distance).unwrap().apply(&objects, &plane);
            assert_close(&texture_columns("t", &records), objects.len(), &expected);
        }
    }
}

#[test]
fn an_object_with_no_free_ring_or_no_pairs_has_nulls() {
    let size = Dimensions::new(5, 5);
    let labels = labels_from(size, |x, y| Some(usize::from((x, y) == (0, 0))));
    let (objects, plane) = (all_objects(&labels), plane(size, 0));
    let rings = Ring::new(8).unwrap().apply(&objects, &Unlabelled.apply(&labels), &plane);
    let pairs = Texture::new(1).unwrap().apply(&objects, &plane);
    let columns = [stain_columns("r", &rings), texture_columns("t", &pairs)].concat();
    assert!(columns.iter().all(|column| value(column, 0).is_nan()));
}

#[test]
fn statistics_match_scipy() {
    let scipy = "lambda both, stats=__import__('scipy.stats').stats: [[
        *np.array([v.mean(), v.std(), v.min(), v.max(), np.median(v)]) / 170,
        stats.skew(v) if v.std() else np.nan, stats.kurtosis(v) if v.std() else np.nan,
        stats.entropy(np.bincount(v), base=2), ((np.bincount(v) / v.size) ** 2).sum(),
        (v >= 85).mean(),
    ] for label in np.unique(both >> 8) if label
      for v in [(both[both >> 8 == label] & 255).astype(int)]]";
    for (labels, plane, expected) in with_planes(scipy) {
        let objects = all_objects(&labels);
        let summaries = Summarize::gradient(0.5, 0.5).apply(&objects, &plane);
        assert_close(&gradient_columns("g", &summaries, 0.5), objects.len(), &expected);
        let but_edges = Vec::from_iter(expected.chunks(10).flat_map(|row| &row[..9]).copied());
        assert_close(&stain_columns("s", &summaries), objects.len(), &but_edges);
    }
}

#[test]
fn tiling_changes_no_bit() {
    let labels = blobs(Dimensions::new(300, 200), 4);
    let levels = plane(labels.dimensions(), 4);
    let rows = |side: usize| {
        let mut rows = Vec::new();
        for objects in objects_by_tile(&labels, side, 26) {
            let window = objects.tile().window;
            let pixel = |x, y| levels.get(window.x + x, window.y + y);
            let columns = all_columns(&objects, &Image::from_fn(window.dimensions(), pixel));
            let row = |row| Vec::from_iter(columns.iter().map(|c| value(c, row).to_bits()));
            rows.extend((0..objects.len()).map(row));
        }
        rows.sort();
        rows
    };
    assert!(rows(300).len() > 150);
    assert_eq!(rows(300), rows(64));
    assert_eq!(rows(300), rows(37));
}

#[test]
fn one_pixel_has_nulls_for_what_it_lacks() {
    let size = Dimensions::new(1, 1);
    let columns = all_columns(&all_objects(&labels_from(size, |_, _| Some(0))), &plane(size, 0));
    let nulls = columns.iter().filter(|column| value(column, 0).is_nan());
    let nulls = Vec::from_iter(nulls.map(|column| column.name.as_str()));
    assert_eq!(nulls, ["eccentricity", "orientation_deg", "g_skewness", "g_kurtosis"]);
}

#[test]
fn no_objects_have_the_same_columns() {
    let labels = blobs(Dimensions::new(40, 30), 5);
    let plane = plane(labels.dimensions(), 5);
    let kinds = |objects: Objects| {
        let columns = all_columns(&objects, &plane).into_iter();
        Vec::from_iter(columns.map(|column| (column.name, std::mem::discriminant(&column.values))))
    };
    assert_eq!(kinds(Objects::empty()), kinds(all_objects(&labels)));
}

#[test]
fn columns_fit_their_stated_memory() {
    let size = Dimensions::new(128, 64);
    let objects = all_objects(&labels_from(size, |x, y| Some(y * size.width + x)));
    let bytes = |column: &Column| match &column.values {
        Values::Flags(values) => values.capacity(),
        Values::Integers(values) => 4 * values.capacity(),
        Values::Floats(values) => 4 * values.capacity(),
        Values::Doubles(values) => 8 * values.capacity(),
    };
    let mut columns = shape_columns(&objects, &outline(&objects), 1.0);
    columns
        .extend(texture_columns("t", &Texture::new(1).unwrap().apply(&objects, &plane(size, 0))));
    let taken: usize = columns.iter().map(bytes).sum();
    let stated = shape_columns_memory(1).whole(size.padded_area() as u64) as usize
        + level_columns_memory(1, true).whole(size.padded_area() as u64) as usize;
    assert_eq!(taken + 2 * NAMES_BYTES as usize, stated);
}

#[test]
fn the_manual_defines_every_column() {
    let manual = include_str!("../../../../docs/features.md");
    let none = Objects::empty();
    let mut columns = shape_columns(&none, &outline(&none), 1.0);
    columns.extend(stain_columns("STAIN", &Summaries::empty()));
    columns.extend(gradient_columns("gradient", &Summaries::empty(), 1.0));
    columns.extend(texture_columns("TEXTURE", &[]));
    for Column { name, .. } in columns {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

/// Built from runs and counts, since the labels alone would take a gigabyte.
#[test]
fn an_object_that_fills_the_largest_window_overflows_nothing() {
    let side = Select::MAX_SIDE;
    let tile = whole(Dimensions::new(side, side));
    let mut objects = Objects::for_overwrite(Layout { tile, objects: 1, runs: side });
    let (shapes, runs) = objects.parts_mut();
    shapes[0] = Shape::EMPTY;
    for (run, y) in runs.iter_mut().zip(0..) {
        *run = Run { start: 0, end: side as u16, y };
        shapes[0].add(*run, side as u32);
    }
    let columns = shape_columns(&objects, &outline(&objects), 1.0);
    assert_eq!(named(&columns, "x_px"), 8192.0);
    assert_eq!(named(&columns, "solidity"), 1.0);
    assert_eq!(named(&columns, "eccentricity"), 0.0);
    assert!((named(&columns, "major_axis_um") - 4.0 * 16384.0 / 12f64.sqrt()).abs() < 0.01);

    // Every pixel is 255 but one, which leaves the least to survive cancellation.
    let (area, rest) = (1 << 28, (1 << 28) - 1);
    for other in [254u64, 0] {
        let summary = Summary {
            powers: [1, 2, 3, 4].map(|power| rest * 255u64.pow(power) + other.pow(power)),
            count_squares: rest * rest + 1,
            count_logs: count_log(rest as u32),
            area,
            edge_pixels: 0,
            min: other as u16,
            max: 255,
            middle: [255; 2],
        };
        let summaries = Summaries { tile_size: 0, records: Buffer::from(&[summary][..]) };
        let columns = stain_columns("s", &summaries);
        assert!((named(&columns, "s_skewness") / -16384.0 - 1.0).abs() < 1e-6);
        assert!((named(&columns, "s_kurtosis") / f64::from(area) - 1.0).abs() < 1e-6);
    }
}
