//! Saving a tile's measurements as a block of rows.

use std::collections::HashSet;

use hetra::{AnyOperation, BoxError, Data, DataType, Inputs, Linear};

use super::{Catalog, Context, Reach, Statistics};
use crate::features::{
    Objects, Outlines, level_columns_memory, shape_columns, shape_columns_memory,
};
use crate::output::{Block, Findings};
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

/// Takes objects, their outlines, and any number of [`Statistics`].
fn write(mpp: f64, context: &Context) -> AnyOperation {
    let (blocks, input_count) = (context.blocks.clone(), context.input_count.max(2));
    let mut types = vec![DataType::of::<Objects>(), DataType::of::<Outlines>()];
    types.resize(input_count, DataType::of::<Statistics>());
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
        let footprints = inputs.get::<Objects>(0).into();
        Ok(blocks.save(
            inputs.get::<Objects>(0).tile().core,
            &Findings { table: Table { columns }, footprints },
        )?)
    };
    let min_area = context.smallest_object.get();
    let one_plane = level_columns_memory(min_area, context.has_texture.get());
    let levels = std::iter::repeat_n(one_plane, input_count - 2);
    let table: Linear = levels.chain([shape_columns_memory(min_area)]).sum();
    let findings: Linear = [table, FOOTPRINT_BYTES].into_iter().sum();
    AnyOperation::new("write", types, save)
        .cpu_time(Linear::per_unit(0.2))
        // The findings and their encoding exist at once.
        .host_scratch([findings, findings].into_iter().sum())
}
