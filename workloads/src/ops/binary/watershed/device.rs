//! The watershed on a device.

use hetra::OnDevice;
use hetra::devices::{DeviceError, Grid, Queue, args};

use super::WATERSHED;
use crate::image::Image;
use crate::ops::binary::device::{over_tiles, sides};

/// `TILE` in `climb.cl`.
const TILE: usize = 32;

/// Rounds of merging between two waits for the device, at which the host asks if any is left.
const ROUNDS_PER_WAIT: u32 = 5;

/// Saddles and peaks are few, and only the device knows how few, so threads stride over them.
const PIXELS_PER_LIST_THREAD: usize = 128;

pub(super) fn divide(
    queue: &mut Queue,
    heights: &OnDevice<Image<u16>>,
    depth: u32,
) -> Result<OnDevice<Image<u32>>, DeviceError> {
    let (size, heights) = (heights.header, &heights.buffer);
    let [width, height] = sides(size);
    let area = size.area();
    let (links, parents) = (queue.alloc(4 * area)?, queue.alloc(4 * area)?);
    let (marks, list) = (queue.alloc(4 * area)?, queue.alloc(4 * area)?);
    let progress = queue.alloc_zeroed(3 * size_of::<u32>())?;
    let shared = args![heights, width, height, &links, &parents, &marks, &list, &progress];

    let tiles = over_tiles(size, [TILE; 2]);
    let over_list = Grid::covering(area.div_ceil(PIXELS_PER_LIST_THREAD), 128);
    let fours = Grid::covering(area.div_ceil(4), 256);
    // SAFETY: each buffer has an element for each pixel. The kernels store only the indices of
    // pixels in them, list each pixel at most once, and read only what an earlier one has written.
    unsafe {
        queue.launch(&WATERSHED, "climb", tiles, shared)?;
        for round in 1u32.. {
            let choice = [&shared[..], args![depth, round]].concat();
            queue.launch(&WATERSHED, "choose_edges", over_list, &choice)?;
            if round % ROUNDS_PER_WAIT == 0 && queue.download_value::<u32>(&progress)? != round {
                break;
            }
            queue.launch(&WATERSHED, "merge_across_edges", over_list, shared)?;
        }
        let area = area as u32;
        queue.launch(
            &WATERSHED,
            "find_first_pixels",
            fours,
            args![&links, width, area, &parents, &marks],
        )?;
        queue.launch(&WATERSHED, "replace_links", fours, args![&links, area, &parents, &marks])?;
    }
    Ok(OnDevice { header: size, buffer: links })
}
