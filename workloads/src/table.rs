//! Measurements as named columns, a row an object.

/// One measurement of every object.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The column's name, which ends with its unit if it has one.
    pub name: String,
    /// A value for each object.
    pub values: Values,
}

/// The values of a column. In the float kinds NaN stands for an undefined value, written as null.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Yes or no.
    Flags(Vec<bool>),
    /// Counts and pixel indices.
    Integers(Vec<u32>),
    /// Measurements, for which seven digits are enough.
    Floats(Vec<f32>),
    /// Positions on a slide, for which they are not.
    Doubles(Vec<f64>),
}

/// Columns of equal length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The columns, in the order in which they are written.
    pub columns: Vec<Column>,
}
