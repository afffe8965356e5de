//! Pipelines as TOML files: a graph of named operations in three stages.
//!
//! **Prepare** reduces a fixed sample of the slide to slide-wide values, **tiles** does the work,
//! and **assemble** joins the tiles' blocks. `docs/pipelines.md` describes the format.

mod choices;
mod error;
mod file;
mod given;
mod graph;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod units;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

pub(crate) use error::{Fault, Place, advice};
pub use error::{RecipeError, SetError};
pub(crate) use file::{Reduction, Step};
pub use settings::Settings;
pub(crate) use settings::{FORMULA, mentions};
pub use units::{Area, Length};

use file::RecipeFile;
use source::Source;

/// Slide-wide values and parameters, by name.
pub type Values = BTreeMap<String, toml::Value>;

const BUILT_IN: &[(&str, &str)] = &[
    ("nuclei", include_str!("../../pipelines/nuclei.toml")),
    ("teodoro", include_str!("../../pipelines/teodoro.toml")),
];

/// The name by which steps read the tile.
pub(crate) const TILE: &str = "tile";

/// A pipeline file whose names all resolve and that has no cycle.
///
/// Its operations, with their settings and types, are checked when it is run or
/// [planned](crate::analysis::Analysis::plan).
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(into = "Source", try_from = "Source")]
pub struct Recipe {
    source: Source,
    name: String,
    file: RecipeFile,
}

impl Recipe {
    /// The largest file that is read.
    pub const MOST_BYTES: u64 = 1 << 20;

    /// The most steps and prepared values in a file.
    pub const MOST_STEPS: usize = 500;

    /// The names of the built-in pipelines.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// A built-in pipeline, such as `nuclei`.
    pub fn built_in(name: &str) -> Option<Self> {
        let (name, text) = BUILT_IN.iter().find(|built_in| built_in.0 == name)?;
        Some(Self::parse(name, text).expect("built-in pipelines are valid"))
    }

    /// Reads a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RecipeError> {
        let name = path.as_ref().display().to_string();
        let mut text = String::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(Self::MOST_BYTES + 1).read_to_string(&mut text));
        match read {
            Ok(bytes) if bytes as u64 <= Self::MOST_BYTES => Self::parse(&name, &text),
            Ok(_) => Err(RecipeError::new(&name, "a pipeline file may be at most 1 MiB")),
            Err(cause) => Err(RecipeError::new(&name, cause)),
        }
    }

    /// Reads a file's text. `name` stands for it in errors and records.
    pub fn parse(name: &str, text: &str) -> Result<Self, RecipeError> {
        let file = RecipeFile::parse(name, text)?;
        let recipe = Self { source: Source::new(name, text), name: name.to_owned(), file };
        recipe.check_graph()?;
        recipe.check_choices()?;
        Ok(recipe)
    }

    /// The built-in name or the file's path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The parameters, with any that were [set](Self::set).
    pub fn parameters(&self) -> &Values {
        &self.file.parameters
    }

    /// Changes a parameter, or fixes a value that the prepare stage would otherwise find.
    ///
    /// `value` is written as in TOML, except that text needs no quotes and a list no brackets.
    /// A parameter that is a float stays one, since a formula divides integers differently.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), SetError> {
        let change = (name.to_owned(), value.to_owned());
        let list = value.contains(',').then(|| format!("[{value}]").parse().ok()).flatten();
        let value = value.parse().ok().or(list).unwrap_or_else(|| value.into());
        let refuse = |cause| SetError(RecipeError::new(&self.name, cause));
        self.check_choice(name, &value).map_err(refuse)?;
        let RecipeFile { parameters, prepare, .. } = &mut self.file;
        if prepare.values.remove(name).is_none() && !parameters.contains_key(name) {
            let known = parameters.keys().chain(prepare.values.keys()).map(String::as_str);
            return Err(refuse(format!("it has no parameter `{name}`{}", advice(name, known))));
        }
        let value = match (parameters.get(name), value) {
            (Some(toml::Value::Float(_)), toml::Value::Integer(whole)) => (whole as f64).into(),
            (_, value) => value,
        };
        parameters.insert(name.to_owned(), value);
        self.source.changes.push(change);
        Ok(())
    }

    /// The operations that its steps name.
    pub(crate) fn operations(&self) -> impl Iterator<Item = &str> {
        let RecipeFile { prepare, tiles, .. } = &self.file;
        prepare.steps.values().chain(tiles.steps.values()).map(|step| step.op.as_str())
    }

    /// The `[prepare]` table's own settings.
    pub(crate) fn sampling(&self) -> &toml::Table {
        &self.file.prepare.settings
    }

    /// The `[tiles]` table's own settings.
    pub(crate) fn tiling(&self) -> &toml::Table {
        &self.file.tiles.settings
    }

    /// The step whose output is each tile's block.
    pub(crate) fn final_step(&self) -> &str {
        &self.file.assemble.blocks
    }
}
