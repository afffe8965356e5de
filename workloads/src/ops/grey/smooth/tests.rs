use super::*;
use crate::testing::grey::{assert_within, grey_images, mirrored, simd_levels};
use crate::testing::oracle;

const SIGMAS: [f64; 6] = [0.0, 0.125, 0.7, 2.0, 5.0, Smooth::LARGEST_SIGMA];

fn plain(smooth: &Smooth, image: &Image<u8>) -> Image<u8> {
    let filter = |pixel_at: &dyn Fn(isize) -> u32| {
        let terms = (0..).zip(&smooth.weights).map(|(distance, &weight)| {
            (pixel_at(-distance) + pixel_at(distance)) * u32::from(weight) / 65536
        });
        terms.sum::<u32>() + u32::from(smooth.bias())
    };
    let columns = Image::from_fn(image.dimensions(), |x, y| {
        filter(&|dy| 128 * u32::from(mirrored(image, x as isize, y as isize + dy)))
    });
    Image::from_fn(image.dimensions(), |x, y| {
        let sum = filter(&|dx| mirrored(&columns, x as isize + dx, y as isize));
        u8::try_from((sum + 64) / 128).unwrap()
    })
}

#[test]
fn every_level_agrees_with_the_plain_version() {
    for smooth in SIGMAS.map(|sigma| Smooth::new(sigma).unwrap()) {
        for image in grey_images() {
            let expected = plain(&smooth, &image);
            for level in simd_levels() {
                assert_eq!(smooth.apply_at(level, &image), expected, "{smooth:?} {level:?}");
            }
        }
    }
}

#[test]
fn is_within_rounding_of_opencv() {
    let images = grey_images();
    for sigma in [0.7_f64, 2.0, 20.0] {
        let side = 2.0 * (3.0 * sigma).ceil() + 1.0;
        let lambda = format!("lambda i: cv2.GaussianBlur(i / 1, ({side}, {side}), {sigma})");
        for (image, expected) in images.iter().zip(oracle(&lambda, &images)) {
            assert_within(0.75, &Smooth::new(sigma).unwrap().apply(image), &expected);
        }
    }
}

/// Smoothing is monotonic, so this also keeps every result within its input's range.
#[test]
fn leaves_flat_images_unchanged() {
    for smooth in SIGMAS.map(|sigma| Smooth::new(sigma).unwrap()) {
        for value in 0..=u8::MAX {
            let image = Image::from_fn(Dimensions::new(2, 2), |_, _| value);
            assert_eq!(smooth.apply(&image), image, "{value} {smooth:?}");
        }
    }
}

#[test]
fn refuses_bad_deviations() {
    for sigma in [-1.0, 20.1, f64::NAN, f64::INFINITY] {
        assert!(Smooth::new(sigma).is_err(), "{sigma}");
    }
}
