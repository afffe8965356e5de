//! The grey levels of tissue, from which a slide's threshold is chosen.

use hetra::{Buffer, Data, Portable};

use crate::image::{Image, Rect, Rgb};

/// How many pixels have each grey level.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram(Buffer<u32>);

impl Histogram {
    /// The 256 counts.
    pub fn counts(&self) -> &[u32] {
        &self.0
    }
}

impl From<[u32; 256]> for Histogram {
    fn from(counts: [u32; 256]) -> Self {
        Self(counts.as_slice().into())
    }
}

impl Data for Histogram {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

impl Portable for Histogram {
    type Header = ();

    fn header(&self) {}

    fn payload(&self) -> &[u8] {
        self.0.payload()
    }

    fn from_parts((): (), payload: Buffer<u8>) -> Self {
        Self(payload.cast())
    }

    fn size_from((): &()) -> usize {
        1
    }
}

/// Counts the grey levels of the pixels that are not glass. It needs no scratch memory.
///
/// Leaving glass out keeps a slide's threshold independent of how much of the slide is empty.
#[derive(Clone, Copy, Debug)]
pub struct TissueHistogram;

impl TissueHistogram {
    /// A pixel is glass if its red, green and blue are all above this.
    pub const GLASS_ABOVE: u8 = 220;

    /// The histogram of `values` inside `region`, over the pixels whose `colours` are not glass.
    ///
    /// # Panics
    ///
    /// If the images differ in size, or the region is not inside them.
    pub fn apply(&self, values: &Image<u8>, colours: &Image<Rgb>, region: Rect) -> Histogram {
        assert_eq!(values.dimensions(), colours.dimensions(), "the images differ in size");
        // Neighbours often share a level, and would wait for each other on a single counter.
        let mut counts = [[0; 4]; 256];
        for y in region.y..region.bottom() {
            let values = &values.row(y)[region.x..region.right()];
            let colours = &colours.row(y)[region.x..region.right()];
            for (x, (&value, &[red, green, blue])) in values.iter().zip(colours).enumerate() {
                let is_tissue = red.min(green).min(blue) <= Self::GLASS_ABOVE;
                counts[usize::from(value)][x % 4] += u32::from(is_tissue);
            }
        }
        counts.map(|counters| counters.iter().sum()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Dimensions;

    #[test]
    fn counts_only_tissue_inside_the_region() {
        let dimensions = Dimensions::new(20, 6);
        let values = Image::from_fn(dimensions, |_, y| 250 + y as u8);
        let colours = Image::from_fn(dimensions, |x, _| match x % 4 {
            0 => [221, 221, 221],
            1 => [220, 255, 255],
            2 => [255, 220, 255],
            _ => [255, 255, 220],
        });
        let region = Rect { x: 3, y: 4, width: 10, height: 2 };
        let mut expected = [0; 256];
        expected[254..].fill(7);
        assert_eq!(TissueHistogram.apply(&values, &colours, region), expected.into());
    }
}
