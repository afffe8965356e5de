//! Reading users' files, and the quantities in them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;

use hetra_scheduler::Nanos;
use serde::de::{self, Deserialize, Deserializer, Visitor};
use toml::Spanned;

use crate::{Error, SECOND};

const LARGEST_FILE: u64 = 1 << 30;
/// About four months.
pub(crate) const LONGEST_SECONDS: f64 = 1e7;
/// A pebibyte.
const MOST_BYTES: f64 = (1_u64 << 50) as f64;

/// The text of a file. `others` are the names that would have done instead of a path.
pub(crate) fn read(path: &str, others: &[&str]) -> Result<String, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Error::input(path, format!("no such file, nor one of {}", others.join(", "))))
        }
        Err(error) => Err(Error::input(path, error)),
        Ok(length) if length as u64 > LARGEST_FILE => Err(Error::input(path, "larger than 1 GiB")),
        Ok(_) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}

/// A problem with a part of a TOML text, preceded by its line.
pub(crate) fn at<T>(text: &str, part: &Spanned<T>, problem: impl fmt::Display) -> String {
    let line = 1 + text.bytes().take(part.span().start).filter(|&byte| byte == b'\n').count();
    format!("line {line}: {problem}")
}

/// Refuses a number that is out of range or not a number.
pub(crate) fn within(what: &str, number: f64, range: RangeInclusive<f64>) -> Result<f64, String> {
    if range.contains(&number) {
        return Ok(number);
    }
    Err(format!("{what} is {number}, but must be from {} to {}", range.start(), range.end()))
}

/// Refuses a TOML file that is written for a later Hetra.
pub(crate) fn check_version(version: Option<u32>) -> Result<(), String> {
    match version {
        None | Some(1) => Ok(()),
        Some(other) => Err(format!("version {other} is not supported; only 1 is")),
    }
}

pub(crate) fn checked_bytes(bytes: f64) -> Result<u64, String> {
    Ok(within("the number of bytes", bytes, 0.0..=MOST_BYTES)?.ceil() as u64)
}

/// A size such as `16 MiB`, or a bare number of bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bytes(pub(crate) u64);

/// A rate such as `6 GB/s`, or a bare number of bytes a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bandwidth(pub(crate) f64);

/// A time such as `10 us`, or a bare number of seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Time(pub(crate) Nanos);

fn parse_bytes(text: &str) -> Result<f64, String> {
    if text.ends_with('b') && text.contains(char::is_uppercase) {
        return Err(format!("`{text}` may mean bits; write bytes, with a capital B"));
    }
    let size = text.parse::<bytesize::ByteSize>();
    size.map(|size| size.0 as f64).map_err(|_| format!("`{text}` is not a size such as `16 MiB`"))
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let finish = |bytes| checked_bytes(bytes).map(Self);
        deserializer.deserialize_any(Quantity { example: "16 MiB", parse: parse_bytes, finish })
    }
}

impl<'de> Deserialize<'de> for Bandwidth {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match text.strip_suffix("/s") {
            Some(size) => parse_bytes(size),
            None => Err(format!("`{text}` is not a bandwidth such as `6 GB/s`")),
        };
        let finish = |rate| within("the bytes a second", rate, 1.0..=f64::INFINITY).map(Self);
        deserializer.deserialize_any(Quantity { example: "6 GB/s", parse, finish })
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match humantime::parse_duration(text) {
            Ok(time) => Ok(time.as_secs_f64()),
            Err(error) => Err(format!("`{text}` is not a time such as `10 us`: {error}")),
        };
        let finish = |time| {
            let time = within("the time in seconds", time, 0.0..=LONGEST_SECONDS)?;
            Ok(Self((time * SECOND).round() as Nanos))
        };
        deserializer.deserialize_any(Quantity { example: "10 us", parse, finish })
    }
}

/// Takes a bare number, or text with a unit.
struct Quantity<T> {
    example: &'static str,
    parse: fn(&str) -> Result<f64, String>,
    finish: fn(f64) -> Result<T, String>,
}

impl<T> Visitor<'_> for Quantity<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a quantity such as \"{}\"", self.example)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text.trim()).and_then(self.finish).map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        (self.finish)(number).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_f64(number as f64)
    }
}
