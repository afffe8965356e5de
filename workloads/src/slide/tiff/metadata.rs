//! What descriptions and resolution tags say about a TIFF's images.

use tiff::tags::Tag;

use super::TEXT_HEAD_BYTES;
use super::directory::Directory;
use crate::image::Dimensions;
use crate::slide::Cause;
use crate::slide::pixel_size::{Claim, PixelSizeOrigin};

const MOST_DESCRIPTION_BYTES: u64 = 32 << 20;
const MOST_XML_NODES: u32 = 1 << 20;

/// Whether an image of this name shows the label or the whole glass instead of the scan, as in
/// "label 387x463" or "macro image".
pub(super) fn names_a_side_image(name: &str) -> bool {
    let name = name.trim().to_lowercase();
    ["label", "macro", "overview", "thumbnail"].iter().any(|kind| {
        let rest = name.strip_prefix(kind).map(str::trim_start);
        let is_size = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == 'x');
        rest.is_some_and(|rest| rest == "image" || is_size(rest))
    })
}

/// The images that a file's OME-XML lists, which are matched to directories by their size.
#[derive(Default)]
pub(super) struct Ome(Vec<OmeImage>);

struct OmeImage {
    dimensions: Dimensions,
    is_side_image: bool,
    microns: Option<[f64; 2]>,
}

impl Ome {
    /// Empty if the description is not OME-XML.
    pub(super) fn read(first: &Directory) -> Result<Self, Cause> {
        let head = first.text(Tag::ImageDescription, TEXT_HEAD_BYTES)?;
        let is_xml = head.trim_start_matches('\u{FEFF}').trim_start().starts_with('<');
        if !is_xml || !head.contains("<OME") && !head.contains(":OME") {
            return Ok(Self::default());
        }
        let text = first.text(Tag::ImageDescription, MOST_DESCRIPTION_BYTES)?;
        let options =
            roxmltree::ParsingOptions { nodes_limit: MOST_XML_NODES, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(text.trim(), options)
            .map_err(|error| Cause::damaged(format_args!("its OME-XML cannot be read: {error}")))?;
        let images = document.root_element().children().filter(|node| node.has_tag_name("Image"));
        Ok(Self(images.filter_map(OmeImage::parse).collect()))
    }

    fn image(&self, dimensions: Dimensions) -> Option<&OmeImage> {
        self.0.iter().find(|image| image.dimensions == dimensions)
    }

    pub(super) fn is_side_image(&self, dimensions: Dimensions) -> bool {
        self.image(dimensions).is_some_and(|image| image.is_side_image)
    }
}

impl OmeImage {
    fn parse(image: roxmltree::Node) -> Option<Self> {
        let pixels = image.children().find(|node| node.has_tag_name("Pixels"))?;
        let size = |name| pixels.attribute(name)?.trim().parse().ok();
        let microns = |name: &str| {
            let unit = pixels.attribute(format!("{name}Unit").as_str()).unwrap_or("µm");
            Some(decimal(pixels.attribute(name)?)? * microns_in(unit)?)
        };
        Some(Self {
            dimensions: Dimensions::new(size("SizeX")?, size("SizeY")?),
            is_side_image: image.attribute("Name").is_some_and(names_a_side_image),
            microns: microns("PhysicalSizeX").zip(microns("PhysicalSizeY")).map(Into::into),
        })
    }
}

/// Everything that the file says of the main image's pixel size, the most specific first.
pub(super) fn claims(main: &Directory, size: Dimensions, ome: &Ome) -> Result<Vec<Claim>, Cause> {
    let description = main.text(Tag::ImageDescription, MOST_DESCRIPTION_BYTES)?;
    let resolution = main.fraction(Tag::XResolution)?.zip(main.fraction(Tag::YResolution)?);
    let in_unit = |unit_microns: f64| {
        let (x, y) = resolution?;
        Some([x, y].map(|(pixels, units)| unit_microns * units / pixels))
    };
    let tiff_unit = match main.number(Tag::ResolutionUnit)? {
        None | Some(2) => microns_in("inch"),
        Some(3) => microns_in("cm"),
        Some(_) => None,
    };
    let claims = [
        (PixelSizeOrigin::Aperio, aperio_microns(&description).map(|side| [side; 2])),
        (PixelSizeOrigin::Ome, ome.image(size).and_then(|image| image.microns)),
        (PixelSizeOrigin::ImageJ, imagej_unit(&description).and_then(in_unit)),
        (PixelSizeOrigin::Tiff, tiff_unit.and_then(in_unit)),
    ];
    let claim = |(origin, microns): (_, Option<_>)| Some(Claim { origin, microns: microns? });
    Ok(claims.into_iter().filter_map(claim).collect())
}

/// The description is a history, newest step first, and then `|key = value` pairs.
fn aperio_microns(description: &str) -> Option<f64> {
    let (history, pairs) = description.strip_prefix("Aperio")?.split_once('|')?;
    // A reduced copy, as in "2220x2967 -> 574x768", repeats the pixel size of its original.
    if history.contains("->") {
        return None;
    }
    let mut pairs = pairs.split('|').filter_map(|pair| pair.split_once('='));
    decimal(pairs.find(|(key, _)| key.trim() == "MPP")?.1)
}

/// The microns in the unit that an ImageJ description gives to the resolution tags.
fn imagej_unit(description: &str) -> Option<f64> {
    let mut lines = description.strip_prefix("ImageJ=")?.lines();
    microns_in(lines.find_map(|line| line.strip_prefix("unit="))?)
}

/// Some scanners write the decimal comma of their locale.
fn decimal(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok()
}

fn microns_in(unit: &str) -> Option<f64> {
    match unit.trim() {
        "nm" => Some(1e-3),
        // The micro sign, the Greek letter, and ImageJ's escape for the first.
        "\u{B5}m" | "\u{3BC}m" | "\\u00B5m" | "um" | "micron" | "microns" | "micrometer" => {
            Some(1.0)
        }
        "mm" => Some(1e3),
        "cm" => Some(1e4),
        "in" | "inch" => Some(25_400.0),
        "m" => Some(1e6),
        _ => None,
    }
}
