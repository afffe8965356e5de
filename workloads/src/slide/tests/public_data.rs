use super::*;
use crate::testing::test_data;

#[test]
fn real_files_read_as_in_tifffile() {
    let Some(data) = test_data("") else { return };
    let exact = [
        "slides/CMU-1-Small-Region.svs",
        "slides/variants/bogus-72dpi.tif",
        "slides/variants/rgb16-deflate.tif",
        "slides/variants/rgba-transparent-right-lzw.tif",
        "slides/variants/subifd-pyramid.ome.tif",
        "slides/variants/vips-pyramid-ycbcr420.tif",
        "tiff/BigTIFFMotorola.tif",
        "tiff/flower-rgb-planar-16.tif",
        "tiff/palette-1c-8b.tiff",
        "tiff/quad-tile.tif",
        "tiff/rgb-3c-16b.tiff",
        "tiff/strike.tif",
        "tiff/tiled-jpeg-rgb-u8.tif",
        "tiff/tiled-jpeg-ycbcr.tif",
    ]
    .map(|name| data.join(name));
    let jpeg_2000 = [data.join("slides/tcga-cr-7395-01a-01-ts1.svs")];
    let fixtures = Fixtures::with_arguments("public", &[&exact[..], &jpeg_2000].concat());
    exact.iter().for_each(|slide| fixtures.assert_matches(slide, 0));
    fixtures.assert_matches(&jpeg_2000[0], 1);

    for (name, words) in [
        ("tiff/flower-minisblack-08.tif", "grey"),
        ("tiff/ycbcr-cat.tif", "YCbCr"),
        ("tiff/zackthecat.tif", "old-style JPEG"),
    ] {
        assert_says(read_all(&data.join(name)).unwrap_err(), &data.join(name), words);
    }
}

#[test]
fn variants_of_one_crop_agree() {
    let Some(folder) = test_data("slides/variants") else { return };
    let read = |name| read_all(&folder.join(name)).unwrap();
    let with_glass = |image: Image<Rgb>, is_glass: fn(usize, usize) -> bool| {
        let pixel = |x, y| if is_glass(x, y) { [255; 3] } else { image.get(x, y) };
        Image::from_fn(image.dimensions(), pixel)
    };
    assert_eq!(read("rgb16-deflate.tif"), read("crop.png"));
    assert_eq!(
        read("rgba-transparent-right-lzw.tif"),
        with_glass(read("crop.png"), |x, _| x >= 700)
    );
    let sparse = read("sparse-tiles-1-and-6-missing.tif");
    assert_eq!(
        sparse,
        with_glass(read("bogus-72dpi.tif"), |x, y| matches!(y / 256 * 4 + x / 256, 1 | 6))
    );
}

#[test]
fn real_pixel_sizes() {
    let Some(folder) = test_data("slides") else { return };
    let pixel_size = |name| Slide::open(folder.join(name)).unwrap().pixel_size();
    for name in [
        "CMU-1-Small-Region.svs",
        "variants/rgb16-deflate.tif",
        "variants/subifd-pyramid.ome.tif",
        "variants/vips-pyramid-ycbcr420.tif",
    ] {
        assert!((pixel_size(name).unwrap().microns - 0.499).abs() < 1e-6, "{name}");
    }
    for name in ["tcga-cr-7395-01a-01-ts1.svs", "variants/bogus-72dpi.tif"] {
        assert_says(pixel_size(name).unwrap_err(), &folder.join(name), "--mpp");
    }
}
