//! The integer sums from which an object's position and form follow.

use bytemuck::{Pod, Zeroable};

use super::Run;
use crate::image::Tile;

/// Sums over an object's pixels, in the window's coordinates. Kernels share this layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Shape {
    pub sum_x: u64,
    pub sum_y: u64,
    pub sum_xx: u64,
    pub sum_xy: u64,
    pub sum_yy: u64,
    pub area: u32,
    /// The first column that holds a pixel.
    pub left: u32,
    /// The first column past the object.
    pub right: u32,
    /// The first row that holds a pixel.
    pub top: u32,
    /// The first row past the object.
    pub bottom: u32,
    pub label: u32,
    pub first_run: u32,
    pub run_count: u32,
}

impl Shape {
    pub(super) const EMPTY: Self = Self {
        sum_x: 0,
        sum_y: 0,
        sum_xx: 0,
        sum_xy: 0,
        sum_yy: 0,
        area: 0,
        left: u32::MAX,
        right: 0,
        top: u32::MAX,
        bottom: 0,
        label: u32::MAX,
        first_run: 0,
        run_count: 0,
    };

    /// Takes in a run of a window that is `width` pixels wide.
    #[inline]
    pub(super) fn add(&mut self, run: Run, width: u32) {
        let (start, end, y) = (u64::from(run.start), u64::from(run.end), u64::from(run.y));
        let length = end - start;
        let sum_x = length * (start + end - 1) / 2;
        self.sum_x += sum_x;
        self.sum_y += length * y;
        self.sum_xx += length * start * (end - 1) + length * (length - 1) * (2 * length - 1) / 6;
        self.sum_xy += sum_x * y;
        self.sum_yy += length * y * y;
        self.area += length as u32;
        self.left = self.left.min(run.start.into());
        self.right = self.right.max(run.end.into());
        self.top = self.top.min(run.y);
        self.bottom = self.bottom.max(run.y + 1);
        self.label = self.label.min(run.y * width + u32::from(run.start) + 1);
        self.run_count += 1;
    }

    /// The column and row of the pixel that holds the centroid, which is sum / area + 1/2.
    fn centre(&self) -> [u32; 2] {
        let area = u64::from(self.area);
        [self.sum_x, self.sum_y].map(|sum| ((2 * sum + area) / (2 * area)) as u32)
    }

    /// How far the object extends from its centre, along either axis.
    pub(super) fn radius(&self) -> u32 {
        let [x, y] = self.centre();
        (x - self.left).max(self.right - 1 - x).max(y - self.top).max(self.bottom - 1 - y)
    }

    pub(super) fn is_owned_by(&self, Tile { core, window, .. }: &Tile) -> bool {
        let [x, y] = self.centre();
        (core.x..core.right()).contains(&(window.x + x as usize))
            && (core.y..core.bottom()).contains(&(window.y + y as usize))
    }
}
