//! The operations that take objects from a file of labels.

use std::sync::Arc;

use hetra::{BoxError, Linear, Operation};

use super::{Catalog, Context, Reach, Statistics};
use crate::features::{Objects, Select, checked_labels, given_objects, given_objects_scratch};
use crate::image::Tile;
use crate::slide::LabelFile;
use crate::table::{Column, Values};

/// A file of labels, and what is known of the objects in it.
#[derive(Clone)]
pub(crate) struct GivenLabels {
    pub(crate) file: Arc<LabelFile>,
    /// No tile's window has fewer pixels than this for each object that reaches into it.
    pub(crate) pixels_per_object: u32,
}

fn given(context: &Context) -> Result<&GivenLabels, BoxError> {
    context.labels.as_ref().ok_or_else(|| "it needs a file of labels; pass --labels".into())
}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("read_labels", |_, context| {
        context.set_reach(Reach::Pixels(0));
        let file = given(context)?.file.clone();
        let scratch = Linear::fixed(file.scratch_bytes() as f64);
        Ok(Operation::fallible("read_labels", move |tile: &Tile| file.read(tile.window))
            .cpu_time(Linear::per_unit(3.0))
            .output_bytes(Linear::per_unit(4.0))
            .host_scratch(scratch))
    });
    catalog.register("given_objects", |_, context| {
        // The census widens the halo by the size of the largest object.
        context.set_reach(Reach::Pixels(0));
        let pixels_per_object = given(context)?.pixels_per_object;
        context.smallest_object.update(|area| area.min(pixels_per_object));
        Ok(Operation::new("given_objects", given_objects)
            .output_bytes(Select::at_least(pixels_per_object).output_memory())
            .host_scratch(given_objects_scratch(pixels_per_object)))
    });
    catalog.register("label_column", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let (most_gap, file) = (settings.whole_length("gap")?, given(context)?.file.clone());
        let list = move |objects: &Objects| -> Result<_, BoxError> {
            let labels = checked_labels(objects, most_gap).map_err(|shared| {
                format!("{}: {shared}, or raise `label_gap`", file.path().display())
            })?;
            let column = |labels: &[u32]| {
                vec![Column { name: "label".into(), values: Values::Integers(labels.into()) }]
            };
            Ok(Statistics::new(labels, column))
        };
        Ok(Operation::fallible("label_column", list)
            .cpu_time(Linear::per_unit(0.05))
            .output_bytes(Linear::per_unit(4.0 / f64::from(context.smallest_object.get()))))
    });
}
