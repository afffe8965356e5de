//! The operations that take objects from a file of labels.

use std::collections::HashSet;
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
    /// Whether the tiles cover only part of the slide, so that some objects have no owner.
    pub(crate) is_region: bool,
}

impl GivenLabels {
    /// The objects with a pixel in the tile's core, owned or not. The halo shows these whole, but
    /// may cut others into pieces.
    fn reaching_core(&self, tile: Tile) -> Result<Objects, BoxError> {
        let Tile { core, window, .. } = tile;
        let (mut labels, mut reaching) = (self.file.read(window)?, HashSet::new());
        for y in core.y..core.bottom() {
            let row = &labels.row(y - window.y)[core.x - window.x..][..core.width];
            reaching.extend(row.chunk_by(u32::eq).map(|run| run[0]));
        }
        for y in 0..window.height {
            let runs = labels.row_mut(y).chunk_by_mut(u32::eq);
            runs.filter(|run| !reaching.contains(&run[0])).for_each(|run| run.fill(0));
        }
        Ok(given_objects(&labels, &Tile { core: window, ..tile }))
    }

    /// The most that [`Self::reaching_core`] takes, with its result.
    fn reaching_core_bytes(&self) -> Linear {
        let area = self.pixels_per_object;
        // The window's labels, and a set of them that doubles as it grows.
        let labels = Linear::per_unit(4.0 + 18.0 / f64::from(area));
        let parts = [labels, given_objects_scratch(area), Select::at_least(area).output_memory()];
        parts.into_iter().sum::<Linear>().plus(self.file.scratch_bytes() as f64)
    }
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
        let (most_gap, given) = (settings.whole_length("gap")?, given(context)?.clone());
        let scratch =
            if given.is_region { given.reaching_core_bytes() } else { Linear::fixed(0.0) };
        let list = move |objects: &Objects| -> Result<_, BoxError> {
            let check = |objects: &Objects| {
                checked_labels(objects, most_gap).map_err(|shared| {
                    format!("{}: {shared}, or raise `label_gap`", given.file.path().display())
                })
            };
            if given.is_region {
                check(&given.reaching_core(*objects.tile())?)?;
            }
            let labels = check(objects)?;
            let column = |labels: &[u32]| {
                vec![Column { name: "label".into(), values: Values::Integers(labels.into()) }]
            };
            Ok(Statistics::new(labels, column))
        };
        Ok(Operation::fallible("label_column", list)
            .cpu_time(Linear::per_unit(0.05))
            .host_scratch(scratch)
            .output_bytes(Linear::per_unit(4.0 / f64::from(context.smallest_object.get()))))
    });
}
