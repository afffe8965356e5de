//! Every device form gives the bytes of the CPU's.

use std::fmt::Debug;

use hetra::devices::{DeviceError, Queue};
use hetra::{OnDevice, Portable};

use super::*;
use crate::image::Image;
use crate::mask::Mask;
use crate::testing::masks::{assorted_of, reliefs_of};
use crate::testing::{each_queue, odd_sizes, small_inputs_only};

/// Compares the two forms of each operation on the inputs of each size.
fn compare<Op: Debug, I: Portable, O: Portable + PartialEq>(
    operations: &[Op],
    inputs_of: fn(Dimensions) -> Vec<I>,
    on_host: fn(&Op, &I) -> O,
    on_device: impl Fn(&Op, &mut Queue, &OnDevice<I>) -> Result<OnDevice<O>, DeviceError>,
) {
    each_queue(|queue| {
        let small = small_inputs_only(queue);
        let (sizes, operations): (Vec<_>, _) = if small {
            (vec![Dimensions::new(261, 3), Dimensions::new(37, 35)], &operations[..1])
        } else {
            (odd_sizes().chain([Dimensions::new(613, 301)]).collect(), operations)
        };
        for size in sizes {
            for (index, input) in inputs_of(size).iter().enumerate() {
                // A checker gets a full image, clumps and noise.
                if small && index % 3 != 1 {
                    continue;
                }
                let uploaded = OnDevice::upload(queue, input).unwrap();
                for operation in operations {
                    let output = on_device(operation, queue, &uploaded).unwrap();
                    let same = output.download(queue).unwrap() == on_host(operation, input);
                    assert!(same, "{operation:?} differs on input {index} of {size:?}");
                }
            }
        }
    });
}

#[test]
fn fill_holes() {
    let fills = [Some(4), Some(0), Some(1), Some(70), None].map(FillHoles::new);
    compare(&fills, assorted_of, FillHoles::apply, FillHoles::apply_on_device);
}

#[test]
fn opening() {
    let openings =
        [2, 0, 1, 5, Opening::LARGEST_RADIUS].map(|radius| Opening::new(radius).unwrap());
    compare(&openings, assorted_of, Opening::apply, Opening::apply_on_device);
}

#[test]
fn dilation() {
    let dilations = [1, 5].map(|radius| Dilation::new(radius).unwrap());
    compare(&dilations, assorted_of, Dilation::apply, Dilation::apply_on_device);
}

#[test]
fn area_filter() {
    let filters = [7, 0, 2, 300, u32::MAX].map(AreaFilter::new);
    compare(&filters, assorted_of, AreaFilter::apply, AreaFilter::apply_on_device);
}

#[test]
fn label() {
    let labels = [Connectivity::Eight, Connectivity::Four].map(Label::new);
    compare(&labels, assorted_of, Label::apply, Label::apply_on_device);
}

#[test]
fn distance_transform() {
    let transforms = [6, 1, 33, 255].map(|limit| DistanceTransform::new(limit).unwrap());
    let masks_of = |size: Dimensions| {
        let mut masks = assorted_of(size);
        masks.push(Mask::from_fn(size, |x, y| (x, y) != (size.width / 2, size.height / 2)));
        masks
    };
    compare(&transforms, masks_of, DistanceTransform::apply, DistanceTransform::apply_on_device);
}

#[test]
fn smooth_distance() {
    let smooths =
        [1.0, 0.0, SmoothDistance::LARGEST_SIGMA].map(|sigma| SmoothDistance::new(sigma).unwrap());
    let squares_of = |size: Dimensions| {
        let mut images = reliefs_of(size);
        images.push(Image::from_fn(size, |x, y| (y * size.width + x) as u16));
        images
    };
    compare(&smooths, squares_of, SmoothDistance::apply, SmoothDistance::apply_on_device);
}

#[test]
fn watershed() {
    let watersheds = [(0.6, 12), (0.0, 200), (0.01, 1), (200.0, 2)]
        .map(|(depth, radius)| Watershed::new(depth, radius).unwrap());
    compare(&watersheds, reliefs_of, Watershed::apply, Watershed::apply_on_device);
}
