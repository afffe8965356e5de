//! The settings of a step or a stage, in which `"$name"` stands for a parameter or prepared value.

use std::collections::BTreeSet;

use hetra::BoxError;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::{Area, Length, Values};

fn reference(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix('$')
}

/// The names that a table's settings refer to.
pub(super) fn references(table: &Table) -> Vec<&str> {
    table.values().filter_map(reference).collect()
}

/// The settings of one step, with lengths converted to the slide's pixels.
///
/// A setting that nothing asks for is an error, so a misspelt one is never ignored.
pub struct Settings<'a> {
    table: &'a Table,
    values: &'a Values,
    mpp: f64,
    asked: BTreeSet<&'static str>,
}

impl<'a> Settings<'a> {
    /// Has `read` take what it needs from `table`, and refuses anything that it leaves.
    pub(crate) fn read<T>(
        table: &'a Table,
        values: &'a Values,
        mpp: f64,
        read: impl FnOnce(&mut Self) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let mut settings = Self { table, values, mpp, asked: BTreeSet::new() };
        let outcome = read(&mut settings)?;
        match table.keys().find(|key| !settings.asked.contains(key.as_str())) {
            None => Ok(outcome),
            Some(key) if settings.asked.is_empty() => Err(format!("it takes no `{key}`").into()),
            Some(key) => {
                let known = Vec::from_iter(settings.asked).join(", ");
                Err(format!("it takes no `{key}`, only {known}").into())
            }
        }
    }

    /// The side of a pixel in microns.
    pub fn mpp(&self) -> f64 {
        self.mpp
    }

    /// A setting that may be left out.
    pub fn optional<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> Result<Option<T>, BoxError> {
        self.asked.insert(key);
        let Some(written) = self.table.get(key) else { return Ok(None) };
        let (place, value) = match reference(written) {
            None => (format!("`{key}`"), written),
            Some(name) => {
                let value = self.values.get(name).ok_or(format!("there is no value `{name}`"))?;
                (format!("`{key}`, from `{name}`"), value)
            }
        };
        let parsed = value.clone().try_into();
        parsed.map(Some).map_err(|error| format!("{place}: {}", error.message()).into())
    }

    /// A setting that must be there.
    pub fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<T, BoxError> {
        self.optional(key)?.ok_or_else(|| format!("`{key}` is missing").into())
    }

    /// A [`Length`], in pixels.
    pub fn length(&mut self, key: &'static str) -> Result<f64, BoxError> {
        Ok(self.get::<Length>(key)?.pixels(self.mpp))
    }

    /// A [`Length`], in [whole pixels](Length::whole_pixels).
    pub fn whole_length(&mut self, key: &'static str) -> Result<u32, BoxError> {
        Ok(self.get::<Length>(key)?.whole_pixels(self.mpp))
    }

    /// A [`Length`] that may be left out, in [whole pixels](Length::whole_pixels).
    pub fn optional_whole_length(&mut self, key: &'static str) -> Result<Option<u32>, BoxError> {
        Ok(self.optional::<Length>(key)?.map(|length| length.whole_pixels(self.mpp)))
    }

    /// An [`Area`], to the nearest pixel.
    pub fn area(&mut self, key: &'static str) -> Result<u32, BoxError> {
        Ok(self.get::<Area>(key)?.pixels(self.mpp))
    }

    /// Has `read` take the settings of an inner table that may be left out.
    pub(crate) fn optional_table<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Settings) -> Result<T, BoxError>,
    ) -> Result<Option<T>, BoxError> {
        let Some(table) = self.optional::<Table>(key)? else { return Ok(None) };
        let outcome = Settings::read(&table, self.values, self.mpp, read);
        outcome.map(Some).map_err(|error| format!("`{key}`: {error}").into())
    }
}
