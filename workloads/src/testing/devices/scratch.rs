//! Every device form runs with no more memory than it declares.

use hetra::devices::{Device, DeviceError, Queue};
use hetra::{Linear, OnDevice, Portable};

use super::DEVICES;
use crate::features::{Ring, Select, Summarize, Texture};
use crate::image::{Dimensions, Image, Tile};
use crate::mask::Mask;
use crate::ops::binary::*;
use crate::ops::grey::*;
use crate::ops::pixel_test::Unlabelled;
use crate::testing::grey::spiral;

const MEMORY: u64 = 32 << 20;

/// Runs a form again with all memory taken but its scratch and its output, and gives that output.
#[track_caller]
fn within<T: Portable>(
    queue: &mut Queue,
    scratch: u64,
    form: impl Fn(&mut Queue) -> Result<OnDevice<T>, DeviceError>,
) -> OnDevice<T> {
    let output = form(queue).unwrap().buffer.len() as u64;
    let spare = MEMORY - queue.device().live_bytes() - scratch - output;
    let _ballast = queue.alloc(spare as usize).unwrap();
    form(queue).unwrap()
}

#[test]
fn declared_scratch_is_enough() {
    // A device of its own, on which no other test allocates.
    let queue = &mut Device::open(DEVICES[0].info(), MEMORY).unwrap().queue().unwrap();
    // Widths of whole words leave no padding to hide an excess in.
    for size in [(1, 1), (64, 900), (9000, 1), (512, 256)].map(|(x, y)| Dimensions::new(x, y)) {
        macro_rules! check {
            ($operation:expr; $($input:expr),+) => {{
                let operation = $operation;
                check!(operation, operation.device_scratch(); $($input),+)
            }};
            ($operation:expr, $scratch:expr; $($input:expr),+) => {
                within(queue, $scratch.whole(size.padded_area() as u64), |queue| {
                    $operation.apply_on_device(queue, $($input),+)
                })
            };
        }
        let none = Linear::default();
        let (marker, ceiling) = spiral(size);
        let [marker, grey] = &[marker, ceiling].map(|it| OnDevice::upload(queue, &it).unwrap());
        let colours = &OnDevice::upload(queue, &Image::zeroed(size)).unwrap();
        check!(Deconvolve::new(Deconvolve::HAEMATOXYLIN, Deconvolve::EOSIN).unwrap(); colours);
        check!(TissueHistogram, none; grey, colours, size.into());
        check!(Smooth::new(Smooth::LARGEST_SIGMA).unwrap(); grey);
        check!(Open::new(3).unwrap(); grey);
        check!(Reconstruct; marker, grey);
        check!(ReconstructWithin::new(50).unwrap(); marker, grey);
        check!(Gradient; grey);

        // As many objects as there can be.
        let dots = Mask::from_fn(size, |x, y| (x + y) % 2 == 0);
        let dots = &OnDevice::upload(queue, &dots).unwrap();
        check!(FillHoles::new(None); dots);
        check!(Opening::new(2).unwrap(); dots);
        check!(Dilation::new(2).unwrap(); dots);
        check!(Combine::KeepSeeded; dots, dots);
        check!(AreaFilter::new(2); dots);
        let labels = &check!(Label::new(Connectivity::Four); dots);
        let squares = &check!(DistanceTransform::new(9).unwrap(); dots);
        let heights = &check!(SmoothDistance::new(SmoothDistance::LARGEST_SIGMA).unwrap(); squares);
        check!(Carve::new(1.0).unwrap(), none; heights, grey, 9);
        check!(Watershed::new(0.5, 6).unwrap(); heights);

        let tile = &Tile { core: size.into(), window: size.into(), slide: size };
        check!(Select::at_least(30); labels, tile);
        let objects = &check!(Select::at_least(1); labels, tile);
        check!(Summarize::intensity(), none; objects, grey);
        check!(Texture::new(1).unwrap(), none; objects, grey);
        let free = &check!(Unlabelled, none; labels);
        check!(Ring::new(1).unwrap(), Ring::SCRATCH; objects, free, grey);
    }
}
