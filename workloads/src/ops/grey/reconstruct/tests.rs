use super::*;
use crate::testing::grey::{geodesic_dilation, markers_and_ceilings, simd_levels};
use crate::testing::oracle;

#[test]
fn agrees_with_dilating_until_nothing_changes() {
    let small = |(image, _): &(Image<u8>, _)| image.dimensions().area() < 3000;
    for (marker, ceiling) in markers_and_ceilings().into_iter().filter(small) {
        let mut expected = geodesic_dilation(&marker, &ceiling, 0);
        loop {
            let grown = geodesic_dilation(&expected, &ceiling, 1);
            if std::mem::replace(&mut expected, grown) == expected {
                break;
            }
        }
        assert_eq!(Reconstruct.apply(&marker, &ceiling), expected);
    }
}

#[test]
fn every_level_agrees_with_scikit_image() {
    let cases = markers_and_ceilings();
    let stacked = cases.iter().map(|(marker, ceiling)| {
        Image::from_fn(marker.dimensions(), |x, y| [marker.get(x, y), ceiling.get(x, y), 0])
    });
    let lambda = "lambda i: skimage.morphology.reconstruction(i[..., :2].min(2), i[..., 1])";
    let expected: Vec<Vec<u8>> = oracle(lambda, &stacked.collect::<Vec<_>>());
    for ((marker, ceiling), expected) in cases.iter().zip(expected) {
        for level in simd_levels() {
            let grown = reconstruct(level, marker, ceiling);
            assert!(grown.pixels() == expected, "{marker:?} {level:?}");
        }
    }
}
