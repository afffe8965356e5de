//! Derives the table's columns from integer records.
//!
//! Only arithmetic, square roots and `libm` are used, which give the same bits on every machine.

mod levels;
mod shape;
#[cfg(test)]
mod tests;
mod texture;

use hetra::Linear;

pub use levels::{gradient_columns, grey_columns, stain_columns};
pub use shape::{shape_columns, shape_columns_memory};
pub use texture::texture_columns;

use super::per_object;
use crate::table::{Column, Values};

/// Room for the names and handles of one group of columns.
const NAMES_BYTES: f64 = 4096.0;

/// The most that the columns from one plane take, for objects of `min_area` or more.
pub fn level_columns_memory(min_area: u32, may_be_texture: bool) -> Linear {
    // A gradient has one column besides its statistics.
    let columns = if may_be_texture { texture::FEATURES.len() } else { levels::STATISTICS + 1 };
    per_object(columns * size_of::<f32>(), min_area).plus(NAMES_BYTES)
}

/// A column for each name, from a row of values for each object.
fn float_columns<const N: usize>(
    names: [String; N],
    rows: impl ExactSizeIterator<Item = [f64; N]>,
) -> [Column; N] {
    let mut columns = [(); N].map(|()| Vec::with_capacity(rows.len()));
    for row in rows {
        for (column, value) in columns.iter_mut().zip(row) {
            // Adding zero clears the sign of a negative zero; a NaN's sign depends on the machine.
            column.push(if value.is_nan() { f32::NAN } else { value as f32 + 0.0 });
        }
    }
    let mut columns = columns.into_iter().map(Values::Floats);
    names.map(|name| Column { name, values: columns.next().expect("a column for each name") })
}
