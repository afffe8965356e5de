//! Tables as Parquet: row groups are encoded on any thread, and then joined in order.
//!
//! Nothing is compressed, because measurements shrink by too little to pay for the time.

use std::io::{self, Write};
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::writer::{
    ColumnCloseResult, ColumnWriter, get_column_writer, get_typed_column_writer_mut,
};
use parquet::data_type::{BoolType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type};

use crate::table::{Table, Values};

/// The encoded columns of some consecutive rows.
pub(crate) struct RowGroup {
    schema: Arc<Type>,
    chunks: Vec<(Bytes, ColumnCloseResult)>,
}

impl hetra::Data for RowGroup {
    fn bytes(&self) -> usize {
        self.chunks.iter().map(|(bytes, _)| bytes.len()).sum()
    }
}

impl RowGroup {
    /// The rows of tables that have the same columns, with ids counting from `first_id`.
    pub(crate) fn new(tables: &[Table], first_id: u64) -> Result<Self> {
        let schema = schema(tables.first().unwrap_or(&Table::default()))?;
        let (descriptor, properties) = (SchemaDescriptor::new(schema.clone()), properties());
        let rows = tables.iter().map(Table::rows).sum();
        let chunk = |position: usize| {
            let column = descriptor.column(position);
            let mut sink = TrackedWrite::new(Vec::new());
            let pages = Box::new(SerializedPageWriter::new(&mut sink));
            let mut writer = get_column_writer(column, properties.clone(), pages);
            match position.checked_sub(1) {
                None => {
                    let ids = Vec::from_iter((first_id as i64..).take(rows));
                    required::<Int64Type>(&mut writer, &ids)?;
                }
                Some(column) => (tables.iter())
                    .try_for_each(|table| append(&mut writer, &table.columns[column].values))?,
            }
            let summary = writer.close()?;
            Ok((sink.into_inner()?.into(), summary))
        };
        let columns = if rows == 0 { 0 } else { descriptor.num_columns() };
        Ok(Self { chunks: (0..columns).map(chunk).collect::<Result<_>>()?, schema })
    }
}

/// Writes a file of row groups, the first of which gives it its columns.
pub(crate) fn write(
    file: impl Write + Send,
    groups: impl Iterator<Item: Deref<Target = RowGroup>>,
) -> io::Result<()> {
    join(file, groups).map_err(|error| match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => io::Error::other(other),
    })
}

fn join(
    file: impl Write + Send,
    groups: impl Iterator<Item: Deref<Target = RowGroup>>,
) -> Result<()> {
    let mut groups = groups.peekable();
    let Some(first) = groups.peek() else { return Ok(()) };
    let mut writer = SerializedFileWriter::new(file, first.schema.clone(), properties())?;
    for group in groups.filter(|group| !group.chunks.is_empty()) {
        let mut columns = writer.next_row_group()?;
        for (bytes, summary) in &group.chunks {
            columns.append_column(bytes, summary.clone())?;
        }
        columns.close()?;
    }
    writer.close().map(drop)
}

fn properties() -> Arc<WriterProperties> {
    let builder = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_column_encoding("id".into(), Encoding::DELTA_BINARY_PACKED)
        // Whatever describes single pages stays in memory until the file ends.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    Arc::new(builder.build())
}

fn schema(table: &Table) -> Result<Arc<Type>> {
    let columns = table.columns.iter().map(|column| {
        let (kind, repetition) = match column.values {
            Values::Flags(_) => (Physical::BOOLEAN, Repetition::REQUIRED),
            // Signed, so that a reader's subtractions do not wrap around.
            Values::Integers(_) => (Physical::INT64, Repetition::REQUIRED),
            Values::Floats(_) => (Physical::FLOAT, Repetition::OPTIONAL),
            Values::Doubles(_) => (Physical::DOUBLE, Repetition::OPTIONAL),
        };
        (column.name.as_str(), kind, repetition)
    });
    let fields = [("id", Physical::INT64, Repetition::REQUIRED)].into_iter().chain(columns);
    let fields = fields.map(|(name, kind, repetition)| {
        Type::primitive_type_builder(name, kind).with_repetition(repetition).build().map(Arc::new)
    });
    let objects = Type::group_type_builder("objects").with_fields(fields.collect::<Result<_>>()?);
    objects.build().map(Arc::new)
}

fn append(writer: &mut ColumnWriter, values: &Values) -> Result<()> {
    match values {
        Values::Flags(values) => required::<BoolType>(writer, values),
        Values::Integers(values) => {
            required::<Int64Type>(writer, &Vec::from_iter(values.iter().map(|&n| n.into())))
        }
        Values::Floats(values) => optional::<FloatType>(writer, values, f32::is_nan),
        Values::Doubles(values) => optional::<DoubleType>(writer, values, f64::is_nan),
    }
}

fn required<K: DataType>(writer: &mut ColumnWriter, values: &[K::T]) -> Result<()> {
    get_typed_column_writer_mut::<K>(writer).write_batch(values, None, None).map(drop)
}

fn optional<K: DataType<T: Copy>>(
    writer: &mut ColumnWriter,
    values: &[K::T],
    is_null: impl Fn(K::T) -> bool,
) -> Result<()> {
    let levels = Vec::from_iter(values.iter().map(|&value| i16::from(!is_null(value))));
    let mut defined = values.to_vec();
    defined.retain(|&value| !is_null(value));
    get_typed_column_writer_mut::<K>(writer).write_batch(&defined, Some(&levels), None).map(drop)
}
