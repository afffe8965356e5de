//! What each operation does for a pixel of dense tissue, from which its first estimates come.
//!
//! Bytes and launches are counted. Arithmetic also stands for loads from cache and shuffles, so it
//! is rounded to fit timings: `scripts/bench profiling priors` shows how well.

use hetra::{Linear, Operation, Work};

/// The bytes of a mask.
const BIT: f64 = 0.125;

/// A GPU runs integer instructions at half the rate of multiply-adds, which count two.
const INSTRUCTION: f64 = 4.0;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    on_cpu: Work,
    on_device: Work,
    /// On a core, where branches set the time and the roofline says little.
    nanoseconds: Option<f64>,
}

impl Cost {
    pub(super) fn of<I, O>(self, operation: Operation<I, O>) -> Operation<I, O> {
        let operation = operation.work(self.on_cpu).device_work(self.on_device);
        self.nanoseconds.map(Linear::per_unit).into_iter().fold(operation, Operation::cpu_time)
    }

    const fn launches(self, launches: u32) -> Self {
        Self { on_device: self.on_device.launches(launches), ..self }
    }

    /// For a device form that goes over the image several times, or makes scattered accesses.
    const fn device_bytes(mut self, streamed: f64, scattered: f64) -> Self {
        self.on_device.streamed_bytes = streamed;
        Self { on_device: self.on_device.scattered(scattered), ..self }
    }
}

/// Its time does not depend on the pixels. A core packs them into vectors, and a GPU mostly does not.
const fn regular(bytes: f64, arithmetic: f64, instructions: f64) -> Cost {
    let work = Work::streaming(bytes);
    Cost {
        on_cpu: work.arithmetic(arithmetic),
        on_device: work.arithmetic(INSTRUCTION * instructions),
        nanoseconds: None,
    }
}

const fn irregular(bytes: f64, nanoseconds: f64, instructions: f64) -> Cost {
    Cost { nanoseconds: Some(nanoseconds), ..regular(bytes, 0.0, instructions) }
}

pub(super) const DECONVOLVE: Cost = regular(4.0, 20.0, 17.0);
pub(super) const DARKNESS: Cost = regular(4.0, 4.0, 4.0);
pub(super) const COLOUR_RATIO: Cost = regular(3.0 + BIT, 10.0, 10.0);
pub(super) const UNLABELLED: Cost = regular(4.0 + BIT, 1.0, 3.0);
pub(super) const CARVE: Cost = regular(5.0, 6.0, 10.0);
pub(super) const GRADIENT: Cost = regular(2.0, 45.0, 35.0);
pub(super) const COMBINE_MASKS: Cost = regular(3.0 * BIT, 0.1, 0.2);

pub(super) const HISTOGRAM: Cost = irregular(4.0, 0.6, 20.0).launches(2);
pub(super) const RECONSTRUCT: Cost =
    irregular(3.0, 2.0, 800.0).device_bytes(30.0, 0.0).launches(12);
pub(super) const COMPONENTS: Cost =
    irregular(2.0 * BIT, 0.2, 10.0).device_bytes(1.0, 0.1).launches(5);
pub(super) const LABEL: Cost = irregular(4.0 + BIT, 0.3, 20.0).device_bytes(5.0, 0.1).launches(6);
pub(super) const DISTANCE: Cost = irregular(2.0 + BIT, 0.3, 50.0);
pub(super) const SMOOTH_DISTANCE: Cost = irregular(4.0, 0.4, 100.0);
pub(super) const WATERSHED: Cost = irregular(6.0, 1.3, 200.0).device_bytes(30.0, 1.0).launches(5);
pub(super) const OBJECTS: Cost = irregular(4.0, 0.35, 40.0).device_bytes(12.0, 0.2).launches(16);
pub(super) const STATISTICS: Cost = irregular(1.0, 0.15, 30.0).device_bytes(1.0, 0.1);
pub(super) const RING: Cost = irregular(1.0 + BIT, 0.7, 150.0).device_bytes(1.0, 0.2);
pub(super) const TEXTURE: Cost = irregular(1.0, 1.0, 200.0).device_bytes(1.0, 0.1);

pub(super) fn smooth(reach: usize) -> Cost {
    let taps = reach as f64 + 1.0;
    regular(2.0, 10.0 + 7.0 * taps, 12.0 + 13.0 * taps)
}

/// An erosion and a dilation, which together reach so far.
pub(super) fn open(reach: usize) -> Cost {
    regular(4.0, 3.0 * reach as f64, 7.0 * reach as f64).launches(2)
}

/// A device makes a pass for every 16 steps.
pub(super) fn reconstruct_within(reach: usize) -> Cost {
    let (steps, passes) = (reach as f64, reach.div_ceil(16) as u32);
    regular(3.0, 4.0 * steps, 16.0 * steps)
        .device_bytes(4.5 * f64::from(passes), 0.0)
        .launches(passes + 1)
}

/// So many erosions or dilations of a mask.
pub(super) fn mask_morphology(radius: u32, passes: u32) -> Cost {
    let steps = f64::from(passes) * (f64::from(radius) + 1.0);
    regular(2.0 * BIT * f64::from(passes), 1.5 * steps, steps).launches(passes)
}
