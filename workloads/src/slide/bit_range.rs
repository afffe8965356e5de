//! Catches 16-bit images that hold fewer bits without saying so.
//!
//! Cameras store 10 to 14 bits that way. Read as 16, the whole image would pass for dense stain.

use super::Cause;
use super::chunks::Chunks;

const BRIGHTEST_OF_14_BITS: u8 = 63;
const MOST_PIXELS_SEEN: usize = 1 << 25;

/// Reads until it meets a bright sample, which in an image of a slide takes a row or so.
pub(super) fn check(chunks: &dyn Chunks) -> Result<(), Cause> {
    // A black image is black at any scale.
    if (1..=BRIGHTEST_OF_14_BITS).contains(&first_bright_sample(chunks)?) {
        return Err(Cause::Unsupported {
            what: "a 16-bit image that uses only 14 bits or fewer".into(),
            command: "`vips linear INPUT OUTPUT.tif 0.0623 0 --uchar` (the factor is 255 / white, \
                      here for 12 bits)",
        });
    }
    Ok(())
}

/// Failing that, the brightest one seen.
fn first_bright_sample(chunks: &dyn Chunks) -> Result<u8, Cause> {
    let grid = chunks.grid();
    let (mut brightest, mut pixels_seen) = (0, 0);
    for index in 0..grid.count() {
        let locate = |cause| grid.locate(index, cause);
        let Some(mut rows) = chunks.rows(index).map_err(locate)? else { continue };
        let mut row = vec![[0; 3]; rows.width()];
        for _ in 0..grid.rect(index).height {
            rows.read(&mut row).map_err(locate)?;
            brightest = row.as_flattened().iter().copied().fold(brightest, u8::max);
            pixels_seen += row.len();
            if brightest > BRIGHTEST_OF_14_BITS || pixels_seen > MOST_PIXELS_SEEN {
                return Ok(brightest);
            }
        }
    }
    Ok(brightest)
}
