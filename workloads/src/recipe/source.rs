//! A pipeline as its user gave it, which is how it travels and is fingerprinted.

use hetra::BoxError;
use serde::{Deserialize, Serialize};

use super::Recipe;

/// A file's text, and what has been done to it since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Source {
    name: String,
    pub(super) text: String,
    pub(super) changes: Vec<(String, String)>,
    pub(super) takes_given_labels: bool,
}

impl Source {
    pub(super) fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            changes: Vec::new(),
            takes_given_labels: false,
        }
    }
}

impl From<Recipe> for Source {
    fn from(recipe: Recipe) -> Self {
        recipe.source
    }
}

impl TryFrom<Source> for Recipe {
    type Error = BoxError;

    fn try_from(source: Source) -> Result<Self, BoxError> {
        let mut recipe = Self::parse(&source.name, &source.text)?;
        source.changes.iter().try_for_each(|(name, value)| recipe.set(name, value))?;
        if source.takes_given_labels {
            recipe.take_given_labels();
        }
        Ok(recipe)
    }
}
