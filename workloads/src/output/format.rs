//! The files that a run can write.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A form of a slide's results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// The table, typed and compact.
    #[default]
    Parquet,
    /// The table as text.
    Csv,
    /// Outlines with their measurements, for QuPath.
    GeoJson,
    /// An image whose pixels are the table's ids.
    Labels,
}

/// A name that no [`Format`] has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no format is called `{0}`")]
pub struct UnknownFormat(String);

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Parquet, Self::Csv, Self::GeoJson, Self::Labels];

    /// The name that `--format` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::GeoJson => "geojson",
            Self::Labels => "labels",
        }
    }

    /// The name of its file.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Parquet => "objects.parquet",
            Self::Csv => "objects.csv",
            Self::GeoJson => "objects.geojson.gz",
            Self::Labels => "labels.ome.tif",
        }
    }
}

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let format = Self::ALL.iter().find(|format| format.name() == name);
        format.copied().ok_or_else(|| UnknownFormat(name.to_owned()))
    }
}
