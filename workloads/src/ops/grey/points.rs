//! Point operations that are formulas, so that they fuse with their neighbours.

use crate::formula::Formula;
use crate::ops::ParameterError;

/// How far an image stands above a background, or else zero.
pub fn subtract() -> Formula {
    Formula::build(|f| f.output::<u8>(f.input::<u8>() - f.input::<u8>())).expect("it is small")
}

/// Zeroes the pixels that do not exceed `share` of a reference image, to the nearest 256th.
pub fn suppress(share: f64) -> Result<Formula, ParameterError> {
    if !(0.0..=1.0).contains(&share) {
        return Err(ParameterError::Share(share));
    }
    let formula = Formula::build(|f| {
        let (value, reference) = (f.input::<u8>(), f.input::<u8>());
        let bar = reference * f.parameter((share * 256.0).round() as i32);
        f.output::<u8>((value * 256).gt(bar).select(value, 0));
    });
    Ok(formula.expect("it is small"))
}

/// A mask of the pixels whose values are greater than `level`.
pub fn threshold(level: u8) -> Formula {
    Formula::build(|f| f.output::<bool>(f.input::<u8>().gt(f.parameter(i32::from(level)))))
        .expect("it is small")
}

#[cfg(test)]
mod conformance {
    use std::fmt::Debug;

    use super::*;
    use crate::formula::OwnedRaster;
    use crate::image::{Dimensions, Image};
    use crate::mask::Mask;
    use crate::testing::each_queue;
    use crate::testing::grey::assert_on_device;

    /// Checks a formula of one or two inputs on every pair of levels.
    fn check<O: OwnedRaster + PartialEq + Debug>(formula: &Formula, expected: &O) {
        let [a, b] = [|x, _| x as u8, |_, y| y as u8].map(|level| Image::from_fn(PAIRS, level));
        let used = formula.inputs().len();
        assert_eq!(&formula.apply::<O>(&[&a as _, &b as _][..used]).unwrap(), expected);
        each_queue(|queue| {
            assert_on_device(queue, [&a, &b], expected, |queue, [a, b]| {
                formula.apply_on_device(queue, &[a as _, b as _][..used])
            });
        });
    }

    const PAIRS: Dimensions = Dimensions { width: 256, height: 256 };

    #[test]
    fn subtraction_stops_at_zero() {
        check(&subtract(), &Image::from_fn(PAIRS, |x, y| (x.max(y) - y) as u8));
    }

    #[test]
    fn suppression_compares_exactly() {
        for share in [0.0, 0.75, 1.0] {
            let kept = |x, y| if x as f64 > y as f64 * share { x as u8 } else { 0 };
            check(&suppress(share).unwrap(), &Image::from_fn(PAIRS, kept));
        }
        assert!([-0.1, 1.1, f64::NAN].into_iter().all(|share| suppress(share).is_err()));
    }

    #[test]
    fn a_threshold_leaves_out_its_own_level() {
        for level in [0, 127, 128, 255] {
            check(&threshold(level), &Mask::from_fn(PAIRS, |x, _| x > usize::from(level)));
        }
    }
}
