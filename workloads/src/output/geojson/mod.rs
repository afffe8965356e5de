//! Outlines and measurements as a gzipped `FeatureCollection` of QuPath's detections.

mod gzip;

use std::io::{self, Write};
use std::sync::Arc;

use super::polygons::{Point, Tracer};
use super::{Findings, SlideRun};
use crate::image::Dimensions;
use crate::table::{Table, Values};
use gzip::{Compressor, Part, Phrase};

const PROPERTIES: &str = r#"},"properties":{"objectType":"detection","classification":{"name":"Nucleus","color":[0,200,120]},"measurements":{"id":"#;

/// A line for each object, with ids counting from `first_id`.
pub(crate) fn features(findings: &Findings, first_id: u64, slide: Dimensions) -> Part {
    let (mut out, mut tracer, mut text) = (Compressor::new(), Tracer::default(), Vec::new());
    let mut opening = Phrase::new("\n{\"type\":\"Feature\",\"id\":\"");
    let mut geometries = ["Polygon", "MultiPolygon"]
        .map(|kind| Phrase::new(format!(r#"","geometry":{{"type":"{kind}","coordinates":"#)));
    let (mut properties, mut keys) = (Phrase::new(PROPERTIES), keys(&findings.table));
    for ((row, runs), id) in findings.footprints.iter().enumerate().zip(first_id..) {
        if id > 1 {
            out.text(b",");
        }
        out.phrase(&mut opening);
        out.text(&uuid(slide, runs));

        let polygons = tracer.trace(runs);
        let is_multiple = polygons.clone().count() != 1;
        out.phrase(&mut geometries[usize::from(is_multiple)]);
        text.clear();
        list(&mut text, polygons, |text, rings| list(text, rings, ring));
        out.text(if is_multiple { &text } else { &text[1..text.len() - 1] });

        out.phrase(&mut properties);
        out.text(itoa::Buffer::new().format(id).as_bytes());
        measurements(&mut out, &findings.table, row, &mut keys);
        out.text(b"}}}");
    }
    out.finish()
}

/// Writes a file of the [`features`] of every block.
pub(crate) fn write(file: impl Write, parts: impl Iterator<Item = Arc<Part>>) -> io::Result<()> {
    let [opening, closing] =
        [r#"{"type":"FeatureCollection","features":["#, "\n]}\n"].map(|text| {
            let mut out = Compressor::new();
            out.text(text.as_bytes());
            Arc::new(out.finish())
        });
    gzip::write(file, [opening].into_iter().chain(parts).chain([closing]))
}

fn keys(table: &Table) -> Vec<Phrase> {
    let names = table.columns.iter().map(|column| serde_json::Value::from(column.name.as_str()));
    names.map(|name| Phrase::new(format!(",{name}:"))).collect()
}

/// QuPath takes only numbers, so a flag is 0 or 1, and an undefined value is left out.
fn measurements(out: &mut Compressor, table: &Table, row: usize, keys: &mut [Phrase]) {
    let (mut integer, mut float) = (itoa::Buffer::new(), zmij::Buffer::new());
    for (column, key) in table.columns.iter().zip(keys) {
        let number = match &column.values {
            Values::Flags(values) => integer.format(u8::from(values[row])),
            Values::Integers(values) => integer.format(values[row]),
            Values::Floats(values) if values[row].is_finite() => float.format_finite(values[row]),
            Values::Doubles(values) if values[row].is_finite() => float.format_finite(values[row]),
            Values::Floats(_) | Values::Doubles(_) => continue,
        };
        out.phrase(key);
        out.text(number.as_bytes());
    }
}

fn ring(text: &mut Vec<u8>, points: &[Point]) {
    let mut integer = itoa::Buffer::new();
    list(text, points, |text, &point| {
        list(text, point, |text, n| text.extend_from_slice(integer.format(n).as_bytes()));
    });
}

fn list<T>(
    text: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    text.push(b'[');
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            text.push(b',');
        }
        write(text, item);
    }
    text.push(b']');
}

/// A version 8 UUID. Its first half is a hash of the slide's size and the object's pixels. Its
/// second half is the object's first pixel, which no other object of the slide has.
fn uuid(slide: Dimensions, runs: &[SlideRun]) -> [u8; 36] {
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * 0x9E37_79B9_7F4A_7C15;
        product as u64 ^ (product >> 64) as u64
    };
    let place = |run: &SlideRun| u64::from(run.y) << 31 | u64::from(run.start);
    let of_slide = mix(mix(0, slide.width as u64), slide.height as u64);
    let hash = runs.iter().fold(of_slide, |hash, run| mix(mix(hash, place(run)), run.end.into()));
    let (first, second) = (hash & !0xF000 | 0x8000, 1 << 63 | runs.first().map_or(0, place));
    let mut bits = u128::from(first) << 64 | u128::from(second);
    let mut text = *b"00000000-0000-0000-0000-000000000000";
    for digit in text.iter_mut().rev().filter(|digit| **digit != b'-') {
        *digit = b"0123456789abcdef"[bits as usize & 15];
        bits >>= 4;
    }
    text
}
