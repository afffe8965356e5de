//! Numbers and pixels as they appear on the page.

use base64::prelude::{BASE64_STANDARD, Engine};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use maud::{Markup, PreEscaped, html};

use crate::image::{Dimensions, Rgb};

const JPEG_QUALITY: u8 = 85;

/// A whole number with commas between its thousands.
pub(super) fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A number to three significant digits, or whole if it has more.
pub(super) fn figure(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        ..1e-3 | 1e9.. => format!("{number:.1e}"),
        size @ 999.5.. => {
            format!("{}{}", if number < 0.0 { "-" } else { "" }, count(size.round() as u64))
        }
        size => format!("{number:.*}", (2.0 - size.log10().floor()) as usize),
    }
}

/// A time in the unit that suits it.
pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{} ms", figure(seconds * 1e3)),
        _ => format!("{} s", figure(seconds)),
    }
}

/// A square of one colour, for a legend.
pub(super) fn swatch(colour: &str) -> Markup {
    html! { i style={ "background:" (colour) } {} }
}

/// An image as a `data:` URL. An empty one gives an empty URL, which browsers leave blank.
pub(super) fn jpeg_url(pixels: &[Rgb], Dimensions { width, height }: Dimensions) -> Markup {
    let mut jpeg = Vec::new();
    let mut encoder = Encoder::new(&mut jpeg, JPEG_QUALITY);
    encoder.set_sampling_factor(SamplingFactor::F_2_2);
    PreEscaped(
        match encoder.encode(pixels.as_flattened(), width as u16, height as u16, ColorType::Rgb) {
            Ok(()) => format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg)),
            Err(_) => "data:,".into(),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let figures = [0.0, 0.012_34, -5.0, 123.4, 999.7, -1_234_567.0, 2e-7].map(figure);
        assert_eq!(figures, ["0", "0.0123", "-5.00", "123", "1,000", "-1,234,567", "2.0e-7"]);
    }
}
