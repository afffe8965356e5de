//! Where the tissue and its nuclei are.
//!
//! Each cell of a square grid may propose one nucleus anywhere inside it. A proposal gives way to
//! any of higher rank that it would overlap more than slightly, so some nuclei touch, none hides
//! another, and no grid shows.

use super::SyntheticSlide;
use super::noise::{Noise, hash, unit};
use crate::image::{Dimensions, Rect};

/// Longer than any nucleus, so that only those of adjacent cells can meet.
const CELL_MICRONS: f64 = 10.0;

/// How close two nuclei may be, as a share of the distance at which they would just touch.
const CLOSEST: f64 = 0.9;

/// An elliptical nucleus. Lengths are in pixels, and a pixel's centre is its index + 0.5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nucleus {
    /// The centre's distance from the left edge.
    pub x: f64,
    /// The centre's distance from the top edge.
    pub y: f64,
    /// Half of the longer axis.
    pub semi_major: f64,
    /// Half of the shorter axis.
    pub semi_minor: f64,
    /// The angle of the longer axis in radians, from the x axis towards the y axis.
    pub orientation: f64,
    /// The optical density of its haematoxylin.
    pub darkness: f64,
}

impl Nucleus {
    /// How far it extends from its centre along the unit vector (`x`, `y`).
    fn reach(&self, x: f64, y: f64) -> f64 {
        let (sin, cos) = libm::sincos(self.orientation);
        let along = self.semi_major * (x * cos + y * sin);
        let across = self.semi_minor * (y * cos - x * sin);
        (along * along + across * across).sqrt()
    }

    fn crowds(&self, other: &Self) -> bool {
        let (x, y) = (other.x - self.x, other.y - self.y);
        let distance = (x * x + y * y).sqrt();
        let reach = |nucleus: &Self| nucleus.reach(x / distance, y / distance);
        distance < self.semi_major + other.semi_major
            && (distance == 0.0 || distance < CLOSEST * (reach(self) + reach(other)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tissue {
    dimensions: Dimensions,
    pixels_per_micron: f64,
    seed: u64,
    /// Summed with [`Self::COVER_BIAS`], these are positive on tissue and negative on glass.
    pub(super) cover: [Noise; 4],
    /// Summed, these are positive in nests of crowded round nuclei and negative in stroma.
    pub(super) nests: [Noise; 2],
    grain_direction: Noise,
}

impl Tissue {
    pub(super) const COVER_BIAS: f32 = 0.5;

    pub(super) fn new(slide: &SyntheticSlide) -> Self {
        let (pixels_per_micron, seed) = (1.0 / slide.microns_per_pixel, slide.seed);
        let noise = |microns, amplitude| noise(seed, pixels_per_micron, microns, amplitude);
        // A small slide gets small lobes, lest it be all glass.
        let side = slide.dimensions.width.min(slide.dimensions.height) as f64 / pixels_per_micron;
        let lobe = (side / 4.0).clamp(40.0, 600.0);
        let cover = [(lobe, 1.0), (lobe * 0.37, 0.4), (31.0, 0.1), (7.3, 0.03)];
        let unevenness = if slide.dense { 0.0 } else { 1.0 };
        Self {
            dimensions: slide.dimensions,
            pixels_per_micron,
            seed,
            cover: cover.map(|(microns, amplitude)| noise(microns, amplitude * unevenness)),
            nests: [noise(127.0, 1.0), noise(47.0, 0.5)],
            grain_direction: noise(83.0, 2.5),
        }
    }

    /// Noise that changes over about so many microns.
    pub(super) fn noise(&self, microns: f64, amplitude: f32) -> Noise {
        noise(self.seed, self.pixels_per_micron, microns, amplitude)
    }

    /// The nuclei that may reach into `rect`, in the order of their cells.
    pub(super) fn nuclei_near(self, rect: Rect) -> impl Iterator<Item = Nucleus> {
        let cell = CELL_MICRONS * self.pixels_per_micron;
        let cells = move |from: usize, to: usize| {
            (from as f64 / cell - 1.0) as usize..=(to as f64 / cell + 1.0) as usize
        };
        cells(rect.y, rect.bottom()).flat_map(move |row| {
            cells(rect.x, rect.right()).filter_map(move |column| self.nucleus(column, row))
        })
    }

    fn nucleus(&self, column: usize, row: usize) -> Option<Nucleus> {
        let nucleus = self.proposal(column, row)?;
        let around = |index: usize| index.saturating_sub(1)..=index + 1;
        let mut stronger = around(row)
            .flat_map(|y| around(column).map(move |x| (x, y)))
            .filter(|&(x, y)| self.rank(x, y) > self.rank(column, row))
            .filter_map(|(x, y)| self.proposal(x, y));
        stronger.all(|other| !other.crowds(&nucleus)).then_some(nucleus)
    }

    fn rank(&self, column: usize, row: usize) -> u64 {
        hash(hash(self.seed, 0, 0), column, row)
    }

    fn proposal(&self, column: usize, row: usize) -> Option<Nucleus> {
        let rank = self.rank(column, row);
        let [across, down, chance, size, stretch, turn, stain] =
            std::array::from_fn(|draw| f64::from(unit(hash(rank, draw, 0))));
        let cell = CELL_MICRONS * self.pixels_per_micron;
        let (x, y) = ((column as f64 + across) * cell, (row as f64 + down) * cell);
        let sum = |noises: &[Noise]| noises.iter().map(|noise| noise.at(x, y)).sum::<f32>();
        let nest = f64::from(nest_share(sum(&self.nests)));
        if chance > 0.2 + 0.8 * nest || sum(&self.cover) + Self::COVER_BIAS < 0.12 {
            return None;
        }

        // Nuclei in stroma are smaller, longer and darker, and follow its grain.
        let radius = (2.2 + 0.4 * nest + size * (0.7 + 0.5 * nest)) * self.pixels_per_micron;
        let elongation = 1.02 + stretch * (0.5 - 0.25 * nest);
        let direction =
            f64::from(self.grain_direction.at(x, y)) + (turn - 0.5) * (0.6 + 2.5 * nest);
        let nucleus = Nucleus {
            x,
            y,
            semi_major: radius * elongation,
            semi_minor: radius / elongation,
            orientation: direction.rem_euclid(std::f64::consts::PI),
            darkness: 0.52 + 0.38 * stain + 0.1 * (1.0 - nest),
        };
        let margin = nucleus.semi_major + 1.0;
        let inside = |centre: f64, side: usize| (margin..side as f64 - margin).contains(&centre);
        (inside(x, self.dimensions.width) && inside(y, self.dimensions.height)).then_some(nucleus)
    }
}

/// From 0 in stroma to 1 in a nest, given the sum of [`Tissue::nests`].
pub(super) fn nest_share(sum: f32) -> f32 {
    (0.5 + 3.0 * sum).clamp(0.0, 1.0)
}

/// Noises of different scales are independent, because the scale is part of the seed.
fn noise(seed: u64, pixels_per_micron: f64, microns: f64, amplitude: f32) -> Noise {
    Noise::new(hash(seed ^ microns.to_bits(), 1, 1), microns * pixels_per_micron, amplitude)
}
