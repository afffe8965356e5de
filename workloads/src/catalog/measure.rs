//! From labels to a saved block of rows.

use std::collections::HashSet;
use std::sync::Arc;

use hetra::devices::Queue;
use hetra::{
    AnyOperation, BoxError, Buffer, Data, DataType, Inputs, Linear, OnDevice, Operation, Portable,
};

use super::{Catalog, Context};
use crate::features::{
    Objects, Outlines, Select, Summaries, Summarize, gradient_columns, level_columns_memory,
    outline, shape_columns, shape_columns_memory, stain_columns,
};
use crate::image::{Image, Tile};
use crate::output::Block;
use crate::table::{Column, Table};

type Describe = Arc<dyn Fn(&Summaries) -> Vec<Column> + Send + Sync>;

/// One plane's integer summary for each object, and how to make columns of them.
pub struct Statistics {
    summaries: Summaries,
    describe: Describe,
}

impl Data for Statistics {
    fn size(&self) -> usize {
        self.summaries.size()
    }

    fn bytes(&self) -> usize {
        self.summaries.bytes()
    }
}

impl Portable for Statistics {
    type Header = (<Summaries as Portable>::Header, Describe);

    fn header(&self) -> Self::Header {
        (self.summaries.header(), self.describe.clone())
    }

    fn payload(&self) -> &[u8] {
        self.summaries.payload()
    }

    fn from_parts((header, describe): Self::Header, payload: Buffer<u8>) -> Self {
        Self { summaries: Summaries::from_parts(header, payload), describe }
    }

    fn size_from((header, _): &Self::Header) -> usize {
        Summaries::size_from(header)
    }
}

impl Data for Block {}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("objects", |settings, context| {
        let min_area = settings.area("min_area")?;
        context.smallest_object.set(context.smallest_object.get().min(min_area));
        Ok(objects(Select { min_area }))
    });
    catalog.register("outline", |_, context| {
        Ok(Operation::new("outline", outline)
            .cpu_time(Linear::per_unit(0.3))
            .output_bytes(Outlines::memory(context.smallest_object.get()).into())
            .host_scratch(Outlines::SCRATCH.into()))
    });
    catalog.register("stain_statistics", |settings, context| {
        let prefix: String = settings.get("prefix")?;
        let describe = Arc::new(move |summaries: &Summaries| stain_columns(&prefix, summaries));
        Ok(statistics(
            "stain_statistics",
            Summarize::intensity(),
            describe,
            context.smallest_object.get(),
        ))
    });
    catalog.register("gradient_statistics", |settings, context| {
        let (prefix, mpp): (String, _) = (settings.get("prefix")?, settings.mpp());
        let edge_slope = settings.optional("edge_slope")?.unwrap_or(Summarize::EDGE_SLOPE);
        let describe =
            Arc::new(move |summaries: &Summaries| gradient_columns(&prefix, summaries, mpp));
        let summarize = Summarize::gradient(edge_slope, mpp);
        Ok(statistics("gradient_statistics", summarize, describe, context.smallest_object.get()))
    });
    catalog.register("write", |settings, context| Ok(write(settings.mpp(), context)));
}

fn objects(select: Select) -> Operation<(Image<u32>, Tile), Objects> {
    Operation::new("objects", move |labels: &Image<u32>, tile: &Tile| select.apply(labels, tile))
        .on_device(move |queue: &mut Queue, labels: &OnDevice<Image<u32>>, tile: &Tile| {
            select.apply_on_device(queue, labels, tile)
        })
        .cpu_time(Linear::per_unit(0.5))
        .speedup(5.0)
        .output_bytes(select.output_memory().into())
        .host_scratch(select.host_scratch().into())
        .device_scratch(select.device_scratch().into())
}

fn statistics(
    name: &str,
    summarize: Summarize,
    describe: Describe,
    min_area: u32,
) -> Operation<(Objects, Image<u8>), Statistics> {
    let on_device = describe.clone();
    Operation::new(name, move |objects: &Objects, plane: &Image<u8>| Statistics {
        summaries: summarize.apply(objects, plane),
        describe: describe.clone(),
    })
    .on_device(
        move |queue: &mut Queue, objects: &OnDevice<Objects>, plane: &OnDevice<Image<u8>>| {
            let OnDevice { header, buffer } = summarize.apply_on_device(queue, objects, plane)?;
            Ok(OnDevice { header: (header, on_device.clone()), buffer })
        },
    )
    .cpu_time(Linear::per_unit(0.3))
    .output_bytes(Summarize::output_memory(min_area).into())
}

/// Takes objects, their outlines, and any number of [`Statistics`].
fn write(mpp: f64, context: &Context) -> AnyOperation {
    let (blocks, input_count) = (context.blocks.clone(), context.input_count.max(2));
    let mut types = vec![DataType::of::<Objects>(), DataType::of::<Outlines>()];
    types.resize(input_count, DataType::of::<Statistics>());
    let save = move |inputs: &Inputs| -> Result<Block, BoxError> {
        let mut columns = shape_columns(inputs.get(0), inputs.get(1), mpp);
        for position in 2..input_count {
            let Statistics { summaries, describe } = inputs.get(position);
            columns.extend(describe(summaries));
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
