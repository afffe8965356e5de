//! Stains the tissue, and shines light through it.

use super::noise::Noise;
use super::tissue::{Nucleus, Tissue, nest_share};
use crate::image::{Rect, Rgb};

/// What each stain absorbs of red, green and blue, after Ruifrok and Johnston.
const HAEMATOXYLIN: [f32; 3] = [0.65, 0.70, 0.29];
const EOSIN: [f32; 3] = [0.10, 0.95, 0.26];
const GLASS: [f32; 3] = [244.0, 242.0, 245.0];

/// Paints rectangles, reusing its buffers.
pub(super) struct Painter {
    tissue: Tissue,
    fields: [Vec<f32>; 4],
    haematoxylin: Vec<f32>,
    eosin: Vec<f32>,
    pixels: Vec<Rgb>,
}

impl Painter {
    pub(super) fn new(tissue: Tissue) -> Self {
        let (fields, (haematoxylin, eosin, pixels)) = Default::default();
        Self { tissue, fields, haematoxylin, eosin, pixels }
    }

    /// The pixels of `rect` in row order.
    pub(super) fn paint(&mut self, rect: Rect) -> &[Rgb] {
        self.stain_background(rect);
        for nucleus in self.tissue.nuclei_near(rect) {
            self.stain_nucleus(&nucleus, rect);
        }
        self.pixels.resize(rect.dimensions().area(), [0; 3]);
        let stains = self.haematoxylin.iter().zip(&self.eosin);
        for (pixel, (blue, pink)) in self.pixels.iter_mut().zip(stains) {
            for (channel, value) in pixel.iter_mut().enumerate() {
                let density = blue * HAEMATOXYLIN[channel] + pink * EOSIN[channel];
                *value = (GLASS[channel] * transmitted(density)) as u8;
            }
        }
        &self.pixels
    }

    fn stain_background(&mut self, rect: Rect) {
        let tissue = &self.tissue;
        let fibres = [tissue.noise(131.0, 5.0), tissue.noise(19.0, 0.3), tissue.noise(4.7, 0.12)];
        let grain = [tissue.noise(2.9, 0.6), tissue.noise(1.1, 0.6)];
        let noises: [&[Noise]; 4] = [&tissue.cover, &tissue.nests, &fibres, &grain];
        let area = rect.dimensions().area();
        for (field, noises) in self.fields.iter_mut().zip(noises) {
            field.clear();
            field.resize(area, 0.0);
            noises.iter().for_each(|noise| noise.add_to(field, rect));
        }

        self.haematoxylin.resize(area, 0.0);
        self.eosin.resize(area, 0.0);
        let [cover, nests, fibres, grain] = self.fields.each_ref().map(|field| &field[..area]);
        let (haematoxylin, eosin) = (&mut self.haematoxylin[..area], &mut self.eosin[..area]);
        for at in 0..area {
            let cover = (40.0 * (cover[at] + Tissue::COVER_BIAS)).clamp(0.0, 1.0);
            let nest = nest_share(nests[at]);
            // The contour lines of smooth noise pass for wavy bundles of collagen.
            let phase = 2.5 * fibres[at] + 16.0;
            let fibre = (2.0 * (phase - phase as i32 as f32) - 1.0).abs();
            let stroma = 0.09 + 0.19 * fibre * (2.0 - fibre);
            let texture = 1.0 + 0.28 * grain[at];
            haematoxylin[at] = cover * texture * (0.04 + 0.09 * nest) + 0.004 * (1.0 + grain[at]);
            eosin[at] = cover * texture * (stroma + nest * (0.15 + 0.03 * fibre - stroma));
        }
    }

    fn stain_nucleus(&mut self, nucleus: &Nucleus, rect: Rect) {
        let [.., grain] = &self.fields;
        let (sin, cos) = libm::sincos(nucleus.orientation);
        let reach = nucleus.semi_major + 1.0;
        let span = |centre: f64, from: usize, to: usize| {
            from.max((centre - reach) as usize)..to.min((centre + reach) as usize + 1)
        };
        for y in span(nucleus.y, rect.y, rect.bottom()) {
            for x in span(nucleus.x, rect.x, rect.right()) {
                let (right, down) = (x as f64 + 0.5 - nucleus.x, y as f64 + 0.5 - nucleus.y);
                let along = (right * cos + down * sin) / nucleus.semi_major;
                let across = (down * cos - right * sin) / nucleus.semi_minor;
                let radius = (along * along + across * across).sqrt();
                // The edge fades over about a pixel.
                let share = (0.5 + (1.0 - radius) * nucleus.semi_minor).clamp(0.0, 1.0) as f32;
                let at = (y - rect.y) * rect.width + x - rect.x;
                let chromatin = nucleus.darkness as f32 * (1.0 + 0.3 * grain[at]);
                self.haematoxylin[at] += share * (chromatin - self.haematoxylin[at]);
                self.eosin[at] += share * (0.16 - self.eosin[at]);
            }
        }
    }
}

/// The share of light that an optical density lets through: close to 10 to the minus `density`, in
/// plain arithmetic that vectorises and rounds alike everywhere.
fn transmitted(density: f32) -> f32 {
    let mut share = 1.0 - density * std::f32::consts::LN_10 / 64.0;
    for _ in 0..6 {
        share *= share;
    }
    share
}
