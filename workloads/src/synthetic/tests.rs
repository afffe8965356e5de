use super::*;
use crate::slide::Slide;
use crate::testing::oracle;

fn written(synthetic: &SyntheticSlide) -> (tempfile::TempDir, Slide) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("synthetic.tif");
    synthetic.write(&path).unwrap();
    (folder, Slide::open(path).unwrap())
}

#[test]
fn the_file_states_its_size_and_tifffile_reads_the_same_pixels() {
    for (width, height, microns_per_pixel) in [(1, 1, 0.5), (700, 300, 0.2527)] {
        let dimensions = Dimensions::new(width, height);
        let synthetic = SyntheticSlide { microns_per_pixel, ..SyntheticSlide::new(dimensions, 1) };
        let (_folder, slide) = written(&synthetic);
        assert_eq!(slide.dimensions(), dimensions);
        assert_eq!(slide.pixel_size().unwrap().microns, microns_per_pixel);
        let read = format!("lambda _: __import__('tifffile').imread({:?})", slide.path());
        let image = [slide.read(dimensions.into()).unwrap()];
        assert!(oracle::<_, [u8; 3]>(&read, &image)[0] == image[0].pixels());
    }
}

#[test]
fn the_seed_alone_decides_the_file() {
    let bytes = |seed| {
        let (_folder, slide) = written(&SyntheticSlide::new(Dimensions::new(300, 300), seed));
        std::fs::read(slide.path()).unwrap()
    };
    assert!(bytes(1) == bytes(1) && bytes(1) != bytes(2));
}

#[test]
fn tiles_meet_without_seams() {
    let mut painter = Painter::new(Tissue::new(&SyntheticSlide::new(Dimensions::new(400, 400), 3)));
    let whole = painter.paint(Dimensions::new(400, 400).into()).to_vec();
    let part = painter.paint(Rect { x: 101, y: 77, width: 200, height: 250 });
    for (part, whole) in part.chunks(200).zip(whole.chunks(400).skip(77)) {
        assert_eq!(part, &whole[101..301]);
    }
}

#[test]
fn the_dark_pixels_are_the_listed_nuclei_and_some_touch() {
    let synthetic = SyntheticSlide::new(Dimensions::new(1200, 900), 4);
    let image = written(&synthetic).1.read(synthetic.dimensions.into()).unwrap();
    let nuclei = Vec::from_iter(synthetic.nuclei());
    let is_dark = |[red, ..]: [u8; 3]| red < 135;
    assert!(nuclei.len() > 500, "{}", nuclei.len());
    assert!(
        nuclei.iter().all(|nucleus| is_dark(image.get(nucleus.x as usize, nucleus.y as usize)))
    );

    let listed: f64 =
        nuclei.iter().map(|n| std::f64::consts::PI * n.semi_major * n.semi_minor).sum();
    let dark = image.pixels().iter().filter(|&&pixel| is_dark(pixel)).count() as f64;
    assert!((0.9..1.1).contains(&(dark / listed)), "{dark} dark pixels, {listed} listed");
    let glass =
        image.pixels().iter().filter(|pixel| pixel.iter().all(|&value| value > 230)).count();
    assert!((0.05..0.5).contains(&(glass as f64 / image.pixels().len() as f64)), "{glass}");

    let count = "lambda image: [ndimage.label(image[..., 0] < 135, np.ones((3, 3)))[1]]";
    let clumps = f64::from(oracle::<_, u32>(count, &[image])[0][0]);
    assert!((0.75..0.98).contains(&(clumps / nuclei.len() as f64)), "{clumps} of {}", nuclei.len());
}
