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

impl Values {
    fn len(&self) -> usize {
        match self {
            Self::Flags(values) => values.len(),
            Self::Integers(values) => values.len(),
            Self::Floats(values) => values.len(),
            Self::Doubles(values) => values.len(),
        }
    }
}

/// Columns of equal length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The columns, in the order in which they are written.
    pub columns: Vec<Column>,
}

impl Table {
    /// The number of objects.
    ///
    /// # Panics
    ///
    /// If the columns differ in length.
    pub fn rows(&self) -> usize {
        let mut lengths = self.columns.iter().map(|column| column.values.len());
        let rows = lengths.next().unwrap_or(0);
        assert!(lengths.all(|length| length == rows), "a table's columns differ in length");
        rows
    }
}
