//! Saving a tile's measurements as a block of rows.

use std::collections::HashSet;

use hetra::{AnyOperation, BoxError, Data, DataType, Inputs, Linear};

use super::{Catalog, Context, Statistics};
use crate::features::{
    Objects, Outlines, level_columns_memory, shape_columns, shape_columns_memory,
};
use crate::output::Block;
use crate::table::Table;

impl Data for Block {}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("write", |settings, context| Ok(write(settings.mpp(), context)));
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
        Ok(blocks.save(&Table { columns })?)
    };
    let min_area = context.smallest_object.get();
    let levels = std::iter::repeat_n(level_columns_memory(min_area), input_count - 2);
    let table: Linear = levels.chain([shape_columns_memory(min_area)]).map(Linear::from).sum();
    AnyOperation::new("write", types, save)
        .cpu_time(Linear::per_unit(0.2))
        // The table and its encoding exist at once.
        .host_scratch([table, table].into_iter().sum())
}
