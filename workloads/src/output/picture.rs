//! The few pixels of a tile that are kept for the report, so that it need not read the slide.

use super::{Footprints, SlideRun};
use crate::image::{Dimensions, Image, Rect, Rgb, Tile};

/// The pixels of a slide at the multiples of a step, within a rectangle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// The distance between its pixels on the slide.
    pub step: usize,
    /// Where it lies, counted in steps.
    pub place: Rect,
    /// Its pixels in row order.
    pub pixels: Vec<Rgb>,
}

impl Picture {
    /// The number of crops that a report shows at most.
    pub(crate) const CROPS: usize = 8;

    /// The sides that a crop may have.
    const CROP_SIDES: [usize; 2] = [64, 192];

    /// More than the radius of a nucleus at any usual scale.
    const CROP_MARGIN: usize = 48;

    /// A small image gets one crop for this many pixels, which keeps its report cheap.
    const PIXELS_PER_CROP: usize = 250_000;

    /// The most bytes that [`of_tile`](Self::of_tile) returns, by the tile's size.
    pub(crate) const MEMORY: hetra::Linear = hetra::Linear {
        fixed: (3 * Self::CROPS * Self::CROP_SIDES[1].pow(2)) as f64,
        per_unit: 3.0 / 16.0,
    };

    /// The step of the overview of a slide's tiles.
    pub(crate) fn overview_step(slide: Dimensions) -> usize {
        if slide.area() <= 16 << 20 { 4 } else { 8 }
    }

    /// An overview of the tile's core, and then crops at full resolution around some objects.
    pub(crate) fn of_tile(pixels: &Image<Rgb>, tile: &Tile, objects: &Footprints) -> Vec<Self> {
        let overview = Self::new(pixels, tile, tile.core, Self::overview_step(tile.slide));
        let crops = crops(tile, objects).map(|crop| Self::new(pixels, tile, crop, 1));
        [overview].into_iter().chain(crops).collect()
    }

    fn new(image: &Image<Rgb>, Tile { window, .. }: &Tile, part: Rect, step: usize) -> Self {
        let place = in_steps(part, step);
        let mut pixels = Vec::with_capacity(place.dimensions().area());
        for y in place.y..place.bottom() {
            let row = image.row(y * step - window.y);
            match step {
                1 => pixels.extend_from_slice(&row[place.x - window.x..][..place.width]),
                _ => pixels.extend((place.x..place.right()).map(|x| row[x * step - window.x])),
            }
        }
        Self { step, place, pixels }
    }
}

/// The multiples of `step` that lie in a rectangle, counted in steps.
pub(crate) fn in_steps(rect: Rect, step: usize) -> Rect {
    let [x, y, right, bottom] =
        [rect.x, rect.y, rect.right(), rect.bottom()].map(|edge| edge.div_ceil(step));
    Rect { x, y, width: right - x, height: bottom - y }
}

/// Crops around objects that are evenly spread through the tile's rows. They keep away from
/// other tiles, whose objects would lack their outlines.
fn crops(&Tile { core, window, slide }: &Tile, objects: &Footprints) -> impl Iterator<Item = Rect> {
    let [least, most] = Picture::CROP_SIDES;
    let margin = |halo: usize| halo.min(Picture::CROP_MARGIN);
    let (right, bottom) =
        (margin(window.right() - core.right()), margin(window.bottom() - core.bottom()));
    let x = core.x + margin(core.x - window.x)..core.right().saturating_sub(right);
    let y = core.y + margin(core.y - window.y)..core.bottom().saturating_sub(bottom);
    let side = most.min(x.len()).min(y.len());
    let share = (Picture::CROPS * core.dimensions().area()).div_ceil(slide.area().max(1));
    let count = share.min(core.dimensions().area().div_ceil(Picture::PIXELS_PER_CROP));
    let count = if side < least { 0 } else { count.min(objects.iter().len()) };
    (0..count).filter_map(move |n| {
        let runs = objects.iter().nth((2 * n + 1) * objects.iter().len() / (2 * count))?;
        let SlideRun { y: row, start, .. } = *runs.get(runs.len() / 2)?;
        let around = |centre: u32, within: &std::ops::Range<usize>| {
            (centre as usize).saturating_sub(side / 2).clamp(within.start, within.end - side)
        };
        Some(Rect { x: around(start, &x), y: around(row, &y), width: side, height: side })
    })
}
