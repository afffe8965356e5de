//! Saving a tile's measurements as a block of rows.

use std::collections::HashSet;

use hetra::{AnyOperation, BoxError, Data, DataType, Inputs, Linear};

use super::{Catalog, Context, Reach, Statistics};
use crate::features::{
    Objects, Outlines, level_columns_memory, shape_columns, shape_columns_memory,
};
use crate::image::{Image, Rgb};
use crate::output::{Block, Findings, Picture};
use crate::table::Table;

/// Room for a run in every four pixels. Dense tissue has one in fifty.
const FOOTPRINT_BYTES: Linear = Linear::per_unit(3.0);

impl Data for Block {}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("write", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        Ok(write(settings.mpp(), context))
    });
}

/// Takes objects, their outlines, any number of [`Statistics`] and, to show in the report, the
/// tile's pixels.
fn write(mpp: f64, context: &Context) -> AnyOperation {
    let (blocks, pixels) = (context.blocks.clone(), DataType::of::<Image<Rgb>>());
    let has_pixels = context.inputs.last() == Some(&pixels);
    let input_count = (context.inputs.len() - usize::from(has_pixels)).max(2);
    let mut types = vec![DataType::of::<Objects>(), DataType::of::<Outlines>()];
    types.resize(input_count, DataType::of::<Statistics>());
    types.extend(has_pixels.then_some(pixels));
    let save = move |inputs: &Inputs| -> Result<Block, BoxError> {
        let mut columns = shape_columns(inputs.get(0), inputs.get(1), mpp);
        for position in 2..input_count {
            columns.extend(inputs.get::<Statistics>(position).columns());
        }
        let mut names = HashSet::new();
        if let Some(twice) = columns.iter().find(|column| !names.insert(&column.name)) {
            return Err(
                format!("two columns are called `{}`; change a `prefix`", twice.name).into()
            );
        }
        let objects: &Objects = inputs.get(0);
        let footprints = objects.into();
        let pictures = match has_pixels {
            true => Picture::of_tile(inputs.get(input_count), objects.tile(), &footprints),
            false => Vec::new(),
        };
        let findings = Findings { table: Table { columns }, footprints, pictures };
        Ok(blocks.save(objects.tile().core, &findings)?)
    };
    let min_area = context.smallest_object.get();
    let one_plane = level_columns_memory(min_area, context.has_texture.get());
    let levels = std::iter::repeat_n(one_plane, input_count - 2);
    let table: Linear = levels.chain([shape_columns_memory(min_area)]).sum();
    let findings: Linear = [table, FOOTPRINT_BYTES, Picture::MEMORY].into_iter().sum();
    AnyOperation::new("write", types, save)
        .cpu_time(Linear::per_unit(0.2))
        // The findings and their encoding exist at once.
        .host_scratch([findings, findings].into_iter().sum())
}
