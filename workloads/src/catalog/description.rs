//! What users are told of operations and of the values between them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hetra::{DataType, WiringError};
use serde::{Deserialize, Serialize};

use super::Statistics;
use crate::features::{Objects, Outlines};
use crate::image::{Image, Rgb, Tile};
use crate::mask::Mask;
use crate::ops::grey::Histogram;
use crate::output::Block;
use crate::recipe::Fault;

/// A built-in operation, as a pipeline file uses it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Description {
    /// What a step's `op` calls it.
    pub name: String,
    /// The heading that it is listed under.
    pub group: String,
    /// What it gives, in a sentence.
    pub summary: String,
    /// The [kinds](kind) that it reads.
    pub inputs: Vec<String>,
    /// What it may read beside those.
    pub more_inputs: Option<String>,
    /// The kind that it gives.
    pub gives: String,
    /// Whether it has no form for accelerators.
    #[serde(default)]
    pub cpu_only: bool,
    /// By name.
    #[serde(default)]
    pub settings: BTreeMap<String, Setting>,
}

/// One setting of an operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Setting {
    /// A value that it may have, which shows its type and unit.
    pub example: toml::Value,
    /// Whether it may be left out.
    #[serde(default)]
    pub optional: bool,
    /// What it sets.
    pub meaning: String,
}

impl Description {
    /// Each built-in operation, group by group.
    pub fn all() -> &'static [Self] {
        #[derive(Deserialize)]
        struct File {
            operation: Vec<Description>,
        }
        static FILE: LazyLock<File> =
            LazyLock::new(|| toml::from_str(include_str!("operations.toml")).expect("it is valid"));
        &FILE.operation
    }
}

pub(super) fn kinds() -> [(&'static str, DataType); 14] {
    [
        ("tile", DataType::of::<Tile>()),
        ("colours", DataType::of::<Image<Rgb>>()),
        ("plane", DataType::of::<Image<u8>>()),
        ("mask", DataType::of::<Mask>()),
        ("heights", DataType::of::<Image<u16>>()),
        ("labels", DataType::of::<Image<u32>>()),
        ("i16", DataType::of::<Image<i16>>()),
        ("i32", DataType::of::<Image<i32>>()),
        ("f32", DataType::of::<Image<f32>>()),
        ("histogram", DataType::of::<Histogram>()),
        ("objects", DataType::of::<Objects>()),
        ("outlines", DataType::of::<Outlines>()),
        ("statistics", DataType::of::<Statistics>()),
        ("block", DataType::of::<Block>()),
    ]
}

/// What pipeline files call a type, such as `plane` for `Image<u8>`.
pub fn kind(data_type: DataType) -> String {
    let known = kinds().into_iter().find(|(_, known)| *known == data_type);
    known.map_or_else(|| data_type.to_string(), |(name, _)| name.to_owned())
}

/// Blames the first of the steps in `inputs` that has the wrong type, and says what would fit.
pub(crate) fn miswired(error: &WiringError, op: &str, inputs: &[String]) -> Fault {
    let [expected, given] = [&error.expected, &error.given]
        .map(|types| Vec::from_iter(types.iter().copied().map(kind)));
    let problem =
        format!("`{op}` takes ({}) but is given ({})", expected.join(", "), given.join(", "));
    let wrong = expected.iter().zip(&given).position(|(expected, given)| expected != given);
    let Some(wrong) = wrong.filter(|_| expected.len() == given.len()) else {
        let fix =
            if given.len() < expected.len() { "add what is missing" } else { "remove the rest" };
        return Fault::value(&["inputs"], format_args!("{problem}; {fix}"));
    };
    let count = |kinds: &[String], kind| kinds.iter().filter(|&other| other == kind).count();
    let (have, need, input) = (&given[wrong], &expected[wrong], &inputs[wrong]);
    let converts = |it: &&Description| it.inputs.first() == Some(have) && it.gives == *need;
    let converters = Description::all().iter().filter(converts).map(|it| format!("`{}`", it.name));
    let fix = match Vec::from_iter(converters).join(" or ") {
        _ if given.iter().all(|it| count(&given, it) == count(&expected, it)) => {
            "reorder them".into()
        }
        names if names.is_empty() => format!("name a step that gives {need} in place of `{input}`"),
        names => format!("to get {need} from `{input}`, put a step of {names} between them"),
    };
    Fault::value(&["inputs", input], format_args!("{problem}; {fix}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Catalog, Context};
    use crate::recipe::{Settings, Values};

    /// These are added by `--labels`, and are not for files to name.
    const INTERNAL: [&str; 3] = ["given_objects", "label_column", "read_labels"];

    #[test]
    fn each_operation_is_as_it_is_described() {
        let catalog = Catalog::default();
        let mut names =
            Vec::from_iter(Description::all().iter().map(|it| &*it.name).chain(INTERNAL));
        names.sort_unstable();
        assert_eq!(names, Vec::from_iter(catalog.factories.keys()));

        for described in Description::all() {
            let mut context = Context::without_slide();
            let data_type = |name: &String| kinds().into_iter().find(|it| it.0 == name).unwrap().1;
            context.inputs = described.inputs.iter().map(data_type).collect();
            context.input_names = vec!["input".into(); described.inputs.len()];
            let build = |left_out: &str| {
                let settings = described.settings.iter().filter(|(name, _)| *name != left_out);
                let table = settings.map(|(name, it)| (name.clone(), it.example.clone())).collect();
                Settings::read(&table, &Values::new(), 0.5, |settings| {
                    let operation = catalog.build(&described.name, settings, &context)?;
                    assert!(settings.asked().eq(described.settings.keys()), "{}", described.name);
                    Ok(operation)
                })
            };
            let operation = build("").unwrap();
            assert_eq!(operation.input_types(), context.inputs, "{}", described.name);
            assert_eq!(kind(operation.output_type()), described.gives, "{}", described.name);
            assert_eq!(operation.has_device_form(), !described.cpu_only, "{}", described.name);
            for (name, setting) in &described.settings {
                assert_eq!(build(name).is_ok(), setting.optional, "{} {name}", described.name);
            }
        }
    }
}
