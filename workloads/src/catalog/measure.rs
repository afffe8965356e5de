//! From labels to objects and their measurements.

use std::sync::Arc;

use bytemuck::Pod;
use hetra::devices::Queue;
use hetra::{BoxError, Buffer, Data, Linear, OnDevice, Operation, Portable};

use super::{Catalog, Context, Reach, cost};
use crate::features::{
    Objects, Outlines, Ring, Select, Summaries, Summarize, Summary, Texture, gradient_columns,
    grey_columns, outline, stain_columns, texture_columns,
};
use crate::image::{Image, Tile};
use crate::mask::Mask;
use crate::recipe::{Area, Settings};
use crate::table::Column;

type Describe = Arc<dyn Fn(&[u8]) -> Vec<Column> + Send + Sync>;
type Plane = Image<u8>;

fn describe_with<R: Pod>(
    columns: impl Fn(&[R]) -> Vec<Column> + Send + Sync + 'static,
) -> Describe {
    Arc::new(move |bytes| columns(bytemuck::cast_slice(bytes)))
}

/// A record of integers for each object, and how to make columns of them.
pub struct Statistics {
    summaries: Summaries<u8>,
    describe: Describe,
}

impl Statistics {
    pub(super) fn new<R: Pod>(
        summaries: Summaries<R>,
        columns: impl Fn(&[R]) -> Vec<Column> + Send + Sync + 'static,
    ) -> Self {
        Self { summaries: summaries.into_bytes(), describe: describe_with(columns) }
    }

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
    type Header = (<Summaries<u8> as Portable>::Header, Describe);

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
        Summaries::<u8>::size_from(header)
    }
}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("objects", |settings, context| {
        let min_area = settings.area("min_area")?;
        context.smallest_object.set(context.smallest_object.get().min(min_area));
        let largest = settings.optional::<Area>("max_area")?;
        let max_area = largest.map_or(u32::MAX, |area| area.pixels(settings.mpp()));
        let max_radius = settings.optional_whole_length("max_radius")?;
        context.set_reach(
            max_radius.map_or(Reach::Unbounded, |radius| Reach::Objects(radius as usize)),
        );
        Ok(objects(Select { min_area, max_area, max_radius: max_radius.unwrap_or(u32::MAX) }))
    });
    catalog.register("outline", |_, context| {
        context.set_reach(Reach::Pixels(0));
        Ok(Operation::new("outline", outline)
            .cpu_time(Linear::per_unit(0.3))
            .output_bytes(Outlines::memory(context.smallest_object.get()))
            .host_scratch(Outlines::SCRATCH))
    });
    catalog.register("stain_statistics", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let columns = prefixed(settings, stain_columns)?;
        Ok(summary("stain_statistics", Summarize::intensity(), context, columns))
    });
    catalog.register("grey_statistics", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let columns = prefixed(settings, grey_columns)?;
        Ok(summary("grey_statistics", Summarize::intensity(), context, columns))
    });
    catalog.register("gradient_statistics", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let mpp = settings.mpp();
        let columns =
            prefixed(settings, move |prefix, records| gradient_columns(prefix, records, mpp))?;
        let edge_slope = settings.optional("edge_slope")?.unwrap_or(Summarize::EDGE_SLOPE);
        Ok(summary("gradient_statistics", Summarize::gradient(edge_slope, mpp), context, columns))
    });
    type Columns = fn(&str, &[Summary]) -> Vec<Column>;
    for (name, columns) in
        [("ring_statistics", stain_columns as Columns), ("grey_ring_statistics", grey_columns)]
    {
        catalog.register(name, move |settings, context| {
            let width = settings.whole_length("width")?;
            context.set_reach(Reach::Pixels(width as usize));
            let (ring, columns) = (Ring::new(width)?, prefixed(settings, columns)?);
            Ok(cost::RING
                .of(statistics!(name, ring, |objects: Objects, free: Mask, plane: Plane|, columns))
                .output_bytes(Summarize::output_memory(context.smallest_object.get()))
                .host_scratch(Ring::SCRATCH)
                .device_scratch(Ring::SCRATCH))
        });
    }
    catalog.register("texture", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        context.has_texture.set(true);
        let texture = Texture::new(settings.whole_length("distance")?)?;
        let columns = prefixed(settings, texture_columns)?;
        Ok(cost::TEXTURE
            .of(statistics!("texture", texture, |objects: Objects, plane: Plane|, columns))
            .output_bytes(Texture::output_memory(context.smallest_object.get())))
    });
}

/// `columns`, with the step's `prefix` filled in.
fn prefixed<R, F: Fn(&str, &[R]) -> Vec<Column>>(
    settings: &mut Settings,
    columns: F,
) -> Result<impl Fn(&[R]) -> Vec<Column> + use<R, F>, BoxError> {
    let prefix: String = settings.get("prefix")?;
    Ok(move |records: &[R]| columns(&prefix, records))
}

fn objects(select: Select) -> Operation<(Image<u32>, Tile), Objects> {
    cost::OBJECTS
        .of(Operation::new("objects", move |labels: &Image<u32>, tile: &Tile| {
            select.apply(labels, tile)
        }))
        .on_device(move |queue: &mut Queue, labels: &OnDevice<Image<u32>>, tile: &Tile| {
            select.apply_on_device(queue, labels, tile)
        })
        .output_bytes(select.output_memory())
        .host_scratch(select.host_scratch())
        .device_scratch(select.device_scratch())
}

/// An operation from the `apply` and `apply_on_device` of a step of [`crate::features`] that gives a
/// record for each object, and the function that makes columns of those.
macro_rules! statistics {
    ($name:expr, $op:expr, |$($input:ident: $type:ty),+|, $columns:expr) => {{
        let (op, describe) = ($op, describe_with($columns));
        let (device_op, device_describe) = (op.clone(), describe.clone());
        Operation::new($name, move |$($input: &$type),+| Statistics {
            summaries: op.apply($($input),+).into_bytes(),
            describe: describe.clone(),
        })
        .on_device(move |queue: &mut Queue, $($input: &OnDevice<$type>),+| {
            let OnDevice { header: (size, _), buffer } = device_op.apply_on_device(queue, $($input),+)?;
            Ok(OnDevice { header: ((size, buffer.len()), device_describe.clone()), buffer })
        })
    }};
}
use statistics;

fn summary(
    name: &str,
    summarize: Summarize,
    context: &Context,
    columns: impl Fn(&[Summary]) -> Vec<Column> + Send + Sync + 'static,
) -> Operation<(Objects, Plane), Statistics> {
    cost::STATISTICS
        .of(statistics!(name, summarize, |objects: Objects, plane: Plane|, columns))
        .output_bytes(Summarize::output_memory(context.smallest_object.get()))
}
