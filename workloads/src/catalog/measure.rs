//! From labels to objects and their measurements.

use std::sync::Arc;

use hetra::devices::Queue;
use hetra::{Buffer, Data, Linear, OnDevice, Operation, Portable};

use super::Catalog;
use crate::features::{
    Objects, Outlines, Select, Summaries, Summarize, gradient_columns, outline, stain_columns,
};
use crate::image::{Image, Tile};
use crate::table::Column;

type Describe = Arc<dyn Fn(&Summaries) -> Vec<Column> + Send + Sync>;

/// One plane's integer summary for each object, and how to make columns of them.
pub struct Statistics {
    summaries: Summaries,
    describe: Describe,
}

impl Statistics {
    pub(super) fn columns(&self) -> Vec<Column> {
        (self.describe)(&self.summaries)
    }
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

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("objects", |settings, context| {
        let min_area = settings.area("min_area")?;
        context.smallest_object.set(context.smallest_object.get().min(min_area));
        Ok(objects(Select { min_area }))
    });
    catalog.register("outline", |_, context| {
        Ok(Operation::new("outline", outline)
            .cpu_time(Linear::per_unit(0.3))
            .output_bytes(Outlines::memory(context.smallest_object.get()))
            .host_scratch(Outlines::SCRATCH))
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
}

fn objects(select: Select) -> Operation<(Image<u32>, Tile), Objects> {
    Operation::new("objects", move |labels: &Image<u32>, tile: &Tile| select.apply(labels, tile))
        .on_device(move |queue: &mut Queue, labels: &OnDevice<Image<u32>>, tile: &Tile| {
            select.apply_on_device(queue, labels, tile)
        })
        .cpu_time(Linear::per_unit(0.5))
        .speedup(5.0)
        .output_bytes(select.output_memory())
        .host_scratch(select.host_scratch())
        .device_scratch(select.device_scratch())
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
    .output_bytes(Summarize::output_memory(min_area))
}
