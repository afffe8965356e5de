//! The fields of an [`Analysis`](super::Analysis) that need care to mean the same elsewhere.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number as text, since a JSON reader may round it.
pub(super) mod exact {
    use super::*;

    pub(in crate::analysis) fn serialize<S: Serializer>(
        number: &Option<f64>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        number.map(|number| number.to_string()).serialize(serializer)
    }

    pub(in crate::analysis) fn deserialize<'a, D: Deserializer<'a>>(
        deserializer: D,
    ) -> Result<Option<f64>, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?;
        text.map(|text| text.parse().map_err(serde::de::Error::custom)).transpose()
    }
}

pub(super) fn absolute<S: Serializer>(
    path: &Option<PathBuf>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let path = path.as_ref().map(std::path::absolute).transpose();
    path.map_err(serde::ser::Error::custom)?.serialize(serializer)
}
