//! Asks OpenCV, SciPy or scikit-image for the right answer.

use std::process::Command;

use bytemuck::Pod;

use crate::image::Image;

/// A pixel type that NumPy has too.
pub(crate) trait NumpyType: Pod {
    const DTYPE: &str;
}

macro_rules! numpy_types {
    ($($type:ty => $dtype:literal),*) => {
        $(impl NumpyType for $type { const DTYPE: &str = $dtype; })*
    };
}

numpy_types!(u8 => "u1", u16 => "u2", u32 => "u4", f32 => "f4", f64 => "f8", [u8; 3] => "(3,)u1");

const DRIVER: &str = "
import sys, cv2, numpy as np, scipy.ndimage as ndimage, skimage
folder, function, input_type, output_type, *heights = sys.argv[1:]
function = eval(function)
for index, height in enumerate(heights):
    pixels = np.fromfile(f'{folder}/{index}', input_type)
    image = pixels.reshape(int(height), -1, *pixels.shape[1:])
    np.asarray(function(image)).astype(np.dtype(output_type).base).tofile(f'{folder}/{index}')
";

/// Applies a Python lambda to each image, and returns the elements of each result in row order.
///
/// The lambda may use `np`, `cv2`, `ndimage` and `skimage`. `scripts/test` installs them and names
/// their interpreter in `HETRA_TEST_PYTHON`.
pub(crate) fn oracle<I: NumpyType, O: NumpyType>(lambda: &str, images: &[Image<I>]) -> Vec<Vec<O>> {
    let folder = tempfile::tempdir().unwrap();
    let file = |index: usize| folder.path().join(index.to_string());
    for (index, image) in images.iter().enumerate() {
        std::fs::write(file(index), bytemuck::cast_slice::<I, u8>(image.pixels())).unwrap();
    }
    let python = std::env::var_os("HETRA_TEST_PYTHON").expect("run the tests with scripts/test");
    let status = Command::new(python)
        .args(["-c", DRIVER])
        .arg(folder.path())
        .args([lambda, I::DTYPE, O::DTYPE])
        .args(images.iter().map(|image| image.height().to_string()))
        .status()
        .unwrap();
    assert!(status.success(), "the oracle failed: {lambda}");
    (0..images.len())
        .map(|index| {
            let bytes = std::fs::read(file(index)).unwrap();
            bytes.chunks_exact(size_of::<O>()).map(bytemuck::pod_read_unaligned).collect()
        })
        .collect()
}
