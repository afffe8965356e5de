//! The operations that pipeline files can name.

mod binary;
mod build;
mod combine;
mod cost;
mod description;
mod formula;
mod given;
mod grey;
mod grey_slide;
mod measure;
mod slide;
mod write;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use hetra::{AnyOperation, BoxError, DataType, Linear};

use crate::output::BlockStore;
use crate::recipe::{Fault, Recipe, Settings, advice};
use crate::slide::Slide;
use build::Additions;
pub use build::Build;
pub(crate) use build::hash;
pub(crate) use description::miswired;
pub use description::{Description, Setting, kind};
pub(crate) use given::GivenLabels;
pub use hetra::Reach;
pub use measure::Statistics;
pub(crate) use slide::Glass;

/// What an operation may know of the run that it is built for.
pub struct Context {
    /// The slide.
    pub slide: Arc<Slide>,
    /// The types of the inputs that the step names.
    pub inputs: Vec<DataType>,
    /// Their names.
    pub(crate) input_names: Vec<String>,
    /// The names of the values that the prepare stage finds.
    pub(crate) prepared: Vec<String>,
    pub(crate) blocks: Arc<BlockStore>,
    glass: Option<Arc<Glass>>,
    pub(crate) labels: Option<GivenLabels>,
    /// The least area that an earlier step lets through, which bounds the number of objects.
    smallest_object: Cell<u32>,
    /// Whether an earlier step measures texture, which has the most columns.
    has_texture: Cell<bool>,
    reach: Cell<Option<Reach>>,
}

impl Context {
    pub(crate) fn new(slide: Arc<Slide>, blocks: Arc<BlockStore>, glass: Option<Glass>) -> Self {
        let (glass, smallest_object) = (glass.map(Arc::new), Cell::new(u32::MAX));
        Self {
            slide,
            inputs: Vec::new(),
            input_names: Vec::new(),
            prepared: Vec::new(),
            blocks,
            glass,
            labels: None,
            smallest_object,
            has_texture: Cell::default(),
            reach: Cell::default(),
        }
    }

    /// For operations that are only looked at. Its slide is large and cannot be read.
    pub(crate) fn without_slide() -> Self {
        Self::new(Arc::new(Slide::stand_in()), Arc::new(BlockStore::new(PathBuf::new(), 0)), None)
    }

    /// States how far the operation being built looks, from which the tiles' halo is worked out.
    /// Without that or [its own](hetra::Operation::reach), it counts as unbounded.
    pub fn set_reach(&self, reach: Reach) {
        self.reach.set(Some(reach));
    }
}

type Built = Result<AnyOperation, BoxError>;
type Factory = Arc<dyn Fn(&mut Settings, &Context) -> Built + Send + Sync>;

/// Names, each with a function that builds the operation from a step's settings.
#[derive(Clone)]
pub struct Catalog {
    factories: BTreeMap<String, Factory>,
    additions: Additions,
}

impl Default for Catalog {
    /// The built-in operations.
    fn default() -> Self {
        let mut catalog = Self { factories: BTreeMap::new(), additions: Additions::default() };
        for register in [
            slide::register,
            grey::register,
            formula::register,
            binary::register,
            combine::register,
            given::register,
            grey_slide::register,
            measure::register,
            write::register,
        ] {
            register(&mut catalog);
        }
        Self { additions: Additions::default(), ..catalog }
    }
}

impl Catalog {
    /// Adds an operation, or replaces the one of that name.
    ///
    /// Work that needs it is shared only with the very same program, unless it is given a
    /// [version](Self::set_version).
    pub fn register<O: Into<AnyOperation>>(
        &mut self,
        name: &str,
        build: impl Fn(&mut Settings, &Context) -> Result<O, BoxError> + Send + Sync + 'static,
    ) {
        let factory =
            move |settings: &mut Settings, context: &Context| Ok(build(settings, context)?.into());
        let is_known = self.factories.insert(name.to_owned(), Arc::new(factory)).is_some();
        let was_added = self.additions.versions.insert(name.to_owned(), None).is_some();
        self.additions.replaces_built_in |= is_known && !was_added;
    }

    /// Promises that every program with this version of a [registered](Self::register) operation
    /// gives the same results by it. They may then share a cluster's job, or resume each other's run.
    ///
    /// # Panics
    ///
    /// If no operation of that name has been registered.
    pub fn set_version(&mut self, name: &str, version: &str) {
        let stated = self.additions.versions.get_mut(name).expect("the operation is registered");
        *stated = Some(version.to_owned());
    }

    /// The builds whose work this catalog can do: its own, and that of the built-in operations
    /// alone if it has them all.
    pub fn builds(&self) -> Vec<Build> {
        let Additions { versions, replaces_built_in } = &self.additions;
        let is_superset = !versions.is_empty() && !replaces_built_in;
        let built_in = is_superset.then(|| Additions::default().build());
        [self.additions.build()].into_iter().chain(built_in).collect()
    }

    pub(crate) fn build_for(&self, recipe: &Recipe) -> Build {
        let Additions { versions, replaces_built_in } = &self.additions;
        match *replaces_built_in || recipe.operations().any(|name| versions.contains_key(name)) {
            true => self.additions.build(),
            false => Additions::default().build(),
        }
    }

    pub(crate) fn build(&self, name: &str, settings: &mut Settings, context: &Context) -> Built {
        let factory = self.factories.get(name).ok_or_else(|| {
            let advice = advice(name, self.factories.keys().map(String::as_str));
            Fault::value(&["op"], format_args!("no operation is called `{name}`{advice}"))
        })?;
        let operation = factory(settings, context)?;
        let reach = context.reach.take().or(operation.stated_reach()).unwrap_or_default();
        Ok(operation.reach(reach).identity(&format!("{name} {}", settings.identity())))
    }
}

/// The bytes of a [`Mask`](crate::mask::Mask).
const MASK_BYTES: Linear = Linear::per_unit(0.125);

/// The bytes of distances and heights.
const HEIGHT_BYTES: Linear = Linear::per_unit(2.0);

/// An operation from the `apply` and `apply_on_device` of one of [`crate::ops`].
///
/// `cost` is one of [`cost`], and `bytes` is the output's size.
macro_rules! pixel_operation {
    ($name:expr, $op:expr, |$($input:ident: $type:ty),+|, cost: $cost:expr, bytes: $bytes:expr) => {{
        let (cost, on_cpu) = ($cost, std::sync::Arc::new($op));
        let (on_device, host, device) = (on_cpu.clone(), on_cpu.host_scratch(), on_cpu.device_scratch());
        cost.of(hetra::Operation::new($name, move |$($input: &$type),+| on_cpu.apply($($input),+)))
            .on_device(move |queue: &mut hetra::devices::Queue, $($input: &hetra::OnDevice<$type>),+| {
                on_device.apply_on_device(queue, $($input),+)
            })
            .output_bytes($bytes)
            .host_scratch(host)
            .device_scratch(device)
    }};
}
use pixel_operation;
