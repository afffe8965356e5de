//! Inputs and plain definitions for testing the grey operations.

use std::fmt::Debug;

use bytemuck::Pod;
use fearless_simd::Level;
use hetra::devices::{DeviceError, Queue};
use hetra::{OnDevice, Portable};
use rand::RngExt;

use super::small_inputs_only;
use super::{odd_sizes, seeded};
use crate::image::{Dimensions, Image, Rgb};

/// Every instruction set that this machine can run.
pub(crate) fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_sse2().map(Level::Sse2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(best)];
    levels.into_iter().flatten().collect()
}

/// The odd sizes, and some that take several strips.
fn sizes() -> impl Iterator<Item = Dimensions> {
    odd_sizes().chain(
        [(600, 45), (2700, 3), (530, 2), (3, 110)]
            .map(|(width, height)| Dimensions::new(width, height)),
    )
}

pub(crate) fn colour_images() -> Vec<Image<Rgb>> {
    let mut random = seeded(1);
    let mut channel = move || random.random_range(-20..400_i32).clamp(0, 255) as u8;
    sizes().map(|size| Image::from_fn(size, |_, _| [channel(), channel(), channel()])).collect()
}

/// Noise, and rough hills that large neighbourhoods do not flatten, at each size.
pub(crate) fn grey_images() -> Vec<Image<u8>> {
    let mut random = seeded(2);
    let mut images = Vec::new();
    for size in sizes() {
        images.push(Image::from_fn(size, |_, _| random.random()));
        images.push(Image::from_fn(size, |x, y| {
            let hills = (x as f32 / 47.0).sin() + ((x + 2 * y) as f32 / 61.0).cos();
            (130.0 + 60.0 * hills + random.random_range(-15.0..15.0)) as u8
        }));
    }
    images
}

/// Sparse markers, some above their ceilings, and spirals lit from one end.
pub(crate) fn markers_and_ceilings() -> Vec<(Image<u8>, Image<u8>)> {
    let mut random = seeded(3);
    let sparse = grey_images().into_iter().map(|ceiling| {
        let marker = Image::from_fn(ceiling.dimensions(), |_, _| {
            random.random::<u8>() * u8::from(random.random_ratio(1, 200))
        });
        (marker, ceiling)
    });
    sparse.chain([Dimensions::new(37, 30), Dimensions::new(150, 141)].map(spiral)).collect()
}

/// The same for a device. A checker gets one pair, which spans two blocks and settles quickly.
pub(crate) fn markers_and_ceilings_for(queue: &Queue) -> Vec<(Image<u8>, Image<u8>)> {
    if !small_inputs_only(queue) {
        return markers_and_ceilings();
    }
    let mut random = seeded(3);
    let mut noise = || Image::from_fn(Dimensions::new(101, 6), |_, _| random.random());
    vec![(noise(), noise())]
}

/// A marker in the top left corner, and a ceiling that winds inwards from there.
pub(crate) fn spiral(size: Dimensions) -> (Image<u8>, Image<u8>) {
    let ceiling = Image::from_fn(size, |x, y| {
        let ring = x.min(y).min(size.width - 1 - x).min(size.height - 1 - y);
        let is_gate = x == ring && y == ring + 1;
        if (ring % 2 == 0) != is_gate { 200 } else { 10 }
    });
    (Image::from_fn(size, |x, y| if x + y == 0 { 255 } else { 0 }), ceiling)
}

/// The positions within `reach` of a pixel along both axes.
pub(crate) fn neighbours(
    size: Dimensions,
    x: usize,
    y: usize,
    reach: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let around = move |at: usize, len: usize| at.saturating_sub(reach)..len.min(at + reach + 1);
    around(y, size.height).flat_map(move |y| around(x, size.width).map(move |x| (x, y)))
}

pub(crate) fn geodesic_dilation(
    marker: &Image<u8>,
    ceiling: &Image<u8>,
    reach: usize,
) -> Image<u8> {
    Image::from_fn(marker.dimensions(), |x, y| {
        let around = neighbours(marker.dimensions(), x, y, reach).map(|(x, y)| marker.get(x, y));
        around.max().unwrap().min(ceiling.get(x, y))
    })
}

/// A pixel of the image reflected about its outermost pixels.
pub(crate) fn mirrored<T: Pod>(image: &Image<T>, x: isize, y: isize) -> T {
    let reflect = |mut at: isize, len: usize| {
        let last = len as isize - 1;
        while last > 0 && !(0..=last).contains(&at) {
            at = if at < 0 { -at } else { 2 * last - at };
        }
        at.clamp(0, last) as usize
    };
    image.get(reflect(x, image.width()), reflect(y, image.height()))
}

pub(crate) fn assert_within(tolerance: f64, image: &Image<u8>, expected: &[f64]) {
    assert_eq!(image.pixels().len(), expected.len());
    for (index, (&pixel, expected)) in image.pixels().iter().zip(expected).enumerate() {
        let error = (f64::from(pixel) - expected).abs();
        assert!(error <= tolerance, "{image:?} at {index}: {pixel} is not {expected}");
    }
}

/// Checks that an operation gives `expected` on a device, and leaves its inputs as they were.
pub(crate) fn assert_on_device<T, Output, const N: usize>(
    queue: &mut Queue,
    inputs: [&Image<T>; N],
    expected: &Output,
    operation: impl FnOnce(
        &mut Queue,
        [&OnDevice<Image<T>>; N],
    ) -> Result<OnDevice<Output>, DeviceError>,
) where
    T: Pod + PartialEq + Send + Sync,
    Output: Portable + PartialEq + Debug,
{
    let size = inputs[0].dimensions();
    if small_inputs_only(queue) && (size.area() > 1100 || size.height > 17) {
        return;
    }
    let uploaded = inputs.map(|input| OnDevice::upload(queue, input).unwrap());
    let output = operation(queue, uploaded.each_ref()).unwrap();
    assert_eq!(&output.download(queue).unwrap(), expected);
    assert_eq!(uploaded.map(|input| input.download(queue).unwrap()).each_ref(), inputs);
}
