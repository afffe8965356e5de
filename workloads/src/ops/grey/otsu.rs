//! Otsu's threshold.

use super::Histogram;

/// The level that best splits the sum of `histograms` into pixels up to it and pixels above it.
///
/// Best means with the most variance between the two classes; the lowest level wins a tie. With
/// fewer than two distinct levels there is nothing to split, and the result is 0.
pub fn otsu<'a>(histograms: impl IntoIterator<Item = &'a Histogram>) -> u8 {
    let mut counts = [0_u64; 256];
    for histogram in histograms {
        for (total, &count) in counts.iter_mut().zip(histogram.counts()) {
            *total += u64::from(count);
        }
    }
    let pixels: u64 = counts.iter().sum();
    let sum: u64 = (0..).zip(counts).map(|(level, count)| level * count).sum();

    let (mut lower_pixels, mut lower_sum) = (0, 0);
    let (mut best_level, mut best_variance) = (0, 0.0);
    for (level, count) in (0..=u8::MAX).zip(counts) {
        lower_pixels += count;
        lower_sum += u64::from(level) * count;
        if (1..pixels).contains(&lower_pixels) {
            let (lower, upper) = (lower_pixels as f64, (pixels - lower_pixels) as f64);
            let gap = (sum - lower_sum) as f64 / upper - lower_sum as f64 / lower;
            let variance = lower * upper * gap * gap;
            if variance > best_variance {
                (best_level, best_variance) = (level, variance);
            }
        }
    }
    best_level
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::grey::grey_images;
    use crate::testing::oracle;

    fn histogram_of(pixels: &[u8]) -> Histogram {
        let mut counts = [0; 256];
        pixels.iter().for_each(|&pixel| counts[usize::from(pixel)] += 1);
        counts.into()
    }

    #[test]
    fn agrees_with_opencv_however_the_pixels_are_divided() {
        let images = grey_images();
        let lambda = "lambda i: cv2.threshold(i, 0, 1, cv2.THRESH_OTSU)[0]";
        for (image, expected) in images.iter().zip(oracle::<u8, u8>(lambda, &images)) {
            let rows: Vec<Histogram> = image.rows().map(histogram_of).collect();
            assert_eq!([otsu(&rows)], *expected, "{image:?}");
        }
    }

    #[test]
    fn is_zero_with_nothing_to_split() {
        assert_eq!(otsu([]), 0);
        assert_eq!(otsu([&histogram_of(&[90; 5])]), 0);
    }
}
