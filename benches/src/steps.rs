//! The operations that are timed one by one, each on the results of those before it.

use anyhow::Result;
use hetra::devices::{DeviceError, Queue};
use hetra::{OnDevice, Portable};
use hetra_workloads::features::{Objects, Select, Summarize};
use hetra_workloads::image::{Image, Rgb, Tile};
use hetra_workloads::mask::Mask;
use hetra_workloads::ops::{binary, grey};
use hetra_workloads::slide::Slide;
use hetra_workloads::synthetic::SyntheticSlide;

/// Launches an operation whose inputs are on the device already.
pub type DeviceCall<'a, T> = Box<dyn Fn(&mut Queue) -> Result<OnDevice<T>, DeviceError> + 'a>;

/// An operation with its inputs.
pub struct Step<'a, T: Portable> {
    /// Unique among the steps.
    pub name: &'static str,
    /// The size of the inputs together.
    pub input_bytes: usize,
    /// Runs the CPU form.
    pub on_cpu: &'a dyn Fn() -> T,
    /// Copies the inputs to a device.
    pub upload: &'a dyn Fn(&mut Queue) -> Result<DeviceCall<'a, T>, DeviceError>,
}

/// What a benchmark does with each step.
pub trait Visitor {
    /// Returns the value that later steps take as this one's result.
    fn visit<T: Portable>(&mut self, step: &Step<'_, T>) -> Result<T>;
}

/// Visits an operation with its inputs and any further argument.
macro_rules! step {
    ($visitor:ident, $name:literal, formula $formula:expr, $($input:ident),+) => {{
        let formula = &$formula;
        step!(@ $visitor, $name, [$($input),+],
            formula.apply(&[$(&$input),+]).expect("the inputs suit the formula"),
            |queue| formula.apply_on_device(queue, &[$(&$input),+]))
    }};
    ($visitor:ident, $name:literal, $operation:expr, $($input:ident),+ $(; $further:expr)?) => {{
        let operation = &$operation;
        step!(@ $visitor, $name, [$($input),+],
            operation.apply($(&$input),+ $(, $further)?),
            |queue| operation.apply_on_device(queue, $(&$input),+ $(, $further)?))
    }};
    (@ $visitor:ident, $name:literal, [$($input:ident),+], $on_cpu:expr, |$queue:ident| $on_device:expr) => {{
        $visitor.visit(&Step {
            name: $name,
            input_bytes: 0 $(+ $input.payload().len())+,
            on_cpu: &|| $on_cpu,
            upload: &|queue| {
                $(let $input = OnDevice::upload(queue, &$input)?;)+
                Ok(Box::new(move |$queue| $on_device))
            },
        })?
    }};
}

/// The whole of a synthetic slide, as it reads from its file.
pub fn pixels_of(slide: &SyntheticSlide) -> Result<Image<Rgb>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("tile.tif");
    slide.write(&path)?;
    Ok(Slide::open(path)?.read(slide.dimensions.into())?)
}

/// Visits every step in order, and returns the nuclei.
///
/// The settings are close to the `nuclei` pipeline's at 0.5 microns a pixel, with every length
/// multiplied by `zoom`. `benches/gpu-check/peer_cupy.py` has the same ones.
pub fn walk(pixels: &Image<Rgb>, zoom: u32, visitor: &mut impl Visitor) -> Result<Objects> {
    use binary::*;
    use grey::*;

    let size = pixels.dimensions();
    let tile = &Tile { core: size.into(), window: size.into(), slide: size };
    let (scale, min_area) = (f64::from(zoom), 30 * zoom * zoom);
    let pixels = pixels.clone();

    let deconvolve = Deconvolve::new(Deconvolve::HAEMATOXYLIN, Deconvolve::EOSIN)?;
    let stain = step!(visitor, "deconvolve", deconvolve, pixels);
    let smoothed = step!(visitor, "smooth", Smooth::new(0.5 * scale)?, stain);
    let opened = step!(visitor, "open", Open::new(14 * zoom as usize)?, smoothed);
    step!(visitor, "reconstruct", Reconstruct, opened, smoothed);
    let within = ReconstructWithin::new(8 * zoom as usize)?;
    let base = step!(visitor, "reconstruct_within", within, opened, smoothed);
    let peaks: Image<u8> = step!(visitor, "subtract", formula subtract(), smoothed, base);
    step!(visitor, "histogram", TissueHistogram, peaks, pixels; tile.core);
    let candidates: Mask = step!(visitor, "threshold", formula threshold(30), peaks);
    let filled = step!(visitor, "fill_holes", FillHoles::new(Some(20 * zoom)), candidates);
    let tidied = step!(visitor, "open_mask", Opening::new(2 * zoom)?, filled);
    let clumps = step!(visitor, "area_filter", AreaFilter::new(min_area), tidied);
    step!(visitor, "label", Label::new(Connectivity::Eight), clumps);
    let distances = step!(visitor, "distance", DistanceTransform::new(12 * zoom)?, clumps);
    let heights = step!(visitor, "smooth_distance", SmoothDistance::new(0.5 * scale)?, distances);
    let slopes = step!(visitor, "gradient", Gradient, stain);
    let relief = step!(visitor, "carve", Carve::new(1.2 * scale * scale)?, heights, slopes; 30);
    let labels = step!(visitor, "watershed", Watershed::new(0.6 * scale, 6 * zoom)?, relief);
    let nuclei = step!(visitor, "objects", Select::at_least(min_area), labels; tile);
    step!(visitor, "statistics", Summarize::intensity(), nuclei, stain);
    Ok(nuclei)
}
