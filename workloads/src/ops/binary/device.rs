//! What the device forms share: a mask's layout, and the forest of its runs.

use hetra::OnDevice;
use hetra::devices::{DeviceBuffer, DeviceError, Grid, Program, Queue, args};

use super::{Connectivity, check_size};
use crate::image::Dimensions;
use crate::mask::Mask;

/// A program whose source builds on the forest of a mask's runs.
macro_rules! program_on_runs {
    ($name:literal) => {
        hetra::devices::Program::new(
            $name,
            &[
                include_str!("words.cl"),
                include_str!("forest.cl"),
                include_str!("runs.cl"),
                include_str!(concat!($name, ".cl")),
            ],
        )
    };
}
pub(super) use program_on_runs;

pub(super) static COMPONENTS: Program = program_on_runs!("components");

/// The width and the height, as kernels take them.
pub(super) fn sides(size: Dimensions) -> [u32; 2] {
    check_size(size);
    [size.width as u32, size.height as u32]
}

/// A thread for each 32-bit word of a mask, in the blocks that `components.cl` expects.
pub(super) fn over_words(size: Dimensions) -> Grid {
    Grid::covering_2d([2 * Mask::in_words(size).width, size.height], [8, 32])
}

/// A block, 32 threads across, for each tile of `[width, height]` pixels.
pub(super) fn over_tiles(size: Dimensions, tile: [usize; 2]) -> Grid {
    Grid::blocks_2d([size.width.div_ceil(tile[0]), size.height.div_ceil(tile[1])], [32, 8])
}

/// The bytes of a `u32` for each node that `runs.cl` can name.
pub(super) fn node_bytes(size: Dimensions) -> usize {
    size.padded_area() / 2 * size_of::<u32>()
}

/// Which pixels of a mask a kernel sees as set. The values are those of `invert` in `words.cl`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Side {
    Foreground = 0,
    Background = !0,
}

/// The parent of each run on one side of `mask`. A component's root is its first run.
pub(super) fn connect(
    queue: &mut Queue,
    mask: &OnDevice<Mask>,
    side: Side,
    connectivity: Connectivity,
) -> Result<DeviceBuffer, DeviceError> {
    let [width, height] = sides(mask.header);
    let parents = queue.alloc(node_bytes(mask.header))?;
    let args =
        args![&mask.buffer, width, height, side as u32, connectivity.corners() as u32, &parents];
    for kernel in ["connect_blocks", "connect_seams"] {
        // SAFETY: the mask has these sides, and there is a parent for each of its nodes.
        unsafe { queue.launch(&COMPONENTS, kernel, over_words(mask.header), args)? };
    }
    Ok(parents)
}
