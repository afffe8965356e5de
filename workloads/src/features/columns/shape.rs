//! Position, size and form.

use std::f64::consts::PI;

use hetra::Linear;

use super::{NAMES_BYTES, float_columns};
use crate::features::outline::Outline;
use crate::features::shape::Shape;
use crate::features::{Objects, Outlines, per_object};
use crate::image::Rect;
use crate::table::{Column, Values};

/// The columns that start the table, `x_px`, `y_px` and `area_px` first, for pixels `mpp` microns
/// wide.
///
/// # Panics
///
/// If the outlines are not those of the objects.
pub fn shape_columns(objects: &Objects, outlines: &Outlines, mpp: f64) -> Vec<Column> {
    assert_eq!(objects.len(), outlines.records.len(), "the outlines are of other objects");
    let (window, slide) = (objects.tile().window, objects.tile().slide);
    let shapes = objects.shapes().iter();
    let boxes = objects.boxes();
    let column = |name: &str, values| Column { name: name.into(), values };
    let centroids = |origin: usize, sum: fn(&Shape) -> u64| {
        Values::Doubles(shapes.clone().map(|s| centroid(origin, sum(s), s.area)).collect())
    };
    let of_boxes = |side: fn(Rect) -> usize| {
        Values::Integers(boxes.clone().map(|bounds| side(bounds) as u32).collect())
    };
    let touches_edge = |bounds: Rect| {
        bounds.x.min(bounds.y) == 0
            || bounds.right() == slide.width
            || bounds.bottom() == slide.height
    };
    let forms = (shapes.clone().zip(outlines.records.iter()).zip(boxes.clone()))
        .map(|((shape, outline), bounds)| form(shape, outline, bounds, mpp));

    let mut columns = vec![
        column("x_px", centroids(window.x, |shape| shape.sum_x)),
        column("y_px", centroids(window.y, |shape| shape.sum_y)),
        column("area_px", Values::Integers(shapes.clone().map(|shape| shape.area).collect())),
    ];
    columns.extend(float_columns(FORM.map(String::from), forms));
    columns.extend([
        column("bbox_x_px", of_boxes(|bounds| bounds.x)),
        column("bbox_y_px", of_boxes(|bounds| bounds.y)),
        column("bbox_width_px", of_boxes(|bounds| bounds.width)),
        column("bbox_height_px", of_boxes(|bounds| bounds.height)),
        column("touches_edge", Values::Flags(boxes.clone().map(touches_edge).collect())),
    ]);
    columns
}

/// The most that [`shape_columns`] takes, for objects of `min_area` or more.
pub fn shape_columns_memory(min_area: u32) -> Linear {
    per_object(2 * 8 + (5 + FORM.len()) * 4 + 1, min_area).plus(NAMES_BYTES)
}

/// The sum is moved to the slide's origin before anything is rounded, so the window leaves no trace.
fn centroid(origin: usize, sum: u64, area: u32) -> f64 {
    let area = u64::from(area);
    (2 * (sum + origin as u64 * area) + area) as f64 / (2 * area) as f64
}

const FORM: [&str; 9] = [
    "area_um2",
    "perimeter_um",
    "major_axis_um",
    "minor_axis_um",
    "eccentricity",
    "orientation_deg",
    "solidity",
    "circularity",
    "extent",
];

fn form(shape: &Shape, outline: &Outline, bounds: Rect, mpp: f64) -> [f64; FORM.len()] {
    let area = f64::from(shape.area);
    let perimeter = outline.perimeter();
    // Covariances times the squared area, which are whole numbers and the same from any origin.
    let central = |products: u64, a: u64, b: u64| {
        i128::from(shape.area) * i128::from(products) - i128::from(a) * i128::from(b)
    };
    let xx = central(shape.sum_xx, shape.sum_x, shape.sum_x);
    let yy = central(shape.sum_yy, shape.sum_y, shape.sum_y);
    let xy = central(shape.sum_xy, shape.sum_x, shape.sum_y);
    let (trace, cosine, sine) = ((xx + yy) as f64, (xx - yy) as f64, (2 * xy) as f64);
    let gap = (cosine * cosine + sine * sine).sqrt();
    let (major, minor) = ((trace + gap) / 2.0, (trace - gap).max(0.0) / 2.0);
    let axis = |eigenvalue: f64| 4.0 * eigenvalue.sqrt() / area * mpp;
    [
        area * mpp * mpp,
        perimeter * mpp,
        axis(major),
        axis(minor),
        (gap / major).sqrt(),
        if gap == 0.0 { f64::NAN } else { libm::atan2(sine, cosine) * (90.0 / PI) },
        area / f64::from(outline.hull_area),
        4.0 * PI * area / (perimeter * perimeter),
        area / bounds.dimensions().area() as f64,
    ]
}
