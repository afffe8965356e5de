//! What a tile leaves behind, from which every output is made.

use bytemuck::{Pod, Zeroable};

use super::Picture;
use crate::features::Objects;
use crate::table::Table;

/// The content of a block.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// A row for each object.
    pub table: Table,
    /// The pixels of the same objects, in the same order.
    pub footprints: Footprints,
    /// An overview of the tile and then some crops, or nothing.
    pub pictures: Vec<Picture>,
}

impl From<Table> for Findings {
    /// Rows whose objects have no pixels.
    fn from(table: Table) -> Self {
        let footprints = Footprints { counts: vec![0; table.rows()], runs: Vec::new() };
        Self { table, footprints, pictures: Vec::new() }
    }
}

/// Neighbouring pixels of one object in one row, in the slide's coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct SlideRun {
    /// The row.
    pub y: u32,
    /// The first column.
    pub start: u32,
    /// The first column past the run.
    pub end: u32,
}

/// The pixels of some objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprints {
    /// The number of runs of each object. They add up to the length of `runs`.
    pub(super) counts: Vec<u32>,
    pub(super) runs: Vec<SlideRun>,
}

impl Footprints {
    /// Each object's runs, in row order. No two runs of one object touch within a row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[SlideRun]> {
        let mut rest = &self.runs[..];
        self.counts.iter().map(move |&count| {
            rest.split_off(..count as usize).expect("the counts add up to the runs")
        })
    }
}

impl From<&Objects> for Footprints {
    fn from(objects: &Objects) -> Self {
        let (left, top) = (objects.tile().window.x as u32, objects.tile().window.y as u32);
        let counts = objects.runs().map(|runs| runs.len() as u32).collect();
        let mut runs = Vec::with_capacity(objects.runs().map(<[_]>::len).sum());
        for own in objects.runs() {
            runs.extend(own.iter().map(|run| SlideRun {
                y: top + run.y,
                start: left + u32::from(run.start),
                end: left + u32::from(run.end),
            }));
        }
        Self { counts, runs }
    }
}
